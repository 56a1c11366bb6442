package engine

import (
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/moment"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/policy"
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
	if p.Purpose == policy.ResumeSubagent {
		current := j.planToResumeSubagents()
		if current == nil {
			j.becomeRunning()
			return
		}
		if p.warrant != retryKey {
			p.Remedy, p.warrant, p.fixed = current.Remedy, current.warrant, true
		}
	} else if j.markWasWithdrawn() {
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
func (s *session) schedule() {
	switch p := s.plan; {
	case p.fixed:
	case p.warrant == markedRecovery:
		mark := s.Info.Countdown
		p.NextModel, p.Due, p.Attempt = mark.Model, mark.Due.Time(), mark.Attempt
		s.policy.Attempts = max(s.policy.Attempts, min(mark.Attempt, s.e.limits().MaxAttempts))
	default:
		s.readCatalog()
		s.policy.Schedule(p.Remedy)
	}
}

// release ends a countdown that is due. Turns that have waited for one model's limit go one after another.
func (j *job) release() {
	e, p := j.e, j.plan
	if waitedForLimit := p.IsLimit() && p.Due.Sub(p.Since) > shortCountdown; waitedForLimit && p.warrant != retryKey {
		slot := e.nextRelease[p.NextModel]
		goesAt := moment.Later(slot, p.Due.Add(j.delayAmongWrappers()))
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
