package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// purpose is what a plan is for.
type purpose int

const (
	// retry continues a turn after a failure or a crash, on the same model or another.
	retry purpose = iota
	// byHand continues a turn because the user pressed F5.
	byHand
	// lengthen continues a reply that reached the limit on output.
	lengthen
	// nudge asks a model that ended with no proper answer to finish.
	nudge
	// compact summarises a session that has overflowed, and goes on.
	compact
	// unstall interrupts a silent model and continues.
	unstall
	// warnOfLoop tells the model of a running turn that it repeats itself.
	warnOfLoop
	// halt interrupts a turn and leaves it unfinished.
	halt
)

const (
	automatic = "This is an automatic notice, not a message from the user. "
	carryOn   = "Carry on with the task from where it broke off, without starting over and without remarking on the interruption."
	brokeOff  = automatic + "Your last response was interrupted (CAUSE). The user did not stop you. " + carryOn
)

// notices say what the model is told for each purpose. CAUSE stands for one of our own phrases, never a provider's.
var notices = map[purpose]string{
	retry:    brokeOff,
	unstall:  brokeOff,
	compact:  brokeOff,
	byHand:   automatic + "Your last response was interrupted or did not finish, and the user has asked you to go on. " + carryOn,
	lengthen: automatic + "Your last response reached the limit on output. Go on from exactly where it ended, in smaller pieces, and repeat nothing.",
	nudge: automatic + "Your turn ended without a proper answer (CAUSE). If work remains, go on with it, and make tool calls as real calls. " +
		"If you have finished, say so and give your answer.",
	warnOfLoop: automatic + "You are going round in circles (CAUSE). Do not repeat those steps. " +
		"Try another way, or stop and tell the user what is in the way.",
}

// timing says where a plan's model and time come from.
type timing int

const (
	// byPolicy follows the settings and the models' pauses, which may change during the countdown.
	byPolicy timing = iota
	// asMarked follows the countdown that another wrapper marked in the session.
	asMarked
	// atOnce keeps the model, and is due now.
	atOnce
	// onRequest is atOnce because of F5, so it holds in any role and after any wait.
	onRequest
)

// plan is one pending action for a turn.
type plan struct {
	purpose purpose
	// failure is the reason for it. A purpose other than retry uses only its Rule and Cause.
	failure
	// otherwise is how the turn stands if the plan is not carried out.
	otherwise ending
	// after is the position that is continued.
	after string

	timing  timing
	attempt int
	model   api.Model
	// since is when the plan was made, and backoffEnd the earliest time for the same model.
	since, backoffEnd, due time.Time
	// marked is the countdown that we have stored in the session.
	marked api.Countdown

	// target is the subagent that the plan acts on, if that is not the turn's own session.
	target *session
	// waits are the ends of the retry waits that an interrupt is to cut short, by session.
	waits     map[string]time.Time
	subagents []*subagent

	// sends counts our requests for the continuation, and stored says that it has been seen in the session.
	sends  int
	stored bool
	// fallsBack means that it was sent as a move along the chain.
	fallsBack bool
	// eventsMissed means that the stream broke after it was sent, so a stop may have gone unseen.
	eventsMissed bool
}

// subagent is one whose call an interrupt ends.
type subagent struct {
	fact.Subagent
	// delegate means that it has to be continued by itself, since it would not follow its parent to another model.
	delegate bool
	// after is the position at which we continued it.
	after string
	// again is the reason for which we have since interrupted it, to continue it once more.
	again *plan
}

// delegated reports whether we have continued that subagent by itself.
func (p *plan) delegated(member *session) bool {
	return slices.ContainsFunc(p.subagents, func(sub *subagent) bool { return sub.SessionID == member.id && sub.after != "" })
}

// subject returns the session that the turn's plan acts on.
func (s *session) subject() *session { return cmp.Or(s.plan.target, s) }

func (e *Engine) newPlan(s *session, purpose purpose, f failure, otherwise ending) *plan {
	return &plan{purpose: purpose, failure: f, otherwise: otherwise, attempt: 1, model: e.retryModel(s), since: e.now, backoffEnd: e.now, due: e.now}
}

// maxAttempts returns the bound that a plan's attempt counts towards, or 0 if it is past that, as a wait for a fallback may be.
func (e *Engine) maxAttempts(p *plan) int {
	bound := e.settings.Recover.MaxAttempts
	switch p.purpose {
	case lengthen, nudge, unstall:
		bound = maxSecondChances
	case compact:
		bound = 1
	}
	if p.attempt > bound {
		return 0
	}
	return bound
}

func (e *Engine) attemptLabel(p *plan) string {
	if bound := e.maxAttempts(p); bound > 0 {
		return fmt.Sprintf("%d/%d", p.attempt, bound)
	}
	return fmt.Sprintf("attempt %d", p.attempt)
}

// announce counts a new plan as a recovery, and logs, records and shows it.
func (e *Engine) announce(s *session, p *plan) {
	s.spent++
	wait := max(p.due.Sub(e.now), 0)
	decision := Decision{Message: "recovery planned", SessionID: s.id, Rule: p.Rule, Reason: p.Cause, Attempt: p.attempt, Wait: wait, Model: p.model}
	response := "continued"
	if e.movesAlongChain(s, p) {
		decision.Message, decision.Fallback = "Failure detected, switching to fallback", true
	}
	if p.purpose == compact {
		response = "compacted and continued"
	}
	if p.model != p.failure.model && p.failure.model != (api.Model{}) {
		response = "moved to " + p.model.String()
	}
	model := p.model
	for _, sub := range p.subagents {
		if sub.Model != p.model {
			response = "moved a subagent to " + sub.Model.String()
		}
		if p.model == s.models.Model && sub.Model != s.child(sub.SessionID).models.Model {
			model = sub.Model
		}
	}
	e.emit(decision)
	s.latest = status.Recovery{Activity: e.recovering(p, p.due), Model: model, Switch: model != s.models.Model}
	s.latest.Since = e.now
	e.recordFailure(s, status.Failure{Model: p.failure.model, Cause: p.Cause, Response: response + inWords(wait)})
	e.toast(s, recoveryToast, "🔄 Auto-recovering · "+e.attemptLabel(p))
}

// inWords says when something is due, as " in 4s", or "" if that is now.
func inWords(wait time.Duration) string {
	if wait = wait.Round(time.Second); wait <= 0 {
		return ""
	}
	return " in " + span(wait)
}
