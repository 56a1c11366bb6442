package engine

import (
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// shortCountdown is over before a wrapper that is started during it has connected.
const shortCountdown = 5 * time.Second

// publish records a countdown in its session. A wrapper that joins during it saw
// no failure, and would otherwise show nothing and let Esc Esc pass unheeded.
func (e *Engine) publish(t *turn) {
	p := t.plan
	countdown := api.Countdown{MessageID: p.anchor, Due: api.Millis(p.due.UnixMilli()), Attempt: p.attempt, Model: p.model}
	if e.shared && e.role == Leader && !p.adopted && countdown != p.published && p.due.Sub(e.now) > shortCountdown {
		p.published = countdown
		e.act(Publish{Ref{Directory: t.Directory, SessionID: t.ID}, countdown})
	}
}

// withdraw takes back the countdown of a plan that ends with no newer message to show for it.
func (e *Engine) withdraw(t *turn) {
	if p := t.plan; p != nil && e.role == Leader && (p.published.MessageID != "" || p.adopted) {
		e.act(Publish{Ref: Ref{Directory: t.Directory, SessionID: t.ID}})
	}
}

// countsDownElsewhere is never so for a leader, which leaves failures from before its launch alone.
func (e *Engine) countsDownElsewhere(t *turn) bool {
	shared := t.Info.Metadata
	return e.role != Leader && e.settings.Recover.Enabled && t.Prompt != nil &&
		shared.Countdown.MessageID == t.anchor() && shared.Countdown.Due.Time().After(e.now) && shared.Cancel.MessageID != t.anchor()
}

func (e *Engine) adopt(t *turn, f failure) {
	countdown := t.Info.Metadata.Countdown
	t.decided, t.faults = t.anchor(), countdown.Attempt
	p := e.newPlan(t, f)
	p.adopted, p.attempt, p.model, p.due = true, countdown.Attempt, countdown.Model, countdown.Due.Time()
	e.announce(t, Decision{Message: "recovery planned by another wrapper"})
}
