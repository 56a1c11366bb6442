package engine

import (
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/policy"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/track"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

const (
	// shortCountdown is over before another wrapper could show it.
	shortCountdown = time.Second
	// firstReleaseDelay is how long the first of many turns that wait for one model
	// goes alone, which shows whether the limit is over.
	firstReleaseDelay = 2 * time.Second
	// releaseInterval is how far apart the rest of them follow.
	releaseInterval = 250 * time.Millisecond
)

// countDown keeps the plan's model and time current, and goes on to the check when it is due.
func (j *job) countDown() {
	p, now := j.plan, j.e.now
	if p.warrant == markedRecovery && j.Info.Countdown.MessageID != p.after {
		// The wrapper that marked it has called it off.
		end := policy.Cancelled("recovery cancelled")
		if atBound, passed := j.policy.Passed(j.bounds); passed {
			end = atBound.Because(atBound.Rule, "")
		}
		j.becomeEnded(end)
		return
	}
	// Settings can change meanwhile, and subagents in the background can pass a bound. The role counts only once it is due.
	if refusal := j.refusalAs(Leader, p, fact.Continue{}); refusal != nil {
		j.becomeEnded(*refusal)
		return
	}
	j.schedule()
	j.markCountdown()
	due := p.Due.Add(j.grace())
	j.wakeAt(due)
	if now.Before(due) {
		return
	}
	if refusal := j.refusal(p, fact.Continue{}); refusal != nil {
		if p.warrant == markedRecovery {
			*refusal = cutOff(p.Otherwise)
		}
		j.becomeEnded(*refusal)
		return
	}
	// The user's "!" command keeps the session busy. Its end brings the next review.
	if len(j.Shells.User) == 0 {
		j.release()
	}
}

// schedule brings the plan's model and time up to date.
func (j *job) schedule() {
	switch p := j.plan; {
	case p.warrant == markedRecovery:
		mark := j.Info.Countdown
		p.NextModel, p.Due, p.Attempt = mark.Model, mark.Due.Time(), mark.Attempt
		j.policy.Attempts = max(j.policy.Attempts, min(mark.Attempt, j.e.limits().MaxAttempts))
	case !p.fixed:
		j.readCatalog()
		j.policy.Schedule(p.Remedy)
	}
}

// release ends a countdown that is due. Turns that have waited for one model's limit go one after another.
func (j *job) release() {
	e, p := j.e, j.plan
	if waitedForLimit := p.IsLimit() && p.Due.Sub(p.Since) > shortCountdown; waitedForLimit && p.warrant != retryKey {
		slot := e.nextRelease[p.NextModel]
		goesAt := track.Later(slot, p.Due.Add(j.delayAmongWrappers()))
		j.wakeAt(goesAt)
		if e.now.Before(goesAt) {
			return
		}
		e.nextRelease[p.NextModel] = e.now.Add(releaseInterval)
		if isFirst := e.now.Sub(slot) > firstReleaseDelay; isFirst {
			e.nextRelease[p.NextModel] = e.now.Add(firstReleaseDelay)
		}
	}
	j.becomeChecking()
}

// delayAmongWrappers returns how long after its due time a turn goes, when other wrappers wait for the same
// reset. Each sees the others' marks, and so all come to the same order: that of the sessions' ids.
func (j *job) delayAmongWrappers() time.Duration {
	ahead := 0
	for _, other := range j.e.sessions {
		mark := other.Info.Countdown
		sameReset := mark.Model == j.plan.NextModel && mark.Due.Time().Sub(j.plan.Due).Abs() < firstReleaseDelay
		if sameReset && other.ID < j.ID && other.job().foreign() {
			ahead++
		}
	}
	if ahead == 0 {
		return 0
	}
	return firstReleaseDelay + time.Duration(ahead-1)*releaseInterval
}

// markCountdown records a countdown in its session. A wrapper that did not see
// the failure would otherwise show nothing, and let Esc Esc pass unheeded.
func (j *job) markCountdown() {
	p := j.plan
	mark := api.Countdown{MessageID: p.after, Due: api.Millis(p.Due.UnixMilli()), Attempt: p.Attempt, Model: p.NextModel}
	ours := j.role() == Leader && p.warrant == recovery
	othersCouldShowIt := j.e.part.Joinable && p.Due.Sub(j.e.now) > shortCountdown
	if ours && othersCouldShowIt && mark != p.marked {
		p.marked = mark
		j.startErrand(markCountdownErrand, fact.MarkCountdown{Countdown: mark})
	}
}

// unmarkCountdown takes back the mark of a plan that is over, unless the turn has moved past the mark anyway.
func (s *session) unmarkCountdown() {
	p := s.plan
	inherited := p.warrant == markedRecovery && s.job().role() == Leader
	if (p.marked != api.Countdown{} || inherited) && s.Position == p.after {
		s.startErrand(markCountdownErrand, fact.MarkCountdown{})
	}
}

// countdownMarked reports whether some wrapper has marked a countdown for the turn's end that has yet to run out.
func (j *job) countdownMarked() bool {
	mark := j.Info.Countdown
	return j.End != nil && mark.MessageID == j.End.Position && mark.Due.Time().After(j.e.now)
}

// followMark shows the countdown that another wrapper has marked for the turn.
func (j *job) followMark() {
	remedy, _ := j.remedy()
	if remedy == nil {
		return
	}
	p := newPlan(remedy, markedRecovery)
	j.becomeCountingDown(p)
	j.schedule()
	j.showRecovery(p, p.NextModel)
	j.note(Decision{Message: "recovery planned by another wrapper"})
}
