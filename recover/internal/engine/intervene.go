package engine

import (
	"errors"
	"maps"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/policy"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// This file carries out a plan for a running turn, be it a subagent's: the phases inspecting and interrupting.

const (
	// leaveAloneDelay is how long a running turn is left alone after a check or an interrupt went wrong.
	leaveAloneDelay = 10 * time.Second
	// windUpTimeout is how long the end of a turn may take to show, after OpenCode has confirmed our interrupt.
	windUpTimeout = 10 * time.Second
	// doubtMargin is how long after its request has failed an interrupt may still take effect.
	doubtMargin = 2 * time.Second
)

// inspected acts on the fresh read of a running turn, if that and the facts since still call for the same plan.
func (s *session) inspected(answer fact.Answer) {
	var p *plan
	if s.plan.warrant == retryKey {
		p = s.job().interventionByHand()
	} else {
		p, _ = s.intervention()
	}
	switch {
	case p == nil || !p.sameAs(s.plan):
		s.becomeRunning()
	case answer.Err != nil || !p.allowedBy(answer.Reading):
		s.leaveAloneUntil = s.e.now.Add(leaveAloneDelay)
		s.becomeRunning()
	case p.Purpose == policy.WarnOfLoop:
		p.target.tellOfLoop(p)
		s.becomeRunning()
	case p.Purpose == policy.ResumeSubagent:
		s.tellOfSubagents(p)
		s.becomeRunning()
	default:
		if picked := s.plan.picked; picked != nil {
			p.NextModel, p.picked = picked.model, picked
		}
		s.plan = p
		s.interrupt()
	}
}

// sameAs reports whether the check that was made for one plan serves for the other.
func (p *plan) sameAs(other *plan) bool {
	return p.Purpose == other.Purpose && p.target == other.target && maps.EqualFunc(p.waits, other.waits, time.Time.Equal)
}

// allowedBy reports whether a fresh read shows the running turn as the plan supposes it.
func (p *plan) allowedBy(reading fact.Reading) bool {
	if !reading.Running || reading.Undone || reading.Newest == fact.NewerPrompt {
		return false
	}
	if p.tells() {
		return true
	}
	for id, next := range p.waits {
		if !reading.NextTry[id].Equal(next) {
			return false
		}
	}
	// A turn that loops or spends goes from step to step faster than it can be read.
	return !reading.ToolRunning && (reading.Newest == fact.Same || p.Purpose == policy.Halt)
}

func (s *session) tellOfLoop(p *plan) {
	if _, refusal := s.pass(p, fact.Tell{Position: s.Position, Line: "🔄 Loop noticed · " + p.Cause, Notice: p.Notice()}, true); refusal != nil {
		return
	}
	j := s.job()
	s.policy.Loop.Tell()
	j.note(Decision{Message: "telling the model of its loop", Rule: p.Rule, Reason: p.Cause})
	j.recordFailure(status.Failure{Model: s.Models.Model, Cause: p.Cause, Response: "told the model"})
}

func (s *session) interrupt() {
	j, p := s.job(), s.plan
	ticket, refusal := s.subject().pass(p, fact.Interrupt{}, true)
	if refusal != nil {
		s.becomeRunning()
		return
	}
	if p.Purpose != policy.Halt {
		j.policy.ChargeInTurn(p.Remedy)
		j.announce(p)
	}
	switch {
	case s.isSubagent():
		j.note(Decision{Message: "interrupting a subagent", Rule: p.Rule, Reason: p.Cause})
	case len(p.waits) > 0:
		j.note(Decision{Message: "ending OpenCode's retry wait with an abort", Fallback: true})
	default:
		j.note(Decision{Message: "interrupting the turn", Reason: p.Cause})
	}
	s.becomeInterrupting(ticket)
}

// doubt is an interrupt of ours whose request failed. A stop before until may be its doing, or the user's.
type doubt struct {
	cause string
	until time.Time
}

// interrupted takes the answer to our interrupt. Unless that says that it was
// ours which ended the turn, a stop is the user's and is not resumed.
func (s *session) interrupted(answer fact.Answer) {
	now := s.e.now
	if answer.Err == nil && answer.Ours {
		s.windUpBy = now.Add(windUpTimeout)
		if s.isSubagent() {
			s.job().subagentStopped(s)
		} else if s.plan.Purpose != policy.Halt {
			s.job().goal.interruptedByUs = true
		}
		return
	}
	if answer.Err != nil && !errors.Is(answer.Err, fact.ErrMovedOn) {
		s.doubt = doubt{cause: s.plan.Cause, until: now.Add(doubtMargin)}
	}
	s.leaveAloneUntil = now.Add(leaveAloneDelay)
	s.abandonPlan("our interrupt was not confirmed")
}

// stopEnding judges a stop that we are not following up. One in doubt is not resumed either, but the user is told of it.
func (s *session) stopEnding() policy.Ending {
	if s.EndedAs(fact.Stopped) && s.End.At.Before(s.doubt.until) {
		end := policy.Ending{State: status.Unfinished, Cause: s.doubt.cause, ByUser: true}
		return end.Because("unconfirmed", "not resumed, since the stop may have been yours")
	}
	return policy.Ending{State: status.Stopped, ByUser: true, Refused: s.EndedAs(fact.Refused)}
}

// awaitInterrupt goes on once the interrupt is known to be ours and the turn has ended.
func (s *session) awaitInterrupt() {
	p, subject, now := s.plan, s.subject(), s.e.now
	s.wakeAt(s.windUpBy)
	switch {
	case s.ticket != 0, subject.End == nil && now.Before(s.windUpBy):
	case subject.End == nil:
		s.leaveAloneUntil = now.Add(s.e.limits().MaxWait)
		s.abandonPlan("our interrupt had no effect")
	case !subject.EndedAs(fact.Stopped, fact.CutOff):
		s.abandonPlan("the turn ended by itself")
	case p.Purpose == policy.Halt:
		s.becomeEnded(p.Otherwise)
	default:
		// A prompt that was queued just before, on another model, is answered on that one.
		ownWaitEnded := len(p.waits) > 0 && len(p.subagents) == 0
		if ownWaitEnded && s.UserPromptQueued() && s.Models.Model != p.FailedModel {
			p.NextModel = s.Models.Model
		}
		p.waits, p.Since, p.Due, p.fixed = nil, now, now, true
		s.policy.CutShort = true
		s.becomeCountingDown(p)
	}
}
