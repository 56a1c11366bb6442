package engine

import (
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// recordKey holds what makes a change of a turn worth a Record.
type recordKey struct {
	promptID, title, cause, warning string
	state                           status.State
	model                           api.Model
	next                            time.Time
	following, onlyShellsRemain     bool
}

// hasStory reports whether the session's turn is one that this wrapper has lived through and answers for.
func (e *Engine) hasStory(s *session) bool {
	return s.topLevel() && s.phase != idle && s.takingOver == nil && e.role(s) != Bystander && !s.old() &&
		(s.takenOver || !s.prompt.Old || s.started || s.end != nil && !s.end.Old)
}

// recordChange records the turn's state, if that is another than was last recorded.
func (e *Engine) recordChange(s *session) {
	if !e.hasStory(s) {
		return
	}
	now := e.status(s)
	key := recordKey{
		promptID: now.PromptID, title: now.Title, cause: now.SafeCause, warning: now.Warning,
		state: now.State, model: now.Model, following: now.Following, onlyShellsRemain: s.onlyShellsRemain(),
	}
	switch now.State {
	case status.Waiting, status.Thinking, status.UsingTools, status.Compacting:
		key.state = status.Working
		for _, member := range s.waiters() {
			key.next = member.wait.Next
		}
	case status.Retrying:
		key.next = s.wait.Next
	case status.Recovering:
		key.next = s.plan.due
	}
	if key != s.recorded {
		s.recorded = key
		e.emit(Record{At: e.now, Session: now})
	}
}

func (e *Engine) recordStep(s *session, step fact.StepEnded) {
	if !e.hasStory(s) {
		return
	}
	recorded := status.Step{Model: step.Model, Began: step.Began, Input: step.Input, Output: step.Output, Cost: step.Cost}
	for _, call := range step.Calls {
		recorded.Files = append(recorded.Files, call.Files...)
	}
	e.emit(Record{At: e.now, Session: e.status(s), Step: &recorded})
}

func (e *Engine) recordFailure(s *session, failure status.Failure) {
	if e.hasStory(s) {
		e.emit(Record{At: e.now, Session: e.status(s), Failure: &failure})
	}
}
