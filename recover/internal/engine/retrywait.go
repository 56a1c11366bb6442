package engine

import (
	"errors"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/moment"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/policy"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// This file moves a turn out of OpenCode's own retry waits, by an interrupt or by a switch of model.

// againstWaits plans to end long retry waits when another model is free. A message alone would only queue behind them.
func (j *job) againstWaits() *plan {
	due := j.policy.WaitsEndAt()
	if due.IsZero() {
		return nil
	}
	if j.readCatalog(); j.awaitsCatalog() {
		return nil
	}
	p := j.planToEndWaits(policy.Retry)
	p.Due = moment.Later(due, j.e.now)
	return p
}

// planToEndWaits returns a plan that interrupts the turn's waits, and moves each waiting session to a free model if there is one.
func (j *job) planToEndWaits(purpose policy.Purpose) *plan {
	waiters := j.Waiters()
	f := j.policy.Of(waiters[0]).WaitFailure
	p := newPlan(j.policy.NewRemedy(purpose, f, f.Ending()), recovery)
	p.waits = map[string]time.Time{}
	for _, member := range waiters {
		p.waits[member.ID] = member.Wait.Next
		model, free, ok := j.policy.ModelForWait(member)
		if !ok || free.After(j.e.now) {
			model = member.Wait.Model
		}
		follows := j.policy.Follows(member)
		if follows {
			p.NextModel = model
		}
		if member != j.Session {
			p.subagents = append(p.subagents, &subagent{
				Subagent:   fact.Subagent{SessionID: member.ID, Model: model, Variant: j.policy.Of(member).Variant(model)},
				toDelegate: !follows && !member.Wait.Switchable && model != member.Wait.Model,
			})
		}
	}
	return p
}

// isInterruptedBy reports whether an interrupt that ends the session's wait is planned for after now and no later than at.
func (s *session) isInterruptedBy(at time.Time) bool {
	if s.Wait == nil {
		return false
	}
	due := s.job().policy.WaitsEndAt()
	if s.isSubagent() {
		if p := s.againstSubagentWait(); p != nil {
			due = p.Due
		}
	}
	alreadyBegun := s.isSubagent() && s.job().plan != nil && !s.job().plan.waits[s.ID].IsZero()
	return alreadyBegun || due.After(s.e.now) && !due.After(at)
}

// switchWait moves the next try of a wait that allows it to a free model, which takes no interrupt.
func (s *session) switchWait() {
	j, wait, f := s.job(), s.Wait, s.policy.WaitFailure
	if wait == nil || !wait.Switchable || s.switchAsked || s.Models.Model != wait.Model {
		return
	}
	model, free, ok := j.policy.ModelForWait(s.Session)
	if !ok || !free.Before(wait.Next) || !j.policy.ShouldFallBack(f) || j.awaitsCatalog() {
		return
	}
	s.wakeAt(free)
	if s.e.now.Before(free) {
		return
	}
	p := newPlan(j.policy.NewRemedy(policy.Retry, f, policy.Ending{}), recovery)
	p.NextModel, p.Due = model, wait.Next
	if _, refusal := s.pass(p, fact.Switch{From: wait.Model, To: model, Variant: s.policy.Variant(model)}, false); refusal != nil {
		return
	}
	s.switchAsked = true
	j.policy.ChargeInTurn(p.Remedy)
	s.policy.WaitFailure = p.Failure
	j.announce(p)
}

// switched takes the answer to a Switch. One that failed is tried again at the next wait.
func (s *session) switched(err error) {
	switch j := s.job(); {
	case err == nil:
		j.recoveries++
		s.Waited = 0
	case !errors.Is(err, fact.ErrMovedOn):
		j.recordFailure(status.Failure{Cause: "the model could not be switched", Response: "OpenCode retries"})
	}
}
