package engine

import (
	"maps"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// This file acts on one subagent by itself. That is for the times at which its
// whole turn cannot be interrupted: the turn has failed or waits for us, or
// another session's tool is running. It goes on beside the turn's phase.

// subagentAction is what is being done about one subagent.
type subagentAction struct {
	// plan is set from the check on. ticket is that of the check or the interrupt on its way.
	plan   *plan
	ticket int
	// interrupting means that the check has been made.
	interrupting bool
	// holdUntil is as for a turn.
	holdUntil time.Time
	// oursUntil is set once OpenCode has confirmed our interrupt. A stop before then is its doing.
	oursUntil time.Time
}

// watchSubagents checks each subagent about which something is to be done.
func (e *Engine) watchSubagents(s *session) {
	for member := range s.family() {
		if member == s || member.action.ticket != 0 {
			continue
		}
		if p := e.againstSubagent(s, member); p != nil && e.reached(s, member.action.holdUntil) {
			member.action = subagentAction{plan: p, ticket: e.send(member, member.checkOfRunning())}
		}
	}
}

// againstSubagent returns what is to be done about a subagent by itself, or nil.
func (e *Engine) againstSubagent(s, member *session) *plan {
	watched := s.phase == running || s.phase == inspecting || s.phase == interrupting || s.watchedAfterEnd()
	if !e.settings.Recover.Enabled || e.role(s) != Leader || !member.started ||
		member.anyInFamily((*session).runsTool) || watched && !s.anyInFamily((*session).runsTool) {
		return nil
	}
	end, past := e.pastBound(s)
	loop := e.loopToStop(member)
	switch {
	case past:
		return e.newHalt(s, end)
	case member.loop.ignoresWarning() && loop != "":
		return e.newHalt(s, loopEnding(loop))
	case watched || s.stoppedByUser:
		return nil
	case !member.loop.told && loop != "":
		return e.warningOfLoop(s, member, loop)
	case s.phase == delegating && s.plan.delegated(member) && s.spent < e.settings.Recover.MaxPerPrompt:
		return e.againstDelegated(s, member)
	}
	return nil
}

// againstDelegated plans to end the long wait or the silence of a subagent that we continued, and to continue it once more.
func (e *Engine) againstDelegated(s, member *session) (p *plan) {
	if member.wait != nil {
		model, free, ok := e.modelForWait(s, member)
		if !ok || !e.isLong(member.wait) || !e.shouldFallBack(s, member.wait.failure) ||
			!latest(free, e.now).Before(member.wait.Next.Add(-interruptMargin)) || !e.reached(s, free) {
			return nil
		}
		p = e.newPlan(s, retry, member.wait.failure, ending{})
		p.model, p.waits = model, map[string]time.Time{member.id: member.wait.Next}
		return p
	}
	if since, silent := member.silentSince(); !silent || !e.stallIsDue(s, since) {
		return nil
	}
	p = e.newPlan(s, unstall, ownFailure("stall", silentModel), ending{state: status.Unfinished, cause: silentModel})
	p.model = member.models.Model
	return p
}

func (e *Engine) subagentAnswered(s, member *session, in Answered) {
	switch in.Command.Do.(type) {
	case fact.Check:
		e.subagentChecked(s, member, in.Answer)
	case fact.Interrupt:
		e.subagentInterrupted(s, member, in.Answer)
	}
}

// subagentChecked acts on the fresh read of a subagent, if that and the facts since still call for the same.
func (e *Engine) subagentChecked(s, member *session, answer fact.Answer) {
	before, p := member.action.plan, e.againstSubagent(s, member)
	member.action = subagentAction{}
	switch {
	case p == nil || p.purpose != before.purpose || !maps.EqualFunc(p.waits, before.waits, time.Time.Equal):
	case answer.Err != nil || !readingAllows(p, answer.Reading):
		member.action.holdUntil = e.now.Add(holdDelay)
	case p.purpose == warnOfLoop:
		e.tellOfLoop(s, p)
	default:
		e.countInterrupt(s, p)
		e.note(s, Decision{Message: "interrupting a subagent", Rule: p.Rule, Reason: p.Cause})
		member.action = subagentAction{plan: p, ticket: e.send(member, fact.Interrupt{}), interrupting: true}
	}
}

// subagentInterrupted takes the answer to our interrupt of a subagent.
func (e *Engine) subagentInterrupted(s, member *session, answer fact.Answer) {
	action := &member.action
	action.ticket, action.holdUntil = 0, e.now.Add(holdDelay)
	if answer.Err != nil || !answer.Ours {
		e.noteDoubt(member, action.plan, answer)
		return
	}
	action.oursUntil = e.now.Add(interruptTimeout)
	// A prompt or F5 since has cleared the warning, and begun a turn that this loop is no part of.
	if action.plan.Rule == loopRule && member.loop.told {
		s.stoppedLoop = action.plan.Cause
	}
	if end, past := e.pastBound(s); past && s.phase == ended && s.ending.state == status.Done {
		end.decision = turnStopped
		e.becomeEnded(s, end)
	}
}

// stoppedByUs reports whether the subagent has ended, and by an interrupt that was aimed at it alone.
func (s *session) stoppedByUs() bool {
	return s.end != nil && s.end.Outcome == fact.Stopped && s.end.At.Before(s.action.oursUntil)
}
