package engine

import (
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/moment"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/policy"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/track"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// This file finds the reasons to act on a turn that still runs.

// watch looks for such a reason, and begins the check for it when it is due.
// For a top-level session whose turn has ended, it covers the subagents that work on.
func (s *session) watch() {
	j, now := s.job(), s.e.now
	if !s.isSubagent() {
		if j.role() != Bystander {
			j.readCatalog()
		}
		j.restoreModelAfterReset()
	}
	p, next := s.intervention()
	s.wakeAt(next)
	s.wakeAt(j.stop.escapeEndsAt())
	s.foresee(p)
	if p != nil && j.refusal(p, p.inTurnOrder()) == nil {
		// Esc Esc is about to stop the turn, and an interrupt of ours would make that stop look like our own.
		from := moment.Later(s.leaveAloneUntil, j.stop.escapeEndsAt())
		s.wakeAt(from)
		if !now.Before(from) {
			s.becomeInspecting(p)
			return
		}
	}
	// An interrupt that is about to come moves the wait too.
	if imminent := s.e.now.Add(policy.SubagentSettleDelay); j.role() != Leader || !s.isInterruptedBy(imminent) {
		s.switchWait()
	}
}

// tells reports whether a plan for a running turn only adds a message to it.
func (p *plan) tells() bool {
	return p.Purpose == policy.WarnOfLoop || p.Purpose == policy.ResumeSubagent
}

// inTurnOrder returns the kind of command that a plan for a running turn gives.
func (p *plan) inTurnOrder() fact.Order {
	if p.tells() {
		return fact.Tell{}
	}
	return fact.Interrupt{}
}

// intervention returns what the leader is to do about the running turn now, or nil. next is when a later one is due.
func (s *session) intervention() (p *plan, next time.Time) {
	j := s.job()
	finders := []func() *plan{j.againstLateCancel, j.againstBound, j.againstLoop, j.againstWaits, j.againstSilentReview, j.againstSilence}
	if s.isSubagent() {
		finders = s.subagentFinders()
	}
	finders = append(finders, s.againstWaitingSubagents)
	for _, find := range finders {
		switch p := find(); {
		case p == nil || j.refusalAs(Leader, p, p.inTurnOrder()) != nil:
		case p.Due.After(s.e.now):
			next = moment.Earliest(next, p.Due)
		default:
			return p, next
		}
	}
	return nil, next
}

// againstLateCancel plans to stop a continuation that the user's cancel came too late for, or a goal that the stop did not reach.
func (j *job) againstLateCancel() *plan {
	continuationRuns := !j.stop.tooLateAt.IsZero() && j.Prompt.By == fact.ByRecovery
	goalRuns := j.goal.outlivesStop && j.GoalIs(fact.GoalActive)
	if !j.Started || !continuationRuns && !goalRuns {
		return nil
	}
	return j.planToStopJob(policy.Cancelled("recovery cancelled"), lateCancel)
}

func (j *job) againstBound() *plan {
	if end, passed := j.policy.Passed(j.bounds); passed {
		return j.planToStopJob(end, bound)
	}
	return nil
}

// againstLoop plans to tell each model of its loop once, and to stop the job if that does not help.
func (j *job) againstLoop() *plan {
	for member := range j.family() {
		switch loop := member.policy.LoopToStop(); {
		case loop == "" || j.finishing:
		case !member.policy.Loop.Told:
			return member.planToWarnOfLoop(loop)
		case member.policy.Loop.IgnoresWarning():
			return j.planToStopJob(policy.LoopEnding(loop), bound)
		}
	}
	return nil
}

func (j *job) againstSilentReview() *plan {
	if since, silent := j.FamilySilentSince(); silent && j.Running() && j.Working.Reviewing {
		if remedy := j.policy.ForSilentReview(since); remedy != nil {
			return newPlan(remedy, recovery)
		}
	}
	return nil
}

func (j *job) againstSilence() *plan {
	since, silent := j.FamilySilentSince()
	due := j.policy.SilenceEndsAt(since)
	if !silent || due.IsZero() {
		return nil
	}
	p := j.planToEndSilence(policy.Unstall)
	p.Due = moment.Later(due, j.e.now)
	return p
}

// planToEndSilence returns a plan that interrupts a silent turn and continues it.
func (j *job) planToEndSilence(purpose policy.Purpose) *plan {
	p := newPlan(j.policy.ForSilence(purpose), recovery)
	for _, child := range j.Children {
		if child.Running() {
			p.subagents = append(p.subagents, &subagent{Subagent: fact.Subagent{SessionID: child.ID, Model: child.Models.Model}})
		}
	}
	return p
}

func (s *session) planToWarnOfLoop(loop string) *plan {
	p := newPlan(s.job().policy.NewRemedy(policy.WarnOfLoop, policy.Trouble(policy.LoopRule, loop), policy.Ending{}), recovery)
	p.target = s
	return p
}

// planToStop returns a plan that interrupts a turn and gives it that ending.
func (j *job) planToStop(end policy.Ending, warrant warrant) *plan {
	end.Decision = policy.TurnStopped
	return newPlan(j.policy.NewRemedy(policy.Halt, policy.Trouble(end.Rule, end.Cause), end), warrant)
}

// planToStopJob is planToStop for whatever of the job still runs. It returns nil while a tool runs, and for a turn that is ending by itself.
func (j *job) planToStopJob(end policy.Ending, warrant warrant) *plan {
	if j.finishing || j.FamilyRunsTool() {
		return nil
	}
	p := j.planToStop(end, warrant)
	if j.End != nil {
		at := slices.IndexFunc(j.Children, (*track.Session).Running)
		if at < 0 {
			return nil
		}
		p.target = j.child(j.Children[at].ID)
	}
	return p
}
