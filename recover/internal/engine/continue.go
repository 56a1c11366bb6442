package engine

import (
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/policy"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

const (
	// confirmDelay is how long a continuation has to start. It doubles each time that it is sent.
	confirmDelay = 3 * time.Second
	// maxSends bounds the requests for one continuation.
	maxSends = 4
)

// compacts reports whether the plan goes on by way of a compaction. One that failed is resumed badly by a plain message.
func (j *job) compacts() bool {
	return j.plan.Purpose == policy.Compact || j.judged.InCompaction || j.policy.MendsHistory(j.plan.Remedy)
}

// sendContinuation acts on a check that allows the continuation. stored says that it has arrived before, and is only to be started.
func (j *job) sendContinuation(stored bool) {
	p := j.plan
	p.fallsBack = j.policy.MovesAlongChain(p.Remedy)
	if p.sends == 0 && !j.compacts() {
		p.resumes = j.dueSubagents(p)
	}
	ticket, refusal := j.pass(p, j.continuation(stored), true)
	if refusal != nil {
		j.becomeEnded(*refusal)
		return
	}
	if j.phase == checking {
		j.becomeConfirming()
	}
	p.sends++
	// The answer to a compaction is not waited for, since it comes only when all the work is done.
	if !j.compacts() {
		j.ticket = ticket
	}
	switch {
	case stored:
		j.note(Decision{Message: "starting a continuation that was stored and not run"})
	case p.fallsBack:
		j.note(Decision{Message: "Sending new prompt on fallback model", Model: p.NextModel, Fallback: true})
	default:
		j.note(Decision{Message: "sending continuation", Model: p.NextModel})
	}
}

// continuation returns the command that carries the plan out.
func (j *job) continuation(stored bool) fact.Order {
	p := j.plan
	variant := j.policy.Variant(p.NextModel)
	if p.picked != nil {
		variant = p.picked.variant
	}
	if j.compacts() {
		return fact.Compact{After: p.after, Model: p.NextModel, Variant: variant, Line: j.line(p), Notice: p.Notice()}
	}
	order := fact.Continue{
		After: p.after, Model: p.NextModel, Variant: variant, Chosen: p.picked != nil, GoalID: j.goalToResume(),
		Line: j.line(p), Notice: p.Notice(), Stored: stored,
	}
	if next, goesBack := j.afterGoingBack(); goesBack {
		order.Notice = policy.GoBackNotice(next.cutOff[:next.returnedTo])
	}
	if p.fallsBack {
		order.Message = j.policy.Settings.Fallback.RetryMessage
	}
	for _, sub := range p.subagents {
		order.Subagents = append(order.Subagents, sub.Subagent)
	}
	stillWaiting := slices.DeleteFunc(slices.Clone(p.resumes), func(child *session) bool { return child.phase != countingDown })
	order.Subagents = append(order.Subagents, j.describeSubagents(stillWaiting)...)
	return order
}

// sendAgain deals with a continuation that has not started. stored says that it has at least arrived.
func (j *job) sendAgain(stored bool) {
	p := j.plan
	notStarted := p.Otherwise.Because(policy.NotStartedRule, "the continuation did not start")
	switch {
	case j.compacts():
		// A compaction has no fixed id, so a second request could run it twice.
		j.checkAgainOr(notStarted)
	case p.sends >= maxSends, stored && p.eventsMissed:
		j.becomeEnded(notStarted)
	default:
		j.checks.nextAt = j.e.now.Add(confirmDelay << p.sends)
		j.sendContinuation(stored)
	}
}

// continuationStored notes a continuation in the session, be it ours or another wrapper's.
func (j *job) continuationStored() {
	switch j.phase {
	case countingDown, checking:
		j.owner.yield(j.e.now)
		if j.role() == Bystander {
			j.becomeRunning()
			return
		}
		j.becomeConfirming()
		j.plan.stored = true
	case confirming:
		j.plan.stored = true
	}
}

// resumed ends a plan whose continuation has started.
func (j *job) resumed() {
	p := j.plan
	if !p.stored {
		j.recoveries++
	}
	if p.sends == 0 {
		p.resumes = j.dueSubagents(p) // another wrapper's continuation has named them
	}
	j.handedBack(p.resumes)
	j.backlog, _ = j.afterGoingBack()
	if p.fallsBack {
		j.note(Decision{Message: "Fallback prompt sent successfully", Model: p.NextModel, Fallback: true})
	}
	j.note(Decision{Message: "turn resumed", Model: j.Models.Model})
	j.becomeRunning()
}
