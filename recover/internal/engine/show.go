package engine

import (
	"github.com/opencode-turbo/opencode-turbo/pkg/moment"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/policy"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/view"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// This file hands a job to package view, for snapshots and for the journal's records.

// stages give each phase as it shows.
var stages = [...]view.Stage{
	idle: view.NoTurn, running: view.InTurn, inspecting: view.InTurn, rereading: view.InTurn,
	countingDown: view.CountingDown, delegating: view.AwaitingSubagents, ended: view.Ended,
	interrupting: view.Recovering, standingBy: view.Recovering, checking: view.Recovering, confirming: view.Recovering,
}

func (j *job) view() view.Job {
	role := j.role()
	shown := view.Job{
		Turn: j.policy, Stage: stages[j.phase], Ending: j.ending, EndedAt: j.endedAt, Online: j.e.online(),
		// A job that has been handed to us counts as ours while it is read, or its wrapper might take it for over.
		Foreign:     j.foreign() && j.owner.takingOver == nil,
		Unprotected: j.unprotected(), Following: role == Follower && !j.foreign(),
		Old: j.old(), Resumable: j.resumable(), Recoveries: j.recoveries, Latest: j.latest,
		Backlog: j.backlog.cutOff,
		Memory: status.Memory{
			Stopped: j.stop.holds, EscapedAt: j.stop.escapedAt, GoalLeftPaused: j.goal.leftPaused, ReturnedTo: j.backlog.returnedTo, FailedPrompts: j.backlog.failed,
			Unseen: j.owner.unseen(), OpenSubagents: j.openSubagents(), Midway: j.midway(),
		},
		Used: status.Used{
			Attempts: j.policy.Attempts, Recoveries: j.bounds.Recoveries, Spent: j.bounds.Spent, Waived: j.bounds.Waived,
			WaivedRounds: j.bounds.WaivedRounds, Since: j.bounds.Since,
		},
	}
	for _, subagent := range j.waitingSubagents() {
		shown.SubagentFailedAt = moment.Earliest(shown.SubagentFailedAt, subagent.End.At)
	}
	if j.plan != nil && j.phase != inspecting {
		shown.Remedy = j.plan.Remedy
		// A turn that we stop is not recovering, and runs until it has ended.
		if j.plan.Purpose == policy.Halt {
			shown.Stage = view.InTurn
		}
	}
	if hasLeader := role == Leader || role == Follower; j.Wait != nil && hasLeader && j.e.limits().Enabled {
		shown.WaitsEndAt = j.policy.WaitsEndAt()
	}
	return shown
}

// old reports whether the turn had ended before this wrapper began, and has been left alone.
func (j *job) old() bool { return j.phase == ended && j.End != nil && j.End.Old && !j.owner.adopted }

// isRecorded reports whether the job is one that this wrapper has lived through and answers for.
func (j *job) isRecorded() bool {
	known := j.TopLevel() && j.phase != idle && j.owner.takingOver == nil
	ours := !j.foreign() && !j.old()
	endSeen := j.End != nil && !j.End.Old
	livedThrough := j.owner.adopted || !j.Prompt.Old || j.Started || endSeen
	return known && ours && livedThrough
}

// recordChange records the job's state, if that is another than was last recorded.
func (j *job) recordChange() {
	if !j.isRecorded() {
		return
	}
	shown := j.view()
	if j.stop.givenUp != "" && j.phase != ended {
		// The wrapper is about to exit, perhaps before OpenCode has confirmed the stop.
		shown.Stage, shown.Ending, shown.EndedAt = view.Ended, j.stop.givenUpEnding(), j.e.now
	}
	if event, changed := j.recorder.Change(shown); changed {
		j.e.emit(Record(event))
	}
}

// recordEnd records the end of one of the job's prompts, while the job goes on with others.
func (j *job) recordEnd(prompt status.Prompt, end policy.Ending) {
	if j.isRecorded() {
		j.e.emit(Record(j.recorder.End(j.view(), prompt, end)))
	}
}

func (j *job) recordStep(step fact.StepEnded) {
	if j.isRecorded() {
		j.e.emit(Record(j.view().Step(step)))
	}
}

func (j *job) recordFailure(failure status.Failure) {
	if j.isRecorded() {
		j.e.emit(Record(j.view().Failure(failure)))
	}
}
