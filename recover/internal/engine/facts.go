package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// lateEventTimeout is how far events can lag before the stream counts as broken.
const lateEventTimeout = 30 * time.Second

func (e *Engine) told(told fact.Fact) {
	switch body := told.Body.(type) {
	case fact.Connected:
		e.connected(body)
	case fact.Disconnected:
		e.disconnected()
	case fact.Unusable:
		e.linkDown(LinkDown{Link: status.Unsupported, Problem: body.Reason})
	case fact.Reloaded:
		// It is not read now, since that would make OpenCode load the folder again.
		e.folder(body.Directory).catalogAsked = false
	case fact.Deleted:
		if s := e.sessions[told.SessionID]; s != nil {
			e.change(s, e.deleted)
		}
	default:
		e.change(e.session(told.SessionID), func(s *session) { e.learn(s, body) })
	}
}

// learn folds in a fact about a session.
func (e *Engine) learn(s *session, body fact.Body) {
	s.touched = e.now
	switch body := body.(type) {
	case fact.Unread:
		e.load(s, body.Directory)
	case fact.Described:
		e.describe(s, body)
	case fact.ModelSet:
		s.models, s.giveBackAsked = body, false
	case fact.Prompted:
		e.prompted(s, body)
	case fact.HasImages:
		s.hasImages = true
	case fact.StepEnded:
		e.stepEnded(s, body)
	case fact.Todos:
		s.todos = body
	case fact.NeedsAnswer:
		s.requests, s.clockStart = body.Requests, e.now
	case fact.Shells:
		s.shells = body
	case fact.Working:
		e.working(s, body)
	case fact.Wrote:
		if s.running() {
			s.working.Tokens, s.heard = body.Tokens, e.now
		}
	case fact.WaitingToRetry:
		e.waitingToRetry(s, body)
	case fact.TurnEnded:
		e.turnEnded(s, body)
	case fact.StopAsked:
		e.cancelPlan(s)
	}
}

// load reads a session's past, unless that is already under way.
func (e *Engine) load(s *session, directory string) {
	if !s.described {
		s.info.Directory = directory
	}
	if e.errands[errandKey{job: loadJob, sessionID: s.id}] == nil {
		e.startSessionErrand(s, loadJob, fact.Load{})
	}
}

func (e *Engine) describe(s *session, info fact.Described) {
	s.info, s.described = info, true
	e.folder(info.Directory)
	if info.ParentID == "" || s.parent != nil {
		return
	}
	// The test keeps out a cycle, should a server report one.
	if parent := e.session(info.ParentID); parent.root() != s {
		s.parent, parent.children = parent, append(parent.children, s)
		if !parent.described {
			e.load(parent, info.Directory)
		}
	}
}

func (e *Engine) deleted(s *session) {
	if s.topLevel() && !s.settled() {
		e.becomeEnded(s, cancelled("the session was deleted"))
		e.recordChange(s)
	}
	e.forget(s)
	s.described = false
}

func (e *Engine) prompted(s *session, prompt fact.Prompted) {
	s.prompt = prompt
	if !prompt.Queued {
		if !s.running() {
			s.started, s.heard = false, e.now
			s.working = &fact.Working{Position: prompt.ID, State: status.Waiting, Since: prompt.At}
		}
		e.reopen(s)
		s.moveTo(prompt.ID)
	}
	switch prompt.By {
	case fact.ByUser:
		e.userPrompted(s, prompt)
	case fact.ByRecovery:
		s.recoveries++
		// It lifts a stop if it is someone's F5, and not if it is the one that the stop was meant to prevent.
		if e.now.Sub(s.calledOffAt) > lateEventTimeout {
			s.stoppedByUser, s.calledOffAt = false, time.Time{}
		}
		e.continuationStored(s)
	}
}

