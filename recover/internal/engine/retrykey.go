package engine

import (
	"slices"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/policy"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/track"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// pick is a model with its variant, as the user's selector shows them. The zero value is no pick.
type pick struct {
	model   api.Model
	variant string
}

// retryNow is F5. It ends a countdown, a retry wait or a stall, or continues a turn that did not finish with a fresh budget.
func (j *job) retryNow(picked pick) {
	if !j.resumable() {
		return
	}
	onlyTakesOn := j.unprotected() && j.phase != countingDown
	j.owner.adopt()
	if onlyTakesOn {
		j.note(Decision{Message: "taking the job on", Reason: "F5"})
		return
	}
	j.stop.lift()
	switch j.phase {
	case countingDown:
		j.plan.warrant, j.plan.fixed, j.plan.Due = retryKey, true, j.e.now
		j.usePicked(j.plan, picked)
		j.note(Decision{Message: "retrying now", Reason: "F5"})
	case running:
		p := j.interventionByHand()
		j.usePicked(p, picked)
		j.becomeInspecting(p)
	case ended:
		j.renew()
		j.goal.leftPaused = false
		j.backlog.takeUpFailed()
		j.policy.Attempts, j.bounds.WaivedRounds = 1, j.bounds.Round
		p := newPlan(j.policy.NewRemedy(policy.ByHand, policy.Trouble("retry-key", "retried with F5"), j.ending), retryKey)
		p.fixed = true
		j.usePicked(p, picked)
		j.becomeCountingDown(p)
		j.announce(p)
	}
}

// usePicked gives a plan the model that the user has picked. The selector follows
// the session's model, so that model with no variant is no pick. Nor is a fallback with
// any variant, which the selector may remember: a pick would make the fallback the user's own.
func (j *job) usePicked(p *plan, picked pick) {
	follows := picked.model == j.Models.Model && (picked.variant == "" || j.Models.Borrowed)
	if picked.model != (api.Model{}) && !follows {
		p.NextModel, p.picked = picked.model, &picked
	}
}

// resumable reports whether F5 would act.
func (j *job) resumable() bool {
	if j.unprotected() {
		return true
	}
	switch j.phase {
	case countingDown:
		return j.plan.warrant != retryKey
	case running:
		_, passed := j.policy.Passed(j.bounds)
		return !passed && j.interventionByHand() != nil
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
