// Package track folds facts into a tree of sessions: what OpenCode is doing in each, and for how long.
// It holds no policy. Nothing here knows what the engine means to do about a session.
package track

import (
	"iter"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// Session is what the facts have said of one session.
type Session struct {
	ID string
	// Info is known once Described is true. Before that it may have a Directory.
	Info      fact.Described
	Described bool
	Parent    *Session
	Children  []*Session
	// Touched is when the last fact came.
	Touched time.Time

	Models fact.ModelSet
	// Prompt is the newest message for the model, whoever wrote it.
	Prompt fact.Prompted
	// Position is where the turn stands, and EarlierPosition is where it stood before.
	Position, EarlierPosition string

	// Working is set from a prompt until End is. Started means that OpenCode has begun to answer.
	Working *fact.Working
	Started bool
	// Wait is set during a retry wait.
	Wait *fact.WaitingToRetry
	// Waited adds up the retry waits for one failure. WaitedBeforeEnd is what it had come to when the turn ended.
	Waited, WaitedBeforeEnd time.Duration
	End                     *fact.TurnEnded

	Requests []fact.Request
	Shells   fact.Shells
	// Heard is when the model last sent anything, or was asked.
	Heard time.Time
	// ListeningSince is the end of the last time in which the model could not have been heard.
	ListeningSince time.Time
	// ContextTokens is the size of the conversation at the last step.
	ContextTokens int
	HasImages     bool
	// Steps counts the steps that have succeeded.
	Steps int
	// Task is the first prompt that we have seen, which for a subagent is the task that its parent gave it.
	Task fact.Prompted
	// Goal is the session's, also if that is from before the turn. See GoalIs.
	Goal fact.Goal

	Turn Turn
}

// Turn sums up what has happened since the user's newest prompt.
type Turn struct {
	// Prompt is that prompt. It is zero if no read has reached back to one.
	Prompt fact.Prompted
	// Text is that of the prompt, or of the earlier one that it only steers.
	Text string
	// Began is when work began, which for a queued prompt is the start of the turn that it joined.
	Began time.Time
	// offset is the fact.Prompted.Offset that goes with Began.
	offset time.Duration
	// Spent includes the subagents, and is kept for a top-level session only.
	Spent status.Spending
	// Models are all that the turn has been on, in order.
	Models []api.Model
	// WorkedOn are the models on which a step has succeeded, a subagent's too.
	WorkedOn []api.Model
	Todos    fact.Todos
	// Refusals counts the calls whose permission was turned down. It includes the subagents, and so does RepeatedTools.
	Refusals int
	// RepeatedTools means that OpenCode has retried a step whose tools had run.
	RepeatedTools bool
	// Hindered means that a provider has failed the turn or a subagent, or kept one waiting.
	Hindered bool
	// LostServers names the MCP servers that have died during the turn.
	LostServers []string
}

// TimeOf returns the time of an end in the turn's family, by the same clock as Began.
func (t *Turn) TimeOf(end *fact.TurnEnded) time.Time { return end.At.Add(t.offset) }

// UseModel adds a model to those that the turn has been on.
func (t *Turn) UseModel(model api.Model) {
	if model != (api.Model{}) && !slices.Contains(t.Models, model) {
		t.Models = append(slices.Clip(t.Models), model)
	}
}

// Attach makes the session a child of parent, unless it has a parent or that would make a cycle.
func (s *Session) Attach(parent *Session) (attached bool) {
	if s.Parent != nil || parent.Root() == s {
		return false
	}
	s.Parent, parent.Children = parent, append(parent.Children, s)
	return true
}

// Detach takes the session off its parent's list of children.
func (s *Session) Detach() {
	if s.Parent != nil {
		s.Parent.Children = slices.DeleteFunc(s.Parent.Children, func(child *Session) bool { return child == s })
	}
}

// TopLevel reports whether the session is known to be no subagent's.
func (s *Session) TopLevel() bool { return s.Described && s.Info.ParentID == "" }

// Root returns the highest known session above this one, or this one.
func (s *Session) Root() *Session {
	for s.Parent != nil {
		s = s.Parent
	}
	return s
}

// Family yields the session and then all those below it.
func (s *Session) Family() iter.Seq[*Session] {
	return func(yield func(*Session) bool) { s.walk(yield) }
}

func (s *Session) walk(yield func(*Session) bool) bool {
	return yield(s) && !slices.ContainsFunc(s.Children, func(child *Session) bool { return !child.walk(yield) })
}

// AnyInFamily reports whether test holds for the session or for one below it.
func (s *Session) AnyInFamily(test func(*Session) bool) bool {
	return !s.walk(func(member *Session) bool { return !test(member) })
}

// RunsAbove reports whether a session above this one is running, and so may yet call it.
func (s *Session) RunsAbove() bool {
	return s.Parent != nil && (s.Parent.Running() || s.Parent.RunsAbove())
}

// Child returns the child with that id, or nil.
func (s *Session) Child(id string) *Session {
	if at := slices.IndexFunc(s.Children, func(child *Session) bool { return child.ID == id }); at >= 0 {
		return s.Children[at]
	}
	return nil
}
