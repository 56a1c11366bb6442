package engine

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/moment"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/policy"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// The delay before a failed errand or check is repeated doubles between these.
const (
	firstRepeatDelay   = time.Second
	longestRepeatDelay = 30 * time.Second
)

// errandKind says what an errand is for.
type errandKind int

const (
	joinErrand errandKind = iota
	catchUpErrand
	loadErrand
	catalogErrand
	lockErrand
	giveBackErrand
	markCancelErrand
	markCountdownErrand
)

// errandKey names an errand. A new one replaces an older one of the same name.
type errandKey struct {
	kind                 errandKind
	directory, sessionID string
}

// errand is a command that is repeated until it succeeds, for as long as a turn may wait.
type errand struct {
	command    fact.Command
	since, due time.Time
	failures   int
	// ticket is that of the request on its way, or 0.
	ticket int
}

func (e *Engine) startErrand(key errandKey, command fact.Command) {
	e.errands[key] = &errand{command: command, since: e.now, due: e.now}
}

func (s *session) startErrand(kind errandKind, order fact.Order) {
	s.e.startErrand(errandKey{kind: kind, sessionID: s.ID}, s.command(order))
}

func (s *session) hasErrand(kind errandKind) bool {
	return s.e.errands[errandKey{kind: kind, sessionID: s.ID}] != nil
}

// runErrands gives the commands that are due, and returns when the next will be.
func (e *Engine) runErrands() (next time.Time) {
	if !e.link.open || len(e.errands) == 0 {
		return next
	}
	keys := slices.SortedFunc(maps.Keys(e.errands), func(a, b errandKey) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.directory, b.directory), cmp.Compare(a.sessionID, b.sessionID))
	})
	for _, key := range keys {
		switch errand := e.errands[key]; {
		case errand.ticket != 0:
		case errand.due.After(e.now):
			next = moment.Earliest(next, errand.due)
		default:
			errand.ticket = e.request(errand.command)
		}
	}
	return next
}

// errandAnswered takes an answer, and reports whether it was an errand's.
func (e *Engine) errandAnswered(in Answered) bool {
	for key, errand := range e.errands {
		if errand.ticket != in.Ticket {
			continue
		}
		e.reviewAll = true
		pointless := errors.Is(in.Err, fact.ErrGone) || errors.Is(in.Err, fact.ErrMovedOn)
		if in.Err != nil && !pointless && e.now.Sub(errand.since) < e.limits().MaxWait {
			errand.ticket, errand.due = 0, e.now.Add(repeatDelay(errand.failures))
			errand.failures++
			return true
		}
		delete(e.errands, key)
		switch s := e.sessions[key.sessionID]; {
		case s != nil && errors.Is(in.Err, fact.ErrGone) && !s.Described && s.job().owner.takingOver == nil:
			// A TUI shows a new session before the server has stored it. Its claims must outlast that.
		case s != nil && errors.Is(in.Err, fact.ErrGone):
			s.deleted()
		case in.Err != nil:
		case s != nil && key.kind == lockErrand:
			s.job().holderKnown(in.Holder)
		case key.kind == joinErrand:
			e.joined(in.Directory)
		case key.kind == catalogErrand:
			e.catalogRead(key.directory, in.Catalog)
		}
		return true
	}
	return false
}

func repeatDelay(failures int) time.Duration {
	return policy.Doubled(firstRepeatDelay, failures, longestRepeatDelay)
}