func (e *Engine) userPrompted(s *session, prompt fact.Prompted) {
	began, offset := prompt.At, prompt.Offset
	if prompt.Queued && !s.began.IsZero() {
		began, offset = s.began, s.offset
	}
	s.summary = summary{promptID: prompt.ID, promptedAt: prompt.At, began: began, offset: offset}
	s.budget, s.escapedAt = budget{}, time.Time{}
	s.forgetLoops()
	s.claimPrompt(prompt)
	switch {
	case s.phase == interrupting && prompt.Queued:
		// Our interrupt leaves it unanswered, so the continuation has to answer it.
		if s.plan.purpose == halt {
			s.plan.purpose = retry
		}
	case s.plan != nil:
		e.abandonPlan(s, "the session has a newer message")
	}
}

func (e *Engine) stepEnded(s *session, step fact.StepEnded) {
	root := s.root()
	root.cost += step.Cost
	s.contextTokens = step.Input + step.Output
	if step.Kind == fact.Compaction {
		s.contextTokens = step.Output
	}
	if step.Old {
		return
	}
	root.charged += step.Cost
	root.lastStepEnded, root.holdUntil = s == root && step.Last, time.Time{}
	s.waited, s.action.holdUntil = 0, time.Time{}
	s.loop.add(step)
	e.recordStep(root, step)
	if step.Kind == fact.Empty {
		return
	}
	e.steps++
	e.modelWorked(step.Model, step.Began)
	s.streak = streak{}
	if step.Model == e.ownModel(s) {
		s.ownFailures = 0
	}
	if step.Kind == fact.Ordinary {
		s.compacted = false
		if !step.Last {
			s.lengths = 0
		}
	}
}

func (e *Engine) working(s *session, working fact.Working) {
	// A stop that makes way for a prompt which the user had queued is no stop of that prompt.
	if s.end != nil && s.end.Outcome == fact.Stopped && s.prompt.Queued && s.prompt.By == fact.ByUser {
		s.stoppedByUser, s.escapedAt = false, time.Time{}
	}
	e.reopen(s)
	s.working, s.started, s.wait, s.heard = &working, true, nil, e.now
	s.moveTo(working.Position)
	if s.began.IsZero() {
		s.began = e.now
	}
	if working.State != status.Compacting {
		s.usedModel(working.Model)
	}
	if root := s.root(); root != s && root.latest.Switch && root.latest.Model == working.Model {
		root.usedModel(working.Model)
	}
}

// reopen notes that the session goes on after an end. That is no longer the turn which we were interrupting.
func (e *Engine) reopen(s *session) {
	if s.phase == interrupting && s.end != nil {
		e.abandonPlan(s, "the session runs again")
	}
	s.end = nil
}

func (e *Engine) waitingToRetry(s *session, wait fact.WaitingToRetry) {
	if s.wait != nil && s.wait.Next.Equal(wait.Next) {
		s.wait.WaitingToRetry = wait
		return
	}
	e.working(s, fact.Working{Position: wait.Position, Model: wait.Model, State: status.Waiting, Since: e.now})
	s.waited += max(wait.Next.Sub(e.now), 0)
	s.wait = &retryWait{WaitingToRetry: wait, failure: e.judgeWait(s, wait)}
	root := s.root()
	e.setAside(root, s.wait.failure)
	e.toast(s, retryToast, fmt.Sprintf("⚠️ Retrying · attempt %d", wait.Attempt))
	e.recordFailure(root, status.Failure{
		Model: wait.Model, Cause: s.wait.failure.Cause, RepeatsTools: wait.RepeatsTools,
		Response: "OpenCode retries" + inWords(wait.Next.Sub(e.now)),
	})
}

func (e *Engine) turnEnded(s *session, end fact.TurnEnded) {
	if s.end != nil && s.end.Position == end.Position && s.end.Outcome == end.Outcome {
		return
	}
	s.end, s.working, s.started, s.wait, s.requests = &end, nil, false, nil, nil
	s.waitedBeforeEnd, s.waited, s.printedTool = s.waited, 0, printedCall(end.Reply.Text)
	s.moveTo(end.Position)
}

func (s *session) usedModel(model api.Model) {
	if model != (api.Model{}) && !slices.Contains(s.usedModels, model) {
		s.usedModels = append(slices.Clip(s.usedModels), model)
	}
}
