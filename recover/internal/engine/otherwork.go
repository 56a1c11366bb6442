package engine

import (
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/moment"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// This file gives up a long countdown once the user has changed the folder's files through another session.
// The job would then go on in a project that is no longer as its model remembers it.

// longWait is the wait after which the project may have moved on without a session.
// It is just over the default maximum backoff, so that an ordinary backoff never counts as a long wait.
const longWait = 30*time.Minute + 10*time.Second

// longWaitSince returns since when the turn has stood still, if by a time that makes a long wait. Otherwise it returns the zero time.
func (s *session) longWaitSince(by time.Time) time.Time {
	// A gap or a takeover may have kept the turn's end from us for long.
	since := s.plan.Since
	if len(s.plan.subagents) == 0 {
		since = moment.Earliest(since, s.judged.At)
	}
	if s.plan.warrant == retryKey || by.Sub(since) <= longWait {
		return time.Time{}
	}
	return since
}

// overtakeCountdowns takes a step of the job's. A job that a provider has hindered has only waited beside the others.
func (j *job) overtakeCountdowns(step fact.StepEnded) {
	changedFiles := slices.ContainsFunc(step.Calls, func(call fact.Call) bool { return len(call.Files) > 0 })
	if !changedFiles || j.Turn.Hindered {
		return
	}
	for _, other := range j.e.sortedSessions() {
		waitsHere := other.TopLevel() && other.phase == countingDown && other.Info.Directory == j.Info.Directory
		if !waitsHere || other.plan.warrant != recovery {
			continue
		}
		if since := other.longWaitSince(other.plan.Due); !since.IsZero() && j.Turn.Prompt.At.After(since) {
			other.job().yieldToOtherWork()
			j.e.reviewAll = true
		}
	}
}

func (j *job) yieldToOtherWork() {
	j.becomeEnded(j.plan.Otherwise.Because("user-moved-on", "not resumed, since you have changed files in another session here"))
}
