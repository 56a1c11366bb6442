package opencode2

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/moment"
	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// replay replaces what is known of the turn with a reading.
func (s *session) replay(r reading, now time.Time) {
	before := s.turn
	s.info, s.newestSwitch, s.goal, s.turn = r.info, r.newestSwitch, r.goal, turn{asked: before.asked, agent: before.agent}
	messages := slices.Concat(r.earlier, r.messages)
	prompts := make([]prompt, len(messages))
	for i, m := range messages {
		if m.Type == "user" || m.Type == "synthetic" {
			prompts[i] = s.rounds.take(newPrompt(m.ID, m.Type, m.Time.Created.Time(), m.Payload))
		}
	}
	first := s.firstToReplay(prompts)
	for i, m := range messages {
		s.readUpTo = moment.Later(s.readUpTo, max(m.Time.Created, m.Time.Completed).Time())
		s.images = s.images || slices.ContainsFunc(m.Files, v2.Attachment.IsImage)
		switch {
		case i < first:
		case prompts[i].id != "":
			s.notePrompt(prompts[i])
			s.deliver(prompts[i], prompts[i].at)
		default:
			s.replayMessage(m, now)
		}
		s.reported[m.ID] = true
	}
	// The user may have withdrawn a prompt in a gap.
	maps.DeleteFunc(s.linedUp, func(id string, _ bool) bool {
		return !slices.ContainsFunc(r.inbox, func(item v2.InboxItem) bool { return item.ID == id })
	})
	if s.phase == running && !r.active {
		s.concludeUnended(before, now)
	}
	for _, item := range r.inbox {
		if !r.holds(item.ID) && item.Type != moveItem {
			s.enqueue(s.rounds.take(promptIn(item)))
		}
	}
	switch {
	case s.phase == ended && r.active && s.awaitsPrompt():
		s.expectStart(now)
	case s.phase != starting:
	case r.active:
		s.startBy = now.Add(startTimeout)
	case now.After(s.startBy):
		s.endTurn(fact.TurnEnded{Outcome: fact.NotStarted}, s.startBy)
	}
}

// firstToReplay returns the index of the user's newest prompt. If OpenCode has taken prompts from the queue
// since we last heard, it is that of the prompt before them, so that each is reported with the end that it follows.
func (s *session) firstToReplay(prompts []prompt) (first int) {
	for i, p := range prompts {
		if s.linedUp[p.id] {
			break
		}
		if p.typed {
			first = i
		}
	}
	return first
}

// concludeUnended judges a turn that has no end and is not running.
func (s *session) concludeUnended(before turn, now time.Time) {
	switch {
	case s.refused():
		s.endTurn(fact.TurnEnded{Outcome: fact.Refused}, s.readUpTo)
	case s.missed >= missesToDrop:
		s.endTurn(fact.TurnEnded{Outcome: fact.Dropped}, now)
	case before.phase == ended:
		// We never saw it run, so another OpenCode process with the same database may be running it.
		s.endTurn(fact.TurnEnded{Outcome: fact.CutOff}, s.readUpTo)
		s.end.Old = true
	case before.phase == suspended && before.readSuspended && !now.Before(before.startBy):
		s.endTurn(fact.TurnEnded{Outcome: fact.CutOff}, now)
	default:
		// A service that has just started is about to resume it.
		s.expectStart(now)
		s.phase, s.readSuspended = suspended, true
	}
}

// replayMessage takes a stored message that is no prompt.
func (s *session) replayMessage(m v2.Message, now time.Time) {
	created := m.Time.Created.Time()
	switch m.Type {
	case "compaction":
		if m.Reason == "manual" {
			s.notePrompt(newPrompt(m.ID, m.Type, created, v2.Payload{}))
		}
		s.startCompaction(m.ID, m.Reason, created)
		if m.Status != "running" {
			s.endStep("", m.Error, m.Usage, created)
		}
	case "assistant":
		s.startStep(m.ID, m.Model, m.Agent, created)
		for _, p := range m.Content {
			s.replayPart(p, cmp.Or(p.Time.Created, m.Time.Created).Time())
		}
		if m.Finish != "" || m.Error.Type != "" {
			s.endStep(m.Finish, m.Error, m.Usage, m.Time.Completed.Time())
		}
		if m.Retry != nil {
			s.scheduleRetry(*m.Retry, now)
		}
	case "idle":
		s.finish(m.ID, m.Outcome, m.Error, created)
	}
}

func (s *session) replayPart(p v2.Part, at time.Time) {
	step := s.step
	switch p.Type {
	case "reasoning":
		step.enter(status.Thinking, at)
		step.reasoned = step.reasoned || p.Text != ""
	case "text":
		step.enter(status.Working, at)
		step.addText(p.Text)
	case "tool":
		step.enter(status.Working, at)
		step.openCall(p.ID, p.Name, at)
		c := step.call(p.ID)
		if p.State.Status == "running" || p.State.Status == "completed" || p.Time.Ran != 0 {
			c.run(p.State.Input, s.info.Location.Directory, moment.Later(at, p.Time.Ran.Time()))
			c.progress(readMetadata(p.State.Metadata))
		}
		if p.State.Status == "completed" || p.State.Status == "error" {
			s.endCall(c, p.State.ToolState)
		}
	}
}
