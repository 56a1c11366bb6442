package engine

import (
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/moment"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/policy"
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

	// checks is used in inspecting, checking and confirming.
	checks checks
	// windUpBy is set in interrupting, once OpenCode has confirmed our interrupt. The turn must have ended by then.
	windUpBy time.Time
	// subagentsStartBy is set in delegating. A subagent that has not started by then is left to its parent.
	subagentsStartBy time.Time
	// leaderContinuesBy is set in standingBy. With no continuation by then, the stop was the user's.
	leaderContinuesBy time.Time
	// foresight is used in running.
	foresight foresight
	// ending is set in ended.
	ending policy.Ending
	// awaitsCall is used in ended. It marks a subagent whose parent has been told to resume it, and has not finished a step since.
	// After a lost connection it is kept in running, with ending, until the subagent has been judged again.
	awaitsCall bool
}

func (s *session) become(next phaseState) {
	if s.plan != nil && next.plan != s.plan {
		s.stopDelegated(next.ending)
		s.unmarkCountdown()
	}
	s.e.emit(Transition{SessionID: s.ID, Subagent: s.isSubagent(), From: s.phase, To: next.phase})
	s.phaseState, s.wake = next, time.Time{}
}

func (s *session) becomeRunning() { s.become(phaseState{phase: running}) }

func (s *session) becomeInspecting(p *plan) {
	s.become(phaseState{phase: inspecting, plan: p, checks: checks{nextAt: s.e.now}})
}

func (s *session) becomeInterrupting(ticket int) {
	s.become(phaseState{phase: interrupting, plan: s.plan, ticket: ticket})
}

func (s *session) becomeCountingDown(p *plan) {
	p.after = s.End.Position
	s.become(phaseState{phase: countingDown, plan: p, judged: s.End})
	// The continuation names its model, which a late GiveBack would take away.
	delete(s.e.errands, errandKey{kind: giveBackErrand, sessionID: s.ID})
	s.giveBackAsked = false
}

func (s *session) becomeChecking() {
	s.become(phaseState{phase: checking, plan: s.plan, judged: s.judged, checks: s.e.checksFrom(s.e.now)})
}

func (j *job) becomeDelegating() {
	j.become(phaseState{phase: delegating, plan: j.plan, judged: j.judged, subagentsStartBy: j.e.now.Add(subagentStartTimeout)})
}

func (j *job) becomeConfirming() {
	j.become(phaseState{phase: confirming, plan: j.plan, judged: j.judged, checks: j.e.checksFrom(j.e.now.Add(confirmDelay + j.grace()))})
}

func (j *job) becomeStandingBy(p *plan) {
	j.become(phaseState{phase: standingBy, plan: p, judged: j.End, leaderContinuesBy: j.e.now.Add(standByTimeout)})
}

func (j *job) becomeRereading() { j.become(phaseState{phase: rereading}) }

// becomeEnded closes the turn.
func (s *session) becomeEnded(end policy.Ending) {
	if j := s.job(); !s.isSubagent() {
		if end.ByUser && j.stop.givenUp != "" {
			end = j.stop.givenUpEnding()
		}
		j.close(end)
	}
	s.become(phaseState{phase: ended, judged: s.End, ending: end})
	s.giveBackAsked = false // one for an earlier end may have come too late
}

// close logs why the job ends if that is a decision, and takes back a continuation that has not run.
func (j *job) close(end policy.Ending) {
	if end.Decision != "" && !j.foreign() {
		j.note(Decision{Message: end.Decision, Rule: end.Rule, Reason: end.Cause})
	}
	justSent := j.phase == confirming && j.plan.sends > 0
	stranded := j.phase == running && end.Rule == policy.NotStartedRule && j.role().acts() && !j.End.Old
	if justSent || stranded {
		j.send(fact.Withdraw{})
	}
	if end.ByUser {
		j.stop.holds, j.goal.leftPaused, j.backlog = true, true, backlog{}
		if j.phase == confirming {
			j.stop.tooLateAt = j.e.now
		}
	}
	j.endedAt = j.e.now
	if j.End != nil && !j.End.At.IsZero() && j.plan == nil {
		j.endedAt = moment.Earliest(j.e.now, j.Turn.TimeOf(j.End))
	}
}

// abandonPlan leaves the turn to OpenCode, which has moved on without us.
func (s *session) abandonPlan(reason string) {
	if announced := s.phase != inspecting && s.phase != standingBy; announced && !s.isSubagent() {
		s.job().note(Decision{Message: "recovery cancelled", Reason: reason})
	}
	s.becomeRunning()
}

// dropOvertakenPlan changes the phase where the facts no longer fit it.
func (s *session) dropOvertakenPlan() {
	movedOn := s.Running() || s.End != s.judged
	switch s.phase {
	case idle, ended:
		// A continuation that was cancelled may be stored and never start, and then changes nothing.
		unstarted := s.Prompt.By == fact.ByRecovery && !s.Started && (s.End == nil || s.EndedAs(fact.NotStarted))
		calledOff := s.ending.Decision != "" && s.ending.Rule != notClaimedRule
		if movedOn && !(unstarted && calledOff) {
			s.becomeRunning()
		}
	case inspecting:
		if s.subject().End != nil {
			s.becomeRunning()
		}
	case countingDown, checking, delegating, standingBy:
		if movedOn {
			s.abandonPlan("the session has a newer message")
		}
	case confirming:
		endedAnew := s.End != nil && s.End != s.judged && !s.EndedAs(fact.NotStarted)
		if s.Started || endedAnew {
			s.job().resumed()
		}
	}
	if s.Info.Undone && s.plan != nil && !s.isSubagent() {
		s.job().cancelPlan("undone")
	}
}
