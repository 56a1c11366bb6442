package engine

import (
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// escapeWindow is how long Esc Esc counts against a failure that comes after it.
// OpenCode ignores the keys once the session is idle, which can be a second before
// the turn's end is known. Any longer, and Esc Esc out of a dialog would count.
const escapeWindow = 2 * time.Second

func (e *Engine) justEscaped(s *session) bool { return e.now.Sub(s.escapedAt) < escapeWindow }

// userCancelled is Esc Esc in our own pane. Other wrappers are told whenever one of them may be about to act.
func (e *Engine) userCancelled(s *session) {
	justEnded := s.phase == ended && s.ending.state != status.Done && e.now.Sub(s.endedAt) < escapeWindow
	if s.position != "" && (s.plan != nil || justEnded || s.phase == running && e.part.Joinable || s.phase == rereading) {
		s.cancelSeen = api.Cancel{MessageID: s.position, At: api.Millis(e.now.UnixMilli())}
		if s.phase == confirming {
			s.cancelSeen.MessageID = s.plan.after
		}
		e.startSessionErrand(s, markCancelJob, fact.MarkCancel{Cancel: s.cancelSeen})
	}
	s.escapedAt = e.now
	e.cancelPlan(s)
}

// userStopped is a stop that OpenCode is not given by any client of its own.
func (e *Engine) userStopped(s *session) {
	e.userCancelled(s)
	s.stoppedByUser = true
	for member := range s.family() {
		if member.running() && (member == s || member.inBackground()) {
			e.send(member, fact.Interrupt{})
		}
	}
}

// heedCancelMark obeys Esc Esc in another wrapper, once. The turn may have moved by one position since.
func (e *Engine) heedCancelMark(s *session, mark api.Cancel) {
	applies := mark.MessageID == s.position || mark.MessageID == s.earlierPosition && e.now.Sub(mark.At.Time()) < escapeWindow ||
		s.phase == confirming && mark.MessageID == s.plan.after
	if mark.At <= s.cancelSeen.At || !applies {
		return
	}
	s.cancelSeen = mark
	// One from before this wrapper took the turn over is judged with the turn's end.
	if s.phase != rereading {
		s.escapedAt = e.now
		e.cancelPlan(s)
	}
}

func (e *Engine) cancelPlan(s *session) { e.cancelPlanBecause(s, "recovery cancelled") }

func (e *Engine) cancelPlanBecause(s *session, cause string) {
	switch s.phase {
	case inspecting, interrupting, standingBy:
		// The turn is still OpenCode's, or ends as stopped.
		e.abandonPlan(s, "stopped by the user")
	case countingDown, checking, delegating, confirming:
		e.becomeEnded(s, cancelled(cause))
	case rereading:
		s.stoppedByUser = true
	}
}

// retryNow is F5. It ends a countdown, a retry wait or a stall, or continues a turn that did not finish with a fresh budget.
func (e *Engine) retryNow(s *session) {
	if !e.resumable(s) {
		return
	}
	s.adopt()
	s.escapedAt, s.stoppedByUser = time.Time{}, false
	switch s.phase {
	case countingDown:
		s.plan.timing, s.plan.due = onRequest, e.now
		e.note(s, Decision{Message: "retrying now", Reason: "F5"})
	case running:
		e.becomeInspecting(s, e.interventionByHand(s))
	case ended:
		s.budget = budget{streak: streak{attempts: 1}}
		s.forgetLoops()
		p := e.newPlan(s, byHand, ownFailure("retry-key", "retried with F5"), s.ending)
		p.timing = onRequest
		e.becomeCountingDown(s, p)
		e.announce(s, p)
	}
}

// resumable reports whether F5 would act.
func (e *Engine) resumable(s *session) bool {
	switch s.phase {
	case countingDown:
		return s.plan.timing != onRequest
	case running:
		return e.interventionByHand(s) != nil
	case ended:
		finished := s.ending.state == status.Done || s.ending.state == status.Ready
		return !finished && s.end != nil && s.end.Obstacle == "" && !s.info.Undone
	}
	return false
}

// interventionByHand returns what F5 does to a running turn, or nil.
func (e *Engine) interventionByHand(s *session) (p *plan) {
	waiters := s.waiters()
	for _, member := range waiters {
		if member.wait.Next.Sub(e.now) <= interruptMargin {
			return nil
		}
	}
	if len(waiters) > 0 {
		p = e.endingWaits(s, byHand)
	} else if since, ok := s.allSilentSince(); ok && e.now.Sub(since) >= s.allowSilence(e.stallWarningDelay()) {
		p = e.endingStall(s, byHand)
	} else {
		return nil
	}
	p.timing = onRequest
	return p
}
