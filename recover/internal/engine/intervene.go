package engine

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// interruptMargin is how much of a retry wait must be left. An interrupt is
	// unconditional, so one that came late would cut a model off as it streams.
	interruptMargin = time.Second
	// holdDelay is how long a running turn is left alone after a check or an interrupt went wrong.
	holdDelay = 10 * time.Second
	// interruptTimeout is how long the end of a turn may take to show, after OpenCode has confirmed our interrupt.
	interruptTimeout = 10 * time.Second
	// doubtMargin is how long after its request has failed an interrupt may still take effect.
	doubtMargin = 2 * time.Second
	// turnStopped is the decision of an ending that a halt has brought about.
	turnStopped = "turn stopped"
)

// watch looks for a reason to act on a running turn, or on the subagents that outlive it.
func (e *Engine) watch(s *session) {
	if e.role(s) != Bystander {
		e.readCatalog(s.info.Directory)
	}
	e.giveBackAtReset(s)
	p := e.intervention(s)
	e.foresee(s, p)
	if p != nil && e.mayIntervene(s, p) && e.reached(s, s.holdUntil) && e.reached(s, s.escapedAt.Add(escapeWindow)) {
		e.becomeInspecting(s, p)
		return
	}
	e.switchWaits(s)
}

// intervention returns what is to be done about the running turn now, or nil.
func (e *Engine) intervention(s *session) *plan {
	finders := []func(*session) *plan{e.againstBound, e.againstLoop, e.againstWait, e.againstStall}
	if s.stoppedByUser {
		if p := e.againstCalledOff(s); p != nil {
			return p
		}
		// OpenCode 2 goes on after a stop when background work ends. Nothing is written then, but the bounds hold.
		finders = []func(*session) *plan{e.againstBound}
	}
	if !e.settings.Recover.Enabled {
		return nil
	}
	for _, find := range finders {
		if p := find(s); p != nil && (p.purpose == halt || s.spent < e.settings.Recover.MaxPerPrompt) {
			return p
		}
	}
	return nil
}

// mayIntervene leaves interrupts to the leader: two of them would end the continuation too.
func (e *Engine) mayIntervene(s *session, p *plan) bool {
	return p.timing == onRequest || e.role(s) == Leader
}

// againstCalledOff plans to stop a continuation that the user's cancel came too late for.
func (e *Engine) againstCalledOff(s *session) *plan {
	if s.calledOffAt.IsZero() || s.prompt.By != fact.ByRecovery || !s.started {
		return nil
	}
	return e.halting(s, cancelled("recovery cancelled"))
}

// pastBound returns the ending for a turn that has passed a bound of the user's: its cost, or a subagent's loop.
func (e *Engine) pastBound(s *session) (end ending, past bool) {
	if e.overspent(s) {
		return e.overspentEnding(s), true
	}
	return loopEnding(s.stoppedLoop), s.stoppedLoop != ""
}

func (e *Engine) againstBound(s *session) *plan {
	if end, past := e.pastBound(s); past {
		return e.halting(s, end)
	}
	return nil
}

func (e *Engine) newHalt(s *session, end ending) *plan {
	end.decision = turnStopped
	return e.newPlan(s, halt, ownFailure(end.rule, end.cause), end)
}

// halting returns a plan that stops the turn so, or nil if this is no moment to.
func (e *Engine) halting(s *session, end ending) *plan {
	if s.lastStepEnded || s.anyInFamily((*session).runsTool) {
		return nil
	}
	p := e.newHalt(s, end)
	if s.end != nil {
		// Only subagents in the background are still at work.
		at := slices.IndexFunc(s.children, (*session).running)
		if at < 0 {
			return nil
		}
		p.target = s.children[at]
	}
	return p
}

// inspected acts on the fresh read of a running turn, if that and the facts since still call for the same.
func (e *Engine) inspected(s *session, answer fact.Answer) {
	p, again := s.plan, e.intervention(s)
	if p.timing == onRequest {
		again = e.interventionByHand(s)
	}
	switch {
	case again == nil || again.purpose != p.purpose || again.target != p.target || !maps.EqualFunc(again.waits, p.waits, time.Time.Equal) || !e.mayIntervene(s, p):
		e.becomeRunning(s)
	case answer.Err != nil || !readingAllows(p, answer.Reading):
		s.holdUntil = e.now.Add(holdDelay)
		e.becomeRunning(s)
	case p.purpose == warnOfLoop:
		e.tellOfLoop(s, p)
		e.becomeRunning(s)
	default:
		s.plan = again
		e.interrupt(s)
	}
}

