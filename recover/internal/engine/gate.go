package engine

import (
	"fmt"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/policy"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// This file is the gate. Five commands move a job: Continue, Compact, Tell, Interrupt and
// Switch. Each is given by pass, and by nothing else, and only if no rule refuses it.
//
// The other writes only undo something of ours or leave a mark for other wrappers, so they
// are right in any state: GiveBack, Withdraw, MarkCancel and MarkCountdown.

// warrant is the ground on which a plan is carried out. It decides which rules hold for the plan.
type warrant int

const (
	// recovery is our own decision to help a turn on. Every rule holds for it.
	recovery warrant = 1 << iota
	// markedRecovery is a countdown that another wrapper marked. That wrapper applied the bounds, and F5 there may have raised them.
	markedRecovery
	// retryKey is the user's F5, which works in any role and with recovery off.
	retryKey
	// bound stops a turn at a limit of the user's. It does so also when OpenCode goes on by itself after the user's stop.
	bound
	// lateCancel stops a continuation or a goal that the user's stop did not reach, also with recovery off.
	lateCancel
	// immediateStop is a stop that must not wait for a check: the user's own order, or the
	// end of a subagent that we continued and whose result nobody would now read. No rule holds for it.
	immediateStop
)

const (
	notClaimedRule = "not-claimed"
	// noCheckRule marks a refusal that only a fault of the engine's own can cause.
	noCheckRule = "no-check"
)

// request is a command that is put to the gate.
type request struct {
	*job
	plan  *plan
	order fact.Order
	// role is the one in which the command would be given.
	role Role
}

// rules are tried in order. Each returns how the turn stands if it refuses the request.
var rules = []struct {
	holdsFor warrant
	refuses  func(request) (policy.Ending, bool)
}{
	{recovery | markedRecovery | retryKey, userHasStopped},
	{recovery | markedRecovery | retryKey | bound | lateCancel, userHasUndone},
	{recovery | markedRecovery | bound | lateCancel, roleForbids},
	{recovery | markedRecovery | bound, recoveryIsOff},
	{recovery, recoveriesAreUsedUp},
	{recovery | retryKey, boundIsPassed},
	{recovery, goalIsInItsLastRound},
}

func userHasStopped(r request) (policy.Ending, bool) {
	return policy.Cancelled("recovery cancelled"), r.stop.forbids(r.e.now)
}

// userHasUndone refuses a write after /undo, which would delete the undone messages for good.
func userHasUndone(r request) (policy.Ending, bool) { return policy.Cancelled("undone"), r.Info.Undone }

// roleForbids keeps two wrappers from acting where that would do harm. They may all
// continue a turn: a continuation has one id, and OpenCode refuses to resume a goal that
// is no longer paused. A second interrupt would end that continuation.
func roleForbids(r request) (policy.Ending, bool) {
	// For another wrapper's job we carry out only what that wrapper has decided on.
	allowed := r.role != Bystander && (!r.foreign() || r.plan.warrant == markedRecovery)
	switch r.order.(type) {
	case fact.Interrupt, fact.Tell:
		allowed = r.role == Leader
	case fact.Switch:
		allowed = r.role.acts()
	}
	return r.plan.Otherwise.Because(notClaimedRule, "not prompted from here"), !allowed
}

func recoveryIsOff(r request) (policy.Ending, bool) {
	return r.plan.Otherwise.Because("recovery-off", "recovery is off"), !r.e.limits().Enabled
}

func recoveriesAreUsedUp(r request) (policy.Ending, bool) {
	used := r.bounds.Recoveries
	return r.plan.Otherwise.Because("max-per-prompt", fmt.Sprintf("gave up after %d recoveries of this prompt", used)),
		!r.plan.counted && used >= r.e.limits().MaxPerPrompt
}

func boundIsPassed(r request) (policy.Ending, bool) {
	end, passed := r.e.policy.Passed(r.bounds)
	// A turn that is Done without the remedy stays Done.
	if r.plan.Otherwise.State == status.Done {
		return r.plan.Otherwise, passed
	}
	return end.Because(end.Rule, ""), passed
}

// goalIsInItsLastRound refuses a resume, which would begin another round, and an interrupt, which would need one.
func goalIsInItsLastRound(r request) (policy.Ending, bool) {
	needsRound := false
	switch r.order.(type) {
	case fact.Continue:
		needsRound = r.mayResumeGoal()
	case fact.Interrupt:
		needsRound = r.GoalIs(fact.GoalActive) && r.plan.target == nil
	}
	end := r.plan.Otherwise.Because("max-rounds", r.bounds.RoundsUsed())
	end.AtLimit = true
	return end, needsRound && r.bounds.RoundsLeft() <= 0
}

// refusalAs returns how the turn stands if the gate would refuse a command for the plan in that role, or nil.
// Planning asks it too, so that nothing is counted down or checked that could not be carried out.
func (j *job) refusalAs(role Role, p *plan, order fact.Order) *policy.Ending {
	for _, rule := range rules {
		if rule.holdsFor&p.warrant == 0 {
			continue
		}
		if end, refuses := rule.refuses(request{j, p, order, role}); refuses {
			return &end
		}
	}
	return nil
}

func (j *job) refusal(p *plan, order fact.Order) *policy.Ending {
	return j.refusalAs(j.role(), p, order)
}

// pass gives a command that moves the session, or returns how the turn stands without it.
// checked says that the caller is acting on the answer to a check, which allows the command.
func (s *session) pass(p *plan, order fact.Order, checked bool) (ticket int, refusal *policy.Ending) {
	// A switch ends nothing and starts nothing, and the adapter reads the session before it makes one.
	_, isSwitch := order.(fact.Switch)
	if informed := s.e.online() && (checked || isSwitch); !informed && p.warrant != immediateStop {
		end := p.Otherwise.Because(noCheckRule, "the session could not be checked")
		return 0, &end
	}
	if refusal = s.job().refusal(p, order); refusal != nil {
		return 0, refusal
	}
	return s.send(order), nil
}

// stopAtOnce interrupts the session with no check. See immediateStop.
func (s *session) stopAtOnce() { s.pass(&plan{warrant: immediateStop}, fact.Interrupt{}, false) }
