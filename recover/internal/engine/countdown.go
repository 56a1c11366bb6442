package engine

import (
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/classify"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

const (
	// shortCountdown is over before another wrapper could show it.
	shortCountdown = time.Second
	// When many turns wait for one model, the first goes alone for firstReleaseDelay,
	// which shows whether the limit is over. The rest follow releaseInterval apart.
	firstReleaseDelay = 2 * time.Second
	releaseInterval   = 250 * time.Millisecond
)

// countDown keeps the plan's model and time current, and goes on to the check when it is due.
func (e *Engine) countDown(s *session) {
	p := s.plan
	// Subagents in the background can pass a bound while their parent waits. A countdown
	// of another wrapper's lasts as long as its mark, since that wrapper may have granted more.
	marked := p.timing == asMarked && s.info.Countdown.MessageID == p.after
	if end, past := e.pastBound(s); past && !marked {
		e.becomeEnded(s, end.because(end.rule, ""))
		return
	}
	if p.timing == asMarked && !marked {
		e.becomeEnded(s, cancelled("recovery cancelled"))
		return
	}
	if !e.settings.Recover.Enabled && p.timing != onRequest {
		e.becomeEnded(s, p.otherwise.because("recovery-off", "recovery is off"))
		return
	}
	e.schedule(s)
	e.markCountdown(s)
	switch {
	case !e.reached(s, p.due.Add(e.graceFor(s))):
	case e.role(s) == Bystander:
		e.becomeEnded(s, p.otherwise.because(notClaimedRule, "not prompted from here"))
	case len(s.shells.User) > 0:
		// The user's "!" command keeps the session busy. Its end brings the next review.
	case e.release(s):
		e.becomeChecking(s)
	}
}

// schedule sets the plan's model and time. Pauses are shared and settings can
// change, so the best choice may be another by the end of a countdown.
func (e *Engine) schedule(s *session) {
	p := s.plan
	switch p.timing {
	case asMarked:
		mark := s.info.Countdown
		p.model, p.due, p.attempt = mark.Model, mark.Due.Time(), mark.Attempt
		s.attempts = max(s.attempts, min(mark.Attempt, e.settings.Recover.MaxAttempts))
	case byPolicy:
		e.readCatalog(s.info.Directory)
		if model, free, ok := e.nextModel(s, p.failure); ok && p.purpose == retry {
			// A time that has passed stays, since other roles count their grace from it.
			if free.After(e.now) || p.due.After(e.now) {
				p.due = free
			}
			p.model = model
			return
		}
		p.model, p.due = e.retryModel(s), p.backoffEnd
		// Another session may have learnt since that the limit lasts longer.
		if pause := e.pauses[p.model]; p.Action == classify.Limit && pause.stated && pause.since.After(p.since) &&
			pause.until.Sub(p.since) <= e.settings.Recover.MaxWait {
			p.due = latest(p.due, pause.until)
		}
	}
}

// release reports whether it is this turn's time to go, among those that have waited for one model's limit.
func (e *Engine) release(s *session) bool {
	p := s.plan
	if p.Action != classify.Limit || p.timing == onRequest || p.due.Sub(p.since) <= shortCountdown {
		return true
	}
	next := e.nextRelease[p.model]
	if !e.reached(s, next) || !e.reached(s, p.due.Add(e.delayAmongWrappers(s))) {
		return false
	}
	e.nextRelease[p.model] = e.now.Add(releaseInterval)
	if e.now.Sub(next) > firstReleaseDelay {
		e.nextRelease[p.model] = e.now.Add(firstReleaseDelay)
	}
	return true
}

// delayAmongWrappers returns how long after its due time a turn goes, when other wrappers wait for the same
// reset. Each sees the others' marks, and so all come to the same order: that of the sessions' ids.
func (e *Engine) delayAmongWrappers(s *session) time.Duration {
	ahead := 0
	for _, other := range e.sessions {
		mark := other.info.Countdown
		if e.role(other) == Bystander && other.id < s.id && mark.Model == s.plan.model && mark.Due.Time().Sub(s.plan.due).Abs() < firstReleaseDelay {
			ahead++
		}
	}
	if ahead == 0 {
		return 0
	}
	return firstReleaseDelay + time.Duration(ahead-1)*releaseInterval
}

// takeUpMark gives a plan the time and count of the countdown that an earlier wrapper
// marked. The failure's own stated wait would be counted from now, and so end too late.
func (e *Engine) takeUpMark(s *session, p *plan) {
	mark := s.info.Countdown
	p.marked, p.attempt, p.backoffEnd, p.due = mark, mark.Attempt, mark.Due.Time(), mark.Due.Time()
	if p.Action == classify.Limit {
		s.tried = append(s.tried, mark.Model)
		e.pauses[mark.Model] = pause{since: e.now, until: p.due, stated: true}
	}
}

// markCountdown records a countdown in its session. A wrapper that did not see
// the failure would otherwise show nothing, and let Esc Esc pass unheeded.
func (e *Engine) markCountdown(s *session) {
	p := s.plan
	mark := api.Countdown{MessageID: p.after, Due: api.Millis(p.due.UnixMilli()), Attempt: p.attempt, Model: p.model}
	if e.part.Joinable && e.role(s) == Leader && p.timing == byPolicy && mark != p.marked && p.due.Sub(e.now) > shortCountdown {
		p.marked = mark
		e.startSessionErrand(s, markCountdownJob, fact.MarkCountdown{Countdown: mark})
	}
}

// countdownMarked reports whether some wrapper has marked a countdown for the turn's end that has yet to run out.
func (e *Engine) countdownMarked(s *session) bool {
	mark := s.info.Countdown
	return s.end != nil && mark.MessageID == s.end.Position && mark.Due.Time().After(e.now)
}