// readingAllows reports whether a fresh read shows the turn as the plan supposes it.
func readingAllows(p *plan, reading fact.Reading) bool {
	if !reading.Running || reading.Undone || reading.Newest == fact.NewerPrompt {
		return false
	}
	if p.purpose == warnOfLoop {
		return true
	}
	for id, next := range p.waits {
		if !reading.NextTry[id].Equal(next) {
			return false
		}
	}
	// A turn that loops or spends goes from step to step faster than it can be read.
	return !reading.ToolRunning && (reading.Newest == fact.Same || p.purpose == halt)
}

// countInterrupt counts and announces the recovery that an interrupt begins. A halt is none.
func (e *Engine) countInterrupt(s *session, p *plan) {
	switch p.purpose {
	case retry:
		e.countFailure(s, &p.failure)
		s.moves++
		p.attempt = s.moves
	case unstall:
		s.stalls++
		p.attempt = s.stalls
	}
	if p.purpose != halt {
		e.announce(s, p)
	}
}

func (e *Engine) interrupt(s *session) {
	p := s.plan
	e.countInterrupt(s, p)
	if len(p.waits) > 0 {
		e.note(s, Decision{Message: "ending OpenCode's retry wait with an abort", Fallback: true})
	} else {
		e.note(s, Decision{Message: "interrupting the turn", Reason: p.Cause})
	}
	e.becomeInterrupting(s)
}

// interrupted takes the answer to our interrupt. Unless that says that it was
// ours which ended the turn, a stop is the user's and is not resumed.
func (e *Engine) interrupted(s *session, answer fact.Answer) {
	if answer.Err == nil && answer.Ours {
		s.deadline = e.now.Add(interruptTimeout)
		return
	}
	e.noteDoubt(s, s.plan, answer)
	s.holdUntil = e.now.Add(holdDelay)
	e.abandonPlan(s, "our interrupt was not confirmed")
}

// doubt is an interrupt of ours whose request failed. A stop before until may be its doing, or the user's.
type doubt struct {
	cause string
	until time.Time
}

func (e *Engine) noteDoubt(s *session, p *plan, answer fact.Answer) {
	if answer.Err != nil && !errors.Is(answer.Err, fact.ErrMovedOn) {
		s.doubt = doubt{cause: p.Cause, until: e.now.Add(doubtMargin)}
	}
}

// stopEnding judges a stop that we are not following up. One in doubt is not resumed either, but the user is told of it.
func (s *session) stopEnding() ending {
	if s.end.Outcome == fact.Stopped && s.end.At.Before(s.doubt.until) {
		end := ending{state: status.Unfinished, cause: s.doubt.cause, byUser: true}
		return end.because("unconfirmed", "not resumed, since the stop may have been yours")
	}
	return ending{state: status.Stopped, byUser: true, refused: s.end.Outcome == fact.Refused}
}

// awaitInterrupt goes on once the interrupt is known to be ours and the turn has ended.
func (e *Engine) awaitInterrupt(s *session) {
	p, end := s.plan, s.subject().end
	switch {
	case s.ticket != 0:
	case end == nil:
		if e.reached(s, s.deadline) {
			s.holdUntil = e.now.Add(e.settings.Recover.MaxWait)
			e.abandonPlan(s, "our interrupt had no effect")
		}
	case end.Outcome != fact.Stopped && end.Outcome != fact.CutOff:
		e.abandonPlan(s, "the turn ended by itself")
	case p.purpose == halt:
		e.becomeEnded(s, p.otherwise)
	default:
		// A prompt that was queued just before, on another model, is answered on that one.
		if s.prompt.Queued && s.prompt.By == fact.ByUser && s.models.Model != p.failure.model && len(p.subagents) == 0 && len(p.waits) > 0 {
			p.model = s.models.Model
		}
		p.waits, p.since, p.due = nil, e.now, e.now
		if p.timing != onRequest {
			p.timing = atOnce
		}
		e.becomeCountingDown(s, p)
	}
}
