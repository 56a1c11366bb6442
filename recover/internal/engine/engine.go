// Package engine decides when and how a failed turn is resumed. It has no
// network, clock or goroutine: an input and the time go in, and actions come out.
//
// Decisions are made from state, not from single events. After each input the
// session's state is compared with what should follow from it, so a catch-up
// after a gap in the stream takes the same path as live events do.
package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/activity"
	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/classify"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// keptSessions bounds the memory of a server that runs for months. Past it the
// longest idle sessions are forgotten, to be read again if they come to life.
const keptSessions = 500

// Role is this wrapper's part among those on one server.
type Role int

const (
	// Leader holds the server's lock, or has the server to itself.
	Leader Role = iota
	// Follower displays, and posts only when the leader is long overdue.
	Follower
	// Remote cannot share the lock: it gives way briefly, and never aborts.
	Remote
)

// Engine holds the recovery state of every session of one server.
type Engine struct {
	settings config.Settings
	rules    classify.Rules
	role     Role
	shared   bool

	link          status.Link
	linkProblem   string
	everConnected bool
	warnings      []string

	sessions activity.Tracker
	turns    map[string]*turn
	rests    map[api.Model]rest
	catalogs map[string]api.Catalog
	toasted  map[string]time.Time
	steps    int
	serial   int

	// now and actions belong to the call in progress.
	now     time.Time
	actions []Action
}

// New returns an engine that is a Leader and not yet connected.
func New(settings config.Settings) *Engine {
	return &Engine{
		settings: settings,
		rules:    Rules(settings),
		turns:    map[string]*turn{},
		rests:    map[api.Model]rest{},
		catalogs: map[string]api.Catalog{},
		toasted:  map[string]time.Time{},
	}
}

// Rules returns the user's part of the classifier. Patterns count only with fallback on.
func Rules(settings config.Settings) classify.Rules {
	rules := classify.Rules{Always: settings.Recover.Always, Never: settings.Recover.Never}
	if len(settings.Fallback.Models) > 0 {
		rules.Patterns = settings.Fallback.Patterns
	}
	return rules
}

// Step takes one input. now must be wall-clock time, which goes on while a laptop sleeps.
func (e *Engine) Step(now time.Time, input Input) []Action {
	e.now, e.actions = now, nil
	input.applyTo(e)
	return e.actions
}

// Deadline returns when the engine next needs a Tick, or the zero time.
func (e *Engine) Deadline() (earliest time.Time) {
	for _, t := range e.turns {
		if !t.wake.IsZero() && (earliest.IsZero() || t.wake.Before(earliest)) {
			earliest = t.wake
		}
	}
	return earliest
}

// Session returns what is known of a session, or nil.
func (e *Engine) Session(id string) *activity.Session { return e.sessions.Session(id) }

// Unsettled returns the folder of each session that a gap in the stream may have left stale, by id.
func (e *Engine) Unsettled() map[string]string {
	folders := map[string]string{}
	for s := range e.sessions.All() {
		if !e.settled(s) {
			folders[s.ID] = s.Directory
		}
	}
	return folders
}

func (e *Engine) settled(s *activity.Session) bool {
	if t := e.turns[s.ID]; t != nil && (t.plan != nil || t.crashed || !t.wake.IsZero()) {
		return false
	}
	windingUp := s.Reply != nil && s.Reply.Witnessed && !s.Reply.Completed()
	return !s.Status.Running() && s.Error == nil && !windingUp
}

func (e *Engine) event(event api.Event) {
	switch body := event.Body.(type) {
	case api.PartDelta:
		e.sessions.Apply(e.now, event) // the frequent one, which decides nothing
		return
	case api.Connected:
		e.connected(body.Version)
		return
	case api.Disconnected:
		e.disconnected()
	case api.SessionDeleted:
		if t := e.turns[event.SessionID]; t != nil && t.plan != nil {
			e.note(t, Decision{Message: "recovery cancelled", Reason: "the session was deleted"})
		}
		delete(e.turns, event.SessionID)
	}
	s := e.sessions.Apply(e.now, event)
	if s == nil {
		return
	}
	if changed, ok := event.Body.(api.StatusChanged); ok && changed.Status.Type == api.Retry {
		e.toast(s, "retry", fmt.Sprintf("⚠️ Retrying · attempt %d", changed.Status.Attempt))
	}
	if root := e.sessions.Root(s); root.TopLevel() {
		t := e.turnOf(root)
		if updated, ok := event.Body.(api.MessageUpdated); ok && root == s {
			e.yieldToPrompt(t, &updated.Message)
		}
		e.review(t)
	}
	e.forgetOldest()
}

func (e *Engine) connected(version string) {
	e.link, e.linkProblem, e.everConnected = status.Online, "", true
	if !api.Understood(version) {
		e.link, e.linkProblem = status.Unsupported, "OpenCode "+version+" is newer than this wrapper knows"
	}
	e.reviewAll()
}

func (e *Engine) disconnected() {
	if e.link == status.Online {
		e.link = status.Offline
	}
	for _, t := range e.turns {
		if t.plan != nil {
			t.plan.blind = t.plan.stage == posted
		}
	}
}

func (e *Engine) reviewAll() {
	// In a fixed order, so that the same inputs give the same actions.
	for _, id := range slices.Sorted(maps.Keys(e.turns)) {
		e.review(e.turns[id])
	}
}

func (e *Engine) forgetOldest() {
	if e.sessions.Len() <= keptSessions {
		return
	}
	var oldest *activity.Session
	for s := range e.sessions.All() {
		if e.settled(s) && s.Touched.Before(e.now) && (oldest == nil || s.Touched.Before(oldest.Touched)) {
			oldest = s
		}
	}
	if oldest != nil {
		e.sessions.Forget(oldest.ID)
		delete(e.turns, oldest.ID)
	}
}

func (e *Engine) act(action Action) { e.actions = append(e.actions, action) }

func (e *Engine) note(t *turn, decision Decision) {
	decision.SessionID = t.ID
	if p := t.plan; p != nil {
		decision.Rule = cmp.Or(decision.Rule, p.verdict.Rule)
		decision.Attempt = p.attempt
	}
	e.act(decision)
}

// toast shows at most one notice of a kind in five seconds, which is how long one stays.
func (e *Engine) toast(s *activity.Session, kind, message string) {
	if e.settings.Status.Toasts && e.role == Leader && e.now.Sub(e.toasted[kind]) >= 5*time.Second {
		e.toasted[kind] = e.now
		e.act(Toast{Directory: s.Directory, Toast: api.Toast{Message: message, Variant: "warning"}})
	}
}
