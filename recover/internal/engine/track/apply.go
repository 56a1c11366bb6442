package track

import (
	"cmp"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// briefWait is the length up to which retry waits are an ordinary part of a turn.
const briefWait = time.Minute

// Apply folds in one fact about the session. It returns false for a retry wait or an end that was known already.
func (s *Session) Apply(body fact.Body, now time.Time) (news bool) {
	s.Touched = now
	switch body := body.(type) {
	case fact.Unread:
		if !s.Described {
			s.Info.Directory = body.Directory
		}
	case fact.Described:
		s.Info, s.Described = body, true
	case fact.ModelSet:
		s.Models = body
	case fact.Prompted:
		s.prompted(body, now)
	case fact.Goal:
		s.Goal = body
	case fact.HasImages:
		s.HasImages = true
	case fact.StepEnded:
		s.stepEnded(body)
	case fact.Todos:
		s.Turn.Todos = body
	case fact.NeedsAnswer:
		s.Requests, s.ListeningSince = body.Requests, now
	case fact.Shells:
		s.Shells = body
	case fact.Working:
		s.working(body, now)
	case fact.Wrote:
		if s.Running() {
			s.Working.Tokens, s.Heard = body.Tokens, now
		}
	case fact.WaitingToRetry:
		return s.waitingToRetry(body, now)
	case fact.TurnEnded:
		return s.turnEnded(body)
	}
	return true
}

// LoseServer forgets all that ran in the session, since its server has died.
func (s *Session) LoseServer() {
	s.Working, s.Started, s.Wait, s.Requests, s.Shells = nil, false, nil, nil, fact.Shells{}
}

func (s *Session) prompted(prompt fact.Prompted, now time.Time) {
	s.Prompt = prompt
	if s.Task.ID == "" {
		s.Task = prompt
	}
	if !prompt.Queued {
		if !s.Running() {
			s.Started, s.Heard = false, now
			s.Working = &fact.Working{Position: prompt.ID, State: status.Waiting, Since: prompt.At}
		}
		s.End = nil
		s.moveTo(prompt.ID)
	}
	if prompt.By != fact.ByUser {
		return
	}
	turn := Turn{Prompt: prompt, Text: prompt.Text, Began: prompt.At, offset: prompt.Offset}
	if prompt.Dequeued {
		turn.Began, turn.Hindered = now, prompt.Failure != nil
	} else if prompt.Queued && !s.Turn.Began.IsZero() {
		turn.Text, turn.Began, turn.offset = s.Turn.Text, s.Turn.Began, s.Turn.offset
	}
	s.Turn = turn
}

func (s *Session) stepEnded(step fact.StepEnded) {
	s.Steps++
	job := &s.Root().Turn
	job.Spent.Cost += step.Cost
	job.Spent.Tokens += step.Input + step.Output
	for _, call := range step.Calls {
		if call.Refused {
			job.Refusals++
		}
	}
	if !slices.Contains(job.WorkedOn, step.Model) {
		job.WorkedOn = append(job.WorkedOn, step.Model)
	}
	s.ContextTokens = step.Input + step.Output
	if step.Kind == fact.Compaction {
		s.ContextTokens = step.Output
	}
	if !step.Old {
		s.Waited = 0
	}
}

func (s *Session) working(working fact.Working, now time.Time) {
	s.Working, s.Started, s.Wait, s.End, s.Heard = &working, true, nil, nil, now
	s.moveTo(working.Position)
	s.Prompt.Agent = cmp.Or(s.Prompt.Agent, working.Agent)
	if s.Turn.Began.IsZero() {
		s.Turn.Began = now
	}
	if working.State != status.Compacting {
		s.Turn.UseModel(working.Model)
	}
}

func (s *Session) waitingToRetry(wait fact.WaitingToRetry, now time.Time) (news bool) {
	news = s.Wait == nil || !s.Wait.Next.Equal(wait.Next)
	if news {
		s.working(fact.Working{Position: wait.Position, Model: wait.Model, State: status.Waiting, Since: now}, now)
		s.Waited += max(wait.Next.Sub(now), 0)
	}
	s.Wait = &wait
	if s.Waited > briefWait {
		s.Root().Turn.Hindered = true
	}
	if wait.RepeatsTools {
		s.Root().Turn.RepeatedTools = true
	}
	return news
}

func (s *Session) turnEnded(end fact.TurnEnded) (news bool) {
	if s.End != nil && s.End.Position == end.Position && s.End.Outcome == end.Outcome {
		return false
	}
	s.End, s.Working, s.Started, s.Wait, s.Requests = &end, nil, false, nil, nil
	if end.Outcome == fact.Failed {
		s.Root().Turn.Hindered = true
	}
	s.WaitedBeforeEnd, s.Waited = s.Waited, 0
	s.moveTo(end.Position)
	return true
}

func (s *Session) moveTo(position string) {
	if position != s.Position {
		s.Position, s.EarlierPosition = position, s.Position
	}
}
