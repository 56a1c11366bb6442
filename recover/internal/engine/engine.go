package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/classify"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// keptSessions bounds the memory of a server that runs for months. Past it the
// longest idle sessions are forgotten, and read again if they come to life.
const keptSessions = 500

// Engine holds the recovery state of every session of one server.
type Engine struct {
	settings config.Settings
	rules    classify.Rules
	// directory is the folder that the wrapper was started for, or "".
	directory string
	part      Elected
	link      link

	sessions map[string]*session
	folders  map[string]*folder
	errands  map[errandKey]*errand
	pauses   map[api.Model]pause
	// nextRelease is when the next turn that waits for a model's limit may go.
	nextRelease map[api.Model]time.Time
	toasted     map[toastKind]time.Time
	steps       int
	tickets     int
	deadline    time.Time

	// These belong to the Step in progress. sharedChange means that it has
	// changed something on which the plans of other sessions depend.
	now          time.Time
	outputs      []Output
	sharedChange bool
}

// New returns an engine that is a Leader and not yet connected. directory is a
// folder whose sessions may already be running, or "".
func New(settings config.Settings, directory string) *Engine {
	return &Engine{
		settings:    settings,
		rules:       classify.RulesOf(settings),
		directory:   directory,
		sessions:    map[string]*session{},
		folders:     map[string]*folder{},
		errands:     map[errandKey]*errand{},
		pauses:      map[api.Model]pause{},
		nextRelease: map[api.Model]time.Time{},
		toasted:     map[toastKind]time.Time{},
	}
}

// Step takes one input. now must be wall-clock time, which goes on while a laptop sleeps.
func (e *Engine) Step(now time.Time, input Input) []Output {
	e.now, e.outputs = now, nil
	if e.onlyCountsTokens(input) {
		return nil
	}
	input.applyTo(e)
	e.goOnlineIfCaughtUp()
	for e.sharedChange {
		e.sharedChange = false
		// In a fixed order, so that the same inputs give the same outputs.
		for _, id := range slices.Sorted(maps.Keys(e.sessions)) {
			if s := e.sessions[id]; s.parent == nil {
				e.review(s)
			}
		}
	}
	e.forgetOldest()
	e.deadline = e.runErrands()
	for _, s := range e.sessions {
		e.deadline = earliest(e.deadline, s.wake)
	}
	return e.outputs
}

// Deadline returns when the engine next needs a Tick, or the zero time.
func (e *Engine) Deadline() time.Time { return e.deadline }

// onlyCountsTokens takes the frequent fact, more text from a model, without a
// review. It leaves the fact that ends a stall to the ordinary path.
func (e *Engine) onlyCountsTokens(input Input) bool {
	told, _ := input.(Told)
	wrote, ok := told.Body.(fact.Wrote)
	if !ok {
		return false
	}
	s := e.sessions[told.SessionID]
	if s == nil || s.working == nil || e.now.Sub(s.heard) >= e.stallWarningDelay() {
		return false
	}
	s.working.Tokens, s.heard = wrote.Tokens, e.now
	return true
}

// review brings a top-level session's phase into line with what is known, and takes the next step.
func (e *Engine) review(s *session) {
	s.wake = time.Time{}
	if !s.topLevel() {
		return
	}
	e.heedCancelMark(s, s.info.Cancel)
	e.dropOvertakenPlan(s)
	// While the link is not online events may be missing. Every session is reviewed when it is again.
	for before := phase(-1); e.online() && s.phase != before; {
		before = s.phase
		e.advance(s)
	}
	if e.online() {
		e.wakeForStalls(s)
		e.watchSubagents(s)
	}
	e.recordChange(s)
}

// advance takes the next step of the session's phase, if it is time.
func (e *Engine) advance(s *session) {
	switch s.phase {
	case running:
		if s.end != nil {
			e.decide(s)
		} else {
			e.watch(s)
		}
	case inspecting, checking, confirming:
		e.checkWhenDue(s)
	case interrupting:
		e.awaitInterrupt(s)
	case countingDown:
		e.countDown(s)
	case delegating:
		e.awaitSubagents(s)
	case standingBy:
		e.standBy(s)
	case rereading:
		e.awaitReread(s)
	case ended:
		e.tidyUp(s)
	}
}

// reached reports whether at has come, and if not asks for a review then.
func (e *Engine) reached(s *session, at time.Time) bool {
	if e.now.Before(at) {
		s.wake = earliest(s.wake, at)
		return false
	}
	return true
}

func (e *Engine) forgetOldest() {
	if len(e.sessions) <= keptSessions {
		return
	}
	var oldest *session
	for _, s := range e.sessions {
		if s.root().settled() && !s.running() && s.touched.Before(e.now) && (oldest == nil || s.touched.Before(oldest.touched)) {
			oldest = s
		}
	}
	if oldest != nil {
		e.send(oldest, fact.Forget{})
		e.forget(oldest)
	}
}

// earliest returns the earlier of two times, of which the zero time is no time at all.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// grow multiplies base, up to ceiling, without overflow.
func grow(base time.Duration, factor float64, ceiling time.Duration) time.Duration {
	if grown := float64(base) * factor; grown < float64(ceiling) {
		return time.Duration(grown)
	}
	return ceiling
}

// doubled doubles base so many times, up to ceiling.
func doubled(base time.Duration, times int, ceiling time.Duration) time.Duration {
	return grow(base, float64(int64(1)<<min(times, 62)), ceiling)
}
