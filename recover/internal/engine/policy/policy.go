// Package policy holds the judgements of recovery: what an ending deserves, how often and how soon
// a turn is tried again, on which model, and what counts as a loop or a stall. It keeps the counts
// that these rest on. It gives no command, and knows nothing of the engine's phases.
package policy

import (
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/moment"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/classify"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/track"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// Policy is what the judgements of all sessions share.
type Policy struct {
	Settings config.Settings
	// Now is the time for which judgements are made. The engine sets it.
	Now time.Time
	// PausesChanged is set when a model is paused or freed. The engine clears it once it has reviewed every session.
	PausesChanged bool

	rules    classify.Rules
	pauses   map[api.Model]pause
	catalogs map[string]*catalog
	turns    map[*track.Session]*Turn
}

// New returns a Policy that knows of no session.
func New(settings config.Settings) *Policy {
	p := &Policy{pauses: map[api.Model]pause{}, catalogs: map[string]*catalog{}, turns: map[*track.Session]*Turn{}}
	p.Configure(settings)
	return p
}

// Configure replaces the settings.
func (p *Policy) Configure(settings config.Settings) {
	p.Settings, p.rules = settings, classify.RulesOf(settings)
}

// Turn makes the judgements about one session's turn, be it a subagent's.
type Turn struct {
	*Policy
	Session *track.Session
	budget
	// WaitFailure is the failure behind the session's retry wait, while it is in one.
	WaitFailure Failure
	// WaitReset is the end of the limit behind that wait, if that is later than the wait's. OpenCode 2 waits 15 minutes at most.
	WaitReset time.Time
	Loop      Loop
	// CutShort means that the turn's end is an interrupt of ours, made in order to move it to another model.
	CutShort bool
	// printedTool names the tool whose call, printed as text, ends the turn's reply.
	printedTool string
}

// Of returns the judge of a session's turn.
func (p *Policy) Of(s *track.Session) *Turn {
	if p.turns[s] == nil {
		p.turns[s] = &Turn{Policy: p, Session: s}
	}
	return p.turns[s]
}

// Forget frees what is kept for a session.
func (p *Policy) Forget(s *track.Session) { delete(p.turns, s) }

// Renew gives the turn a fresh budget, and forgets its loops and those of its subagents.
func (t *Turn) Renew() {
	t.budget = budget{}
	for member := range t.Session.Family() {
		t.Of(member).Loop = Loop{}
	}
}

// StepEnded takes a step that has just succeeded.
func (t *Turn) StepEnded(step fact.StepEnded) {
	t.Loop.add(step)
	if step.Kind == fact.Empty {
		return
	}
	t.modelWorked(step.Model, step.Began)
	t.noteMending(step)
	t.streak = streak{}
	if step.Model == t.OwnModel() {
		t.ownFailures = 0
	}
	if step.Kind == fact.Ordinary {
		t.compacted = false
		if !step.Last {
			t.lengths = 0
		}
	}
}

// WaitEnds returns when the session's retry waits are expected to be over.
func (t *Turn) WaitEnds() time.Time { return moment.Later(t.Session.Wait.Next, t.WaitReset) }

// TurnEnded takes the session's new End.
func (t *Turn) TurnEnded() { t.printedTool, t.CutShort = printedCall(t.Session.End.Reply.Text), false }
