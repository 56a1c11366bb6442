package engine

import (
	"slices"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/policy"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/track"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// retryNow is F5. It ends a countdown, a retry wait or a stall, or continues a turn that did not finish with a fresh budget.
func (j *job) retryNow() {
	if !j.resumable() {
		return
	}
	j.owner.adopt()
	j.stop.lift()
	switch j.phase {
	case countingDown:
		j.plan.warrant, j.plan.fixed, j.plan.Due = retryKey, true, j.e.now
		j.note(Decision{Message: "retrying now", Reason: "F5"})
	case running:
		j.becomeInspecting(j.interventionByHand())
	case ended:
		j.renew()
		j.policy.Attempts = 1
		p := newPlan(j.policy.NewRemedy(policy.ByHand, policy.Trouble("retry-key", "retried with F5"), j.ending), retryKey)
		p.fixed = true
		j.becomeCountingDown(p)
		j.announce(p)
	}
}

// resumable reports whether F5 would act.
func (j *job) resumable() bool {
	switch j.phase {
	case countingDown:
		return j.plan.warrant != retryKey
	case running:
		return j.interventionByHand() != nil
	case ended:
		finished := j.ending.State == status.Done || j.ending.State == status.Ready
		return !finished && j.End != nil && j.End.Obstacle == "" && !j.Info.Undone
	}
	return false
}

// interventionByHand returns what F5 does to a running turn, or nil.
func (j *job) interventionByHand() (p *plan) {
	now, waiters := j.e.now, j.Waiters()
	since, silent := j.FamilySilentSince()
	switch {
	case slices.ContainsFunc(waiters, func(member *track.Session) bool { return !policy.InTimeFor(member.Wait, now) }):
		return nil
	case len(waiters) > 0:
		p = j.planToEndWaits(policy.ByHand)
	case silent && now.Sub(since) >= j.policy.AllowedSilence(j.policy.StallWarningDelay()):
		p = j.planToEndSilence(policy.ByHand)
	default:
		return nil
	}
	p.warrant = retryKey
	return p
}
