package engine

import (
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/policy"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// This file keeps a /goal alive. OpenCode pauses a goal at every failure, interrupt and restart,
// and a continuation alone would finish one round. So the continuation of such a job resumes the goal.

// goalHistory is what the engine has seen happen to the job's goal, which the goal's own state does not show.
type goalHistory struct {
	// underWay means that a round has begun, and that the goal has been active since.
	underWay bool
	// interruptedByUs means that the pause is the doing of an interrupt that we made in order to go on.
	interruptedByUs bool
	// leftPaused means that since the goal was last active the user has stopped the job, or it has failed
	// in a way that we do not recover. Only F5 lifts that. A queued prompt or a later good answer does not.
	leftPaused bool
	// cleared means that the user has removed the goal during this job.
	cleared bool
	// outlivesStop means that the job was told to stop while the goal was active. A goal that only
	// waits for background work has no turn to interrupt, and would go on at the next wake.
	outlivesStop bool
}

// goalChanged takes the session's new goal. wasInGoal says whether the job was an unfinished goal before.
func (j *job) goalChanged(before fact.Goal, wasInGoal bool) {
	goal := j.Goal
	if j.InGoal() {
		j.bounds.Round, j.bounds.MaxRounds = goal.Round, goal.MaxRounds
	}
	if goal.State == fact.GoalActive {
		stillActive := before.State == fact.GoalActive && goal.ID == before.ID
		j.goal = goalHistory{underWay: j.goal.underWay && stillActive, outlivesStop: j.goal.outlivesStop && stillActive}
		return
	}
	j.goal.underWay = false
	cleared := goal.State == fact.NoGoal
	if wasInGoal && (cleared || goal.Pause == fact.PausedByUser) {
		j.goal.cleared, j.stop.holds = cleared, true
		j.cancelPlan("recovery cancelled")
	}
	// A goal that waits for background work is paused or completed with no end of a turn. So the last
	// end is judged again, and as after a takeover it counts even if it is from before this wrapper began.
	if before.State == fact.GoalActive && j.ending.State == status.Done {
		j.becomeRereading()
	}
}

// mayResumeGoal reports whether the job's goal was paused by something that we recover from.
func (j *job) mayResumeGoal() bool {
	if !j.GoalIs(fact.GoalPaused) || j.goal.leftPaused {
		return false
	}
	switch j.Goal.Pause {
	case fact.PausedByFailure, fact.PausedByReview, fact.PausedByRestart:
		return true
	}
	return j.Goal.Pause == fact.PausedByInterrupt && j.goal.interruptedByUs
}

// goalToResume returns the id of the goal that the plan's continuation resumes, or "". F5 resumes a goal whatever paused it.
// A compaction does not: the goal is resumed when the compaction's turn has ended.
func (j *job) goalToResume() string {
	if j.mayResumeGoal() || j.plan.warrant == retryKey && j.GoalIs(fact.GoalPaused) {
		return j.Goal.ID
	}
	return ""
}

// goalRemedy is remedy for a goal whose turn was Answered.
func (j *job) goalRemedy() (*policy.Remedy, policy.Ending) {
	switch {
	case j.goal.cleared:
		return nil, policy.Ending{State: status.Stopped, Cause: "the goal was cleared", ByUser: true}
	case j.mayResumeGoal():
		remedy := j.policy.ForPausedGoal()
		return remedy, remedy.Otherwise
	case j.GoalIs(fact.GoalPaused):
		return nil, policy.GoalPaused(j.Goal)
	}
	// An active goal waits for background work. The view does not show it as Done.
	return nil, policy.Ending{State: status.Done}
}
