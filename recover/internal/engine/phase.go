package engine

import (
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// phase is what the engine is doing about a turn. The package's comment has a diagram.
type phase int

const (
	// idle: no turn is known.
	idle phase = iota
	// running: the turn is in OpenCode's hands, and we watch it.
	running
	// inspecting: we check a running turn before we act on it.
	inspecting
	// interrupting: we have asked OpenCode to end the turn.
	interrupting
	// countingDown: the turn has ended, and its continuation is not yet due.
	countingDown
	// checking: the continuation is due, and we check that it is still wanted.
	checking
	// delegating: subagents run on by themselves before their parent is continued.
	delegating
	// confirming: the continuation has been sent, and has yet to start.
	confirming
	// standingBy: the turn was stopped just as another wrapper would interrupt it, so a continuation may follow.
	standingBy
	// rereading: the turn has lost its server or its wrapper, and we wait for a read of it.
	rereading
	// ended: nothing more is planned.
	ended
)

func (p phase) String() string {
	return [...]string{
		"idle", "running", "inspecting", "interrupting", "countingDown", "checking",
		"delegating", "confirming", "standingBy", "rereading", "ended",
	}[p]
}

// phaseState is what every change of phase resets.
type phaseState struct {
	phase phase
	// plan is set in every phase but idle, running, rereading and ended.
	plan *plan
	// judged is the end of the turn that the plan or the ending is about.
	judged *fact.TurnEnded
	// ticket is that of the request which the phase waits for, or 0.
	ticket int
	// checkAt is when to check next, and deadline when the phase stops waiting.
	checkAt, deadline time.Time
	// checks counts those that settled nothing, and puzzledChecks those that showed what no event has explained.
	checks, puzzledChecks int

	// ending is set in ended.
	ending ending
	// foreseen is set in running: what the leader is expected to do. foreseenUntil is set once that no longer holds.
	foreseen      *plan
	foreseenUntil time.Time
}

func (e *Engine) become(s *session, next phaseState) {
	if (s.phase == delegating || s.phase == countingDown || s.phase == checking) && next.plan != s.plan {
		e.interruptSubagents(s, next.ending)
	}
	if s.plan != nil && next.plan != s.plan {
		e.withdrawCountdown(s)
	}
	e.emit(Transition{SessionID: s.id, From: s.phase, To: next.phase})
	s.phaseState, s.wake = next, time.Time{}
}

func (e *Engine) becomeRunning(s *session) { e.become(s, phaseState{phase: running}) }

func (e *Engine) becomeInspecting(s *session, p *plan) {
	e.become(s, phaseState{phase: inspecting, plan: p, checkAt: e.now})
}

func (e *Engine) becomeInterrupting(s *session) {
	e.become(s, phaseState{phase: interrupting, plan: s.plan})
	s.ticket = e.send(s.subject(), fact.Interrupt{})
}

func (e *Engine) becomeCountingDown(s *session, p *plan) {
	p.after = s.end.Position
	e.become(s, phaseState{phase: countingDown, plan: p, judged: s.end})
	// The continuation names its model, which a late GiveBack would take away.
	delete(e.errands, errandKey{job: giveBackJob, sessionID: s.id})
	s.giveBackAsked = false
}

func (e *Engine) becomeChecking(s *session) {
	e.become(s, phaseState{phase: checking, plan: s.plan, judged: s.judged, checkAt: e.now, deadline: e.now.Add(e.settings.Recover.MaxWait)})
}

func (e *Engine) becomeDelegating(s *session) {
	e.become(s, phaseState{phase: delegating, plan: s.plan, judged: s.judged, deadline: e.now.Add(subagentStartTimeout)})
}

func (e *Engine) becomeConfirming(s *session) {
	e.become(s, phaseState{
		phase: confirming, plan: s.plan, judged: s.judged,
		checkAt: e.now.Add(confirmDelay + e.graceFor(s)), deadline: e.now.Add(e.settings.Recover.MaxWait),
	})
}

func (e *Engine) becomeStandingBy(s *session, p *plan) {
	e.become(s, phaseState{phase: standingBy, plan: p, judged: s.end, deadline: e.now.Add(standByTimeout)})
}

func (e *Engine) becomeRereading(s *session) { e.become(s, phaseState{phase: rereading}) }

// becomeEnded closes the turn, and logs why if that is a decision.
func (e *Engine) becomeEnded(s *session, end ending) {
	if end.decision != "" && e.role(s) != Bystander {
		e.note(s, Decision{Message: end.decision, Rule: end.rule, Reason: end.cause})
	}
	if s.phase == confirming && s.plan.sends > 0 {
		e.send(s, fact.Withdraw{After: s.plan.after})
	} else if end.rule == notStartedRule && s.phase == running && e.acts(s) && !s.end.Old {
		e.send(s, fact.Withdraw{After: s.earlierPosition})
	}
	if s.phase == confirming && end.byUser {
		s.calledOffAt = e.now
	}
	s.stoppedByUser = s.stoppedByUser || end.byUser
	s.endedAt = e.now
	if s.end != nil && !s.end.At.IsZero() && s.plan == nil {
		s.endedAt = earliest(e.now, s.timeOf(s.end))
	}
	e.become(s, phaseState{phase: ended, judged: s.end, ending: end})
}

// abandonPlan leaves the turn to OpenCode, which has moved on without us.
func (e *Engine) abandonPlan(s *session, reason string) {
	if s.phase != inspecting && s.phase != standingBy {
		e.note(s, Decision{Message: "recovery cancelled", Reason: reason})
	}
	e.becomeRunning(s)
}

// dropOvertakenPlan changes the phase where the facts no longer fit it.
func (e *Engine) dropOvertakenPlan(s *session) {
	movedOn := s.running() || s.end != s.judged
	switch s.phase {
	case idle, ended:
		// A continuation that was cancelled may be stored and never start, and then changes nothing.
		unstarted := s.prompt.By == fact.ByRecovery && !s.started && (s.end == nil || s.end.Outcome == fact.NotStarted)
		calledOff := s.ending.decision != "" && s.ending.rule != notClaimedRule
		if movedOn && !(unstarted && calledOff) {
			e.becomeRunning(s)
		}
	case inspecting:
		if s.subject().end != nil {
			e.becomeRunning(s)
		}
	case countingDown, checking, delegating, standingBy:
		if movedOn {
			e.abandonPlan(s, "the session has a newer message")
		}
	case confirming:
		if s.started || s.end != nil && s.end != s.judged && s.end.Outcome != fact.NotStarted {
			e.resumed(s)
		}
	}
	if s.info.Undone && s.plan != nil {
		e.cancelPlanBecause(s, "undone")
	}
}

// withdrawCountdown takes back the mark of a plan that is over.
func (e *Engine) withdrawCountdown(s *session) {
	if p := s.plan; (p.marked != api.Countdown{} || p.timing == asMarked && e.role(s) == Leader) && s.position == p.after {
		e.startSessionErrand(s, markCountdownJob, fact.MarkCountdown{})
	}
}
