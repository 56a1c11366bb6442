package engine

import (
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/classify"
)

// escapeWindow is how long Esc Esc counts against a failure that comes after
// it. OpenCode ignores the keys once the session is idle, up to 0.8 s before the
// failed message is complete. Any longer, and Esc Esc out of a dialog would count.
const escapeWindow = 2 * time.Second

func (e *Engine) justEscaped(t *turn) bool { return e.now.Sub(t.escapedAt) < escapeWindow }

// userCancelled is Esc Esc in our own pane.
func (e *Engine) userCancelled(t *turn) {
	// Another wrapper's abort looks like a stop, so one just ended may be about to go on.
	justEnded := !t.Status.Running() && e.now.Sub(t.Ended) < escapeWindow && !finished(t.Current())
	if t.plan != nil || justEnded || e.parkedUnder(t) != nil {
		t.cancelSeen = api.Cancel{MessageID: t.anchor(), At: api.Millis(e.now.UnixMilli())}
		e.act(Announce{Ref: Ref{Directory: t.Directory, SessionID: t.ID}, Cancel: t.cancelSeen})
	}
	e.cancel(t)
}

// heedAnnouncedCancel obeys Esc Esc in another wrapper, once.
func (e *Engine) heedAnnouncedCancel(t *turn, cancel api.Cancel) {
	if cancel.At > t.cancelSeen.At && cancel.MessageID == t.anchor() {
		t.cancelSeen = cancel
		e.cancel(t)
	}
}

func (e *Engine) cancel(t *turn) {
	t.escapedAt = e.now
	switch p := t.plan; {
	case p != nil && p.interrupts && p.stage == waiting:
		t.plan = nil // the turn is OpenCode's still, and it has the keys too
	case p != nil || t.crashed:
		e.stop(t, "recovery cancelled")
	}
}

// retryNow is F5: it ends a countdown, or gives a turn that failed for good a fresh budget.
func (e *Engine) retryNow(t *turn) {
	if p := t.plan; p != nil {
		if p.stage == waiting && !p.interrupts {
			p.due, p.manual = e.now, true
			e.note(t, Decision{Message: "retrying now", Reason: "F5"})
		}
		return
	}
	now := e.activity(t)
	if !now.CanRetry() || t.Prompt == nil {
		return
	}
	t.budget, t.decided, t.escapedAt = budget{streak: streak{faults: 1}, spent: 1}, t.anchor(), time.Time{}
	p := e.newPlan(t, failure{verdict: classify.Verdict{Action: classify.Continue, Rule: "retry-key", Cause: "retried with F5"}})
	p.attempt, p.manual, p.idles, p.model = 1, true, max(t.Idles, 1), e.retryModel(t)
	e.announce(t, Decision{Message: "recovery planned"})
}
