package track

import (
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/moment"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// This file answers questions about the work that goes on in a session.

// Running reports whether OpenCode works on the session or is about to. A retry wait counts as work.
func (s *Session) Running() bool { return s.Working != nil }

// EndedAs reports whether the turn has ended with one of these outcomes.
func (s *Session) EndedAs(outcomes ...fact.Outcome) bool {
	return s.End != nil && slices.Contains(outcomes, s.End.Outcome)
}

// UserPromptQueued reports whether the newest prompt is the user's, and came while an earlier one was being answered.
func (s *Session) UserPromptQueued() bool { return s.Prompt.Queued && s.Prompt.By == fact.ByUser }

// InGoal reports whether the turn is part of a goal. It is not if the goal was paused or complete before the user's prompt.
func (s *Session) InGoal() bool {
	prompted := s.Turn.Prompt.At.Add(-s.Turn.Prompt.Offset)
	return s.Goal.State == fact.GoalActive || s.Goal.State != fact.NoGoal && !s.Goal.ChangedAt.Before(prompted)
}

// GoalIs reports whether the turn is part of a goal in that state.
func (s *Session) GoalIs(state fact.GoalState) bool { return s.InGoal() && s.Goal.State == state }

// Repeats reports whether this subagent was started for the same task as another, after that one had ended.
func (s *Session) Repeats(other *Session) bool {
	if other.End == nil || s == other || s.Task.At.Add(-s.Task.Offset).Before(other.End.At) {
		return false
	}
	sameText := s.Task.Text != "" && s.Task.Text == other.Task.Text
	sameTitle := s.Info.Title != "" && s.Info.Title == other.Info.Title
	return s.Task.Agent == other.Task.Agent && (sameText || sameTitle)
}

// Tools returns the open calls of the session's present step.
func (s *Session) Tools() []fact.Tool {
	if s.Working == nil {
		return nil
	}
	return s.Working.Tools
}

// RunsTool reports whether a call that is no subagent's is running, or a shell command of the user's.
func (s *Session) RunsTool() bool {
	if s.Wait != nil {
		return s.Wait.ToolRunning
	}
	return len(s.Shells.User) > 0 || slices.ContainsFunc(s.Tools(), func(tool fact.Tool) bool { return tool.Running && tool.SessionID == "" })
}

// FamilyRunsTool reports whether RunsTool holds for the session or for one below it.
func (s *Session) FamilyRunsTool() bool { return s.AnyInFamily((*Session).RunsTool) }

// WritesToolInput reports whether the model is still writing the input of a call.
func (s *Session) WritesToolInput() bool {
	return slices.ContainsFunc(s.Tools(), func(tool fact.Tool) bool { return !tool.Running })
}

// InBackground reports whether the session is a subagent that runs with no call waiting for it.
func (s *Session) InBackground() bool {
	return s.Parent != nil && s.Running() && !slices.ContainsFunc(s.Parent.Tools(), func(tool fact.Tool) bool { return tool.SessionID == s.ID })
}

// safeToInterrupt reports whether an interrupt would end no tool, no request to the user and no subagent in the background.
func (s *Session) safeToInterrupt() bool {
	return !s.AnyInFamily(func(member *Session) bool {
		return member.RunsTool() || len(member.Requests) > 0 || member.InBackground()
	})
}

// Waiters returns the sessions whose retry waits are all that the turn waits for.
// That is the session itself, or every one of its subagents. Otherwise it returns none.
func (s *Session) Waiters() (waiters []*Session) {
	if !s.safeToInterrupt() {
		return nil
	}
	if s.Wait != nil {
		return []*Session{s}
	}
	for _, tool := range s.Tools() {
		child := s.Child(tool.SessionID)
		// A command's subagent was not called by the model, which therefore cannot resume it.
		if child == nil || child.Wait == nil || s.Prompt.Command {
			return nil
		}
		waiters = append(waiters, child)
	}
	return waiters
}

// SilentSince returns since when the session has waited for its model to send something.
// silent is false if it waits for anything else: a tool, the user or a retry.
func (s *Session) SilentSince() (since time.Time, silent bool) {
	toolRuns := slices.ContainsFunc(s.Tools(), func(tool fact.Tool) bool { return tool.Running })
	return moment.Later(s.Heard, s.ListeningSince), s.Started && s.Wait == nil && len(s.Requests) == 0 && !toolRuns
}

// FamilySilentSince returns since when every model that the turn waits for has been silent.
// silent is false if anything else goes on, which an interrupt would end too.
func (s *Session) FamilySilentSince() (since time.Time, silent bool) {
	commandsSubagentRuns := s.Prompt.Command && len(s.Tools()) > 0
	if !s.safeToInterrupt() || commandsSubagentRuns {
		return since, false
	}
	for member := range s.Family() {
		if from, memberSilent := member.SilentSince(); memberSilent {
			since, silent = moment.Later(since, from), true
		} else if member.Wait != nil {
			return since, false
		}
	}
	return since, silent
}
