package engine

import (
	"slices"

	"github.com/opencode-turbo/opencode-turbo/pkg/moment"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/policy"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// This file goes on with a job that has lost its wrapper or its server: the phase rereading.

func (j *job) takeOver(turn TakeOver) {
	if alreadyOurs := j.plan != nil && j.plan.warrant != markedRecovery && !j.foreign(); alreadyOurs {
		if turn.Resume {
			j.retryNow(pick{})
		}
		return
	}
	j.owner.takingOver = &turn
	j.owner.expect(turn.Memory.Unseen, j.e.now)
	for _, id := range turn.Memory.OpenSubagents {
		j.e.session(id).learn(fact.Unread{Directory: turn.Directory})
	}
	j.learn(fact.Unread{Directory: turn.Directory})
	j.becomeRereading()
}

// awaitReread goes on once a read has shown where the turn stands.
func (j *job) awaitReread() {
	if j.hasErrand(loadErrand) || j.End == nil && !j.Started || j.readsOpenSubagents() {
		return
	}
	if j.EndedAs(fact.Failed) || len(j.subagentsToTakeOver(j.owner.takingOver)) > 0 {
		if j.readCatalog(); j.awaitsCatalog() {
			return
		}
	}
	turn := j.owner.takingOver
	j.owner.takingOver = nil
	switch {
	case turn != nil && !j.inherit(turn), j.End == nil:
		j.becomeRunning()
	case turn != nil && turn.Resume && len(j.waitingSubagents()) > 0 && j.EndedAs(fact.Answered):
		j.decide()
		j.retryNow(pick{})
	case turn != nil && turn.Resume:
		_, end := j.remedy()
		j.becomeEnded(end)
		j.retryNow(pick{})
	default:
		j.decide()
	}
}

// inherit makes a job ours, with what it has used of its bounds under another wrapper.
// It does nothing, and returns false, if the session has had another prompt since.
func (j *job) inherit(turn *TakeOver) bool {
	// In a long turn the read may reach back only to a continuation, which no other client sends.
	if j.Turn.Prompt.ID == "" && j.Prompt.By == fact.ByRecovery {
		j.Turn.Prompt.ID = turn.PromptID
	}
	if !status.Turn(*turn).Covers(j.Turn.Prompt.ID, j.Turn.Prompt.At) {
		return false
	}
	// They stop following their marks while the job is still another's, or the marks would be taken back.
	subagents := j.subagentsToTakeOver(turn)
	for _, subagent := range subagents {
		subagent.becomeRunning()
	}
	j.owner.adopt()
	memory := turn.Memory
	j.stop.holds = j.stop.holds || memory.Stopped
	if j.Turn.Prompt.At.Before(memory.EscapedAt) {
		j.stop.escapedAt = moment.Later(j.stop.escapedAt, memory.EscapedAt)
	}
	if memory.Midway != "" {
		j.doubt = doubt{cause: memory.Midway, until: j.e.now.Add(doubtMargin)}
	}
	j.goal.underWay, j.goal.leftPaused = j.GoalIs(fact.GoalActive), j.goal.leftPaused || memory.GoalLeftPaused
	j.backlog = backlog{cutOff: turn.Backlog, failed: memory.FailedPrompts, returnedTo: min(memory.ReturnedTo, len(turn.Backlog))}
	j.bounds.Inherit(turn.Used, j.Turn.Spent)
	j.policy.Attempts, j.recoveries = turn.Attempts, max(j.recoveries, turn.Recoveries)
	// The attempt of a countdown that is taken up has been counted already.
	if j.hasCountdownMark() {
		j.policy.Attempts = max(min(j.policy.Attempts, j.Info.Countdown.Attempt)-1, 0)
	}
	for _, subagent := range subagents {
		subagent.decideSubagent(true)
	}
	return true
}

// openSubagents returns status.Memory's OpenSubagents.
func (j *job) openSubagents() (ids []string) {
	for member := range j.family() {
		if member.isSubagent() && !member.settled() {
			ids = append(ids, member.ID)
		}
	}
	return ids
}

// readsOpenSubagents reports whether a subagent that was handed over with the job is yet to be read.
func (j *job) readsOpenSubagents() bool {
	turn := j.owner.takingOver
	return turn != nil && slices.ContainsFunc(turn.Memory.OpenSubagents, func(id string) bool {
		subagent := j.e.sessions[id]
		return subagent != nil && subagent.hasErrand(loadErrand)
	})
}

// midway returns status.Memory's Midway.
func (j *job) midway() string {
	now := j.e.now
	if j.phase == countingDown && j.plan.Due.After(now) {
		return ""
	}
	for member := range j.family() {
		if member.plan == nil || member.plan.Purpose == policy.Halt {
			continue
		}
		justStopped := member.EndedAs(fact.Stopped) && now.Sub(member.End.At) < lateEventTimeout
		// A parent that has been told may take minutes to read that, and needs us no longer for it.
		parentTold := member.isSubagent() && slices.Contains(j.e.session(member.Parent.ID).toldOf, member)
		awaitsContinuation := justStopped && !parentTold && !member.plan.Due.After(now)
		if member.phase == interrupting || awaitsContinuation {
			return member.plan.Cause
		}
	}
	return ""
}

// subagentsToTakeOver returns the subagents that count down, and those that have failed or were cut off since the other wrapper last looked.
func (j *job) subagentsToTakeOver(turn *TakeOver) []*session {
	subagents := j.markedSubagents()
	if turn == nil || turn.SubagentsHeard.IsZero() {
		return subagents
	}
	for member := range j.family() {
		failedSince := member.EndedAs(fact.Failed) && member.End.At.After(turn.SubagentsHeard)
		cutOffSince := member.EndedAs(fact.CutOff) && slices.Contains(turn.Memory.OpenSubagents, member.ID)
		if member.isSubagent() && (failedSince || cutOffSince) && !member.hasCountdownMark() {
			subagents = append(subagents, member)
		}
	}
	return subagents
}

// cutOff returns the ending of a turn whose countdown ran out with no wrapper left to continue it.
func cutOff(otherwise policy.Ending) policy.Ending {
	return policy.Ending{State: status.Unfinished, Cause: "cut off while it waited: " + otherwise.Cause, Detail: otherwise.Detail}
}
