package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/moment"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/policy"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// This file continues subagents by themselves, and their parent afterwards. That is the only
// way to move a subagent that keeps a model of its own when its parent resumes it, as on OpenCode 1.

// subagentStartTimeout is how long a subagent's continuation has to start, before its parent is left to resume it.
const subagentStartTimeout = 15 * time.Second

// subagent is one whose call an interrupt of its parent ends.
type subagent struct {
	fact.Subagent
	// toDelegate means that it is yet to be continued by itself.
	toDelegate bool
	// after is the position at which we continued it.
	after string
}

// isDelegated reports whether the job waits for this subagent, which we have continued by itself.
func (s *session) isDelegated() bool {
	j := s.job()
	return j.phase == delegating && slices.ContainsFunc(j.plan.subagents, func(sub *subagent) bool { return sub.SessionID == s.ID && sub.after != "" })
}

// delegate acts on a check that allows the continuation. It continues the plan's subagents that
// would not follow their parent to another model, and reports whether the parent has to wait for any.
func (j *job) delegate() (waits bool) {
	p := j.plan
	for _, sub := range p.subagents {
		child := j.child(sub.SessionID)
		if child == nil {
			continue
		}
		waits = waits || sub.after != "" && child.Started
		if !sub.toDelegate || !child.EndedAs(fact.Stopped) {
			continue
		}
		// One that we have interrupted a second time has a plan of its own.
		reason := cmp.Or(child.plan, p)
		order := fact.Continue{
			After: child.End.Position, Model: sub.Model, Variant: child.policy.Variant(sub.Model),
			Line: takeOverLine(sub.Model, reason.Failure), Notice: reason.Notice(),
		}
		if reason.Purpose == policy.Unstall {
			order.Line = j.recoveryLine(reason)
		}
		if _, refusal := child.pass(p, order, true); refusal == nil {
			waits, sub.toDelegate, sub.after = true, false, order.After
			j.note(Decision{Message: "continuing a subagent on a fallback model", Model: sub.Model, Fallback: true})
		}
	}
	if waits {
		j.becomeDelegating()
	}
	return waits
}

// awaitSubagents goes back to the countdown once the delegated subagents have ended, so that their
// parent is continued. It does so too when we have interrupted one of them in order to continue it again.
func (j *job) awaitSubagents() {
	p, now := j.plan, j.e.now
	waiting, again := false, false
	for _, sub := range p.subagents {
		child := j.child(sub.SessionID)
		switch {
		case sub.after == "" || child == nil:
		case child.Started:
			waiting = true
		case child.End == nil || child.End.Position == sub.after || child.EndedAs(fact.NotStarted):
			j.wakeAt(j.subagentsStartBy)
			waiting = waiting || now.Before(j.subagentsStartBy)
		case child.phase == countingDown:
			sub.toDelegate, sub.after, sub.Model, again = true, "", child.plan.NextModel, true
		case child.phase != ended:
			waiting = true // it is judged next
		case !child.EndedAs(fact.Stopped, fact.Refused):
			sub.Continued = true
		case child.ending.State == status.Unfinished:
			j.becomeEnded(child.ending)
			return
		default:
			j.becomeEnded(policy.Cancelled("its subagent was stopped"))
			return
		}
	}
	if again || !waiting {
		p.Since, p.Due = now, now
		j.becomeCountingDown(p)
	}
}

// awaitDelegation is the countdown of a subagent that we have interrupted in order to continue it again.
// It ends with no continuation if the job no longer has a plan for the subagent.
func (s *session) awaitDelegation() {
	p := s.job().plan
	if p == nil || !slices.ContainsFunc(p.subagents, func(sub *subagent) bool { return sub.SessionID == s.ID }) {
		s.becomeEnded(s.plan.Otherwise)
	}
}

// againstDelegatedSilence plans to end the silence of a subagent that we continued, and to continue it once more.
func (s *session) againstDelegatedSilence() *plan {
	j := s.job()
	since, silent := s.SilentSince()
	due := j.policy.SilenceEndsAt(since)
	if !s.isDelegated() || !silent || due.IsZero() {
		return nil
	}
	p := newPlan(j.policy.ForSilence(policy.Unstall), recovery)
	p.NextModel, p.Due = s.Models.Model, moment.Later(due, s.e.now)
	return p
}

// stopDelegated ends the delegated subagents of a plan that is over, since nobody would read their results.
// Only the user's stop ends one in a tool. One that has passed a bound is stopped after a check, like any other.
func (s *session) stopDelegated(end policy.Ending) {
	if s.phase != delegating && s.phase != countingDown && s.phase != checking {
		return
	}
	_, passed := s.policy.Passed(s.job().bounds)
	for _, sub := range s.plan.subagents {
		child := s.child(sub.SessionID)
		if sub.after == "" || child == nil {
			continue
		}
		over := child.End != nil && child.End.Position != sub.after
		spared := end.Rule != policy.UserStopRule && (child.FamilyRunsTool() || passed && child.Started)
		if !over && !spared {
			child.stopAtOnce()
		}
	}
}
