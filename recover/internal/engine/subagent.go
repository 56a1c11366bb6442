package engine

import (
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/moment"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/policy"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// This file has the reasons to act on one running subagent by itself. That is for the times at which the
// whole job cannot be interrupted: its turn has failed or waits for us, or another of its sessions is at work.

// subagentFinders returns the ways to find a plan for a running subagent.
func (s *session) subagentFinders() []func() *plan {
	j := s.job()
	switch {
	case !s.Started || s.FamilyRunsTool():
		return nil
	case !j.watchesSubagents():
		return []func() *plan{s.againstSubagentPastBound, s.againstSubagentLoop, s.againstSubagentWait, s.againstDelegatedSilence}
	case j.FamilyRunsTool():
		return []func() *plan{s.againstSubagentPastBound, s.againstSubagentWait}
	}
	return []func() *plan{s.againstSubagentWait}
}

// againstSubagentWait plans to end a subagent's long wait when another model is free. That is only for one
// that can then go on: its parent resumes it on that model, or we have continued it before and do so again.
func (s *session) againstSubagentWait() *plan {
	j := s.job()
	if s.Wait == nil || len(s.Requests) > 0 {
		return nil
	}
	// If its wait is all that the turn waits for, the turn is interrupted, which spares its parent a request.
	holdsUpTurn := slices.Contains(j.Waiters(), s.Session) && !j.policy.WaitsEndAt().IsZero()
	resumable := s.Wait.Switchable && s.isAwaited() && !holdsUpTurn
	model, free, ok := j.policy.ModelForLongWait(s.Session)
	if resumable {
		free = moment.Later(free, s.Parent.Heard.Add(policy.SubagentSettleDelay))
	}
	due := moment.Later(free, s.e.now)
	if !ok || !policy.InTimeFor(s.Wait, due) || !resumable && !s.isDelegated() {
		return nil
	}
	f := s.policy.WaitFailure
	p := newPlan(j.policy.NewRemedy(policy.Retry, f, f.Ending()), recovery)
	p.NextModel, p.Due, p.waits, p.target = model, due, map[string]time.Time{s.ID: s.Wait.Next}, s
	return p
}

// watchesSubagents reports whether the job's own phases deal with its subagents, by interrupting the whole job.
func (j *job) watchesSubagents() bool {
	return j.phase == running || j.phase == inspecting || j.phase == interrupting || j.watchedAfterEnd()
}

// againstSubagentPastBound plans to stop a subagent when the job has passed a bound, or when it goes on with a loop that it was told of.
func (s *session) againstSubagentPastBound() *plan {
	j := s.job()
	if end, passed := j.policy.Passed(j.bounds); passed {
		return j.planToStop(end, bound)
	}
	if loop := s.policy.LoopToStop(); loop != "" && s.policy.Loop.IgnoresWarning() {
		return j.planToStop(policy.LoopEnding(loop), bound)
	}
	return nil
}

func (s *session) againstSubagentLoop() *plan {
	if loop := s.policy.LoopToStop(); loop != "" && !s.policy.Loop.Told {
		return s.planToWarnOfLoop(loop)
	}
	return nil
}

// subagentStopped takes the news that our interrupt has ended a subagent.
func (j *job) subagentStopped(s *session) {
	// A prompt or F5 since has cleared the warning, and begun a job that this loop is no part of.
	if s.plan.Rule == policy.LoopRule && s.policy.Loop.Told {
		j.bounds.StoppedLoop = s.plan.Cause
	}
	if end, passed := j.policy.Passed(j.bounds); passed && j.phase == ended && j.ending.State == status.Done {
		end.Decision = policy.TurnStopped
		j.becomeEnded(end)
	}
}
