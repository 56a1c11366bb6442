package engine

import (
	"slices"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/policy"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// This file finishes the prompts that a failure cut off. OpenCode goes straight on with the prompts
// that are queued behind such a one, and never comes back to it. So we send the model back, in order.

// backlog holds the job's prompts that ended in a failure which was not followed by a continuation.
type backlog struct {
	// cutOff are those that we recover, oldest first. failed are the others, which only F5 takes up.
	cutOff, failed []status.Prompt
	// returnedTo is how many at the start of cutOff the model is at work on. With none it is at the user's newest prompt.
	returnedTo int
}

func (j *job) newestPrompt() status.Prompt {
	return status.Prompt{ID: j.Turn.Prompt.ID, Text: j.Turn.Text, Started: j.Turn.Began}
}

// takeCurrent returns the prompts that the model is at work on, and takes them off the backlog.
func (j *job) takeCurrent() (current []status.Prompt) {
	b := &j.backlog
	if b.returnedTo == 0 {
		return []status.Prompt{j.newestPrompt()}
	}
	current, b.cutOff, b.returnedTo = b.cutOff[:b.returnedTo], b.cutOff[b.returnedTo:], 0
	return current
}

// inOrder joins lists of prompts, oldest first and each once.
func inOrder(lists ...[]status.Prompt) []status.Prompt {
	prompts := slices.Concat(lists...)
	slices.SortStableFunc(prompts, func(a, b status.Prompt) int { return a.Started.Compare(b.Started) })
	return slices.CompactFunc(prompts, func(a, b status.Prompt) bool { return a.ID == b.ID })
}

// takeUpFailed is for F5, which also retries what we would not.
func (b *backlog) takeUpFailed() { b.cutOff, b.failed = inOrder(b.cutOff, b.failed), nil }

// queueMovesOn closes what the model was at work on, just before the next prompt is taken from the queue.
// failure is the end of that work, if it failed. A goal is left out, since it is resumed as a whole.
func (j *job) queueMovesOn(failure *fact.TurnEnded) {
	var f policy.Failure
	recoverable := false
	if failure != nil {
		if f, recoverable = j.policy.JudgePassedOver(failure); !recoverable {
			j.goal.leftPaused = true
		}
	}
	if j.settled() || j.foreign() || j.InGoal() || j.Turn.Prompt.ID == "" {
		return
	}
	current, end := j.takeCurrent(), policy.Ending{State: status.Done}
	if b := &j.backlog; failure != nil {
		if end = f.Ending(); recoverable {
			b.cutOff = inOrder(b.cutOff, current)
		} else {
			b.failed = inOrder(b.failed, current)
		}
		j.recordFailure(status.Failure{Model: f.FailedModel, Cause: f.Cause, Response: "OpenCode went on with the queue"})
	}
	for _, prompt := range current {
		j.recordEnd(prompt, end)
	}
}

// backlogRemedy takes a whole answer, and returns the remedy for the prompts that are still cut off, or nil.
func (j *job) backlogRemedy() *policy.Remedy {
	for _, finished := range j.takeCurrent() {
		// The end of the newest prompt is recorded as that of the job.
		if finished.ID != j.Turn.Prompt.ID {
			j.recordEnd(finished, policy.Ending{State: status.Done})
		}
	}
	if len(j.backlog.cutOff) == 0 || j.GoalIs(fact.GoalActive) {
		return nil
	}
	return j.policy.ForBacklog()
}

// afterGoingBack returns the backlog as it is once the plan's continuation has started.
// That names one prompt, or all of them if OpenCode's queue would otherwise run before the rest.
func (j *job) afterGoingBack() (next backlog, goesBack bool) {
	next = j.backlog
	suits := slices.Contains([]policy.Purpose{policy.Retry, policy.ByHand, policy.GoBack}, j.plan.Purpose)
	// A goal is finished first. It is paused when its continuation is sent, and active when that has started.
	goalGoesOn := j.GoalIs(fact.GoalPaused) || j.GoalIs(fact.GoalActive)
	if !suits || len(next.cutOff) == 0 || j.compacts() || goalGoesOn {
		return next, false
	}
	if next.returnedTo == 0 && j.judged.Outcome != fact.Answered {
		next.cutOff = inOrder(next.cutOff, []status.Prompt{j.newestPrompt()})
	}
	if next.returnedTo = 1; j.judged.QueueWaits {
		next.returnedTo = len(next.cutOff)
	}
	return next, true
}
