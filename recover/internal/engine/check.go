package engine

import (
	"errors"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/policy"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// maxPuzzledChecks bounds the checks that show something which no event has explained. They span lateEventTimeout.
	maxPuzzledChecks = 6
)

// checks is the state of a phase's fresh reads.
type checks struct {
	// nextAt is when to check next, and giveUpAt is when to stop trying.
	nextAt, giveUpAt time.Time
	// inconclusive counts those that settled nothing, and puzzled counts those that showed what no event has explained.
	inconclusive, puzzled int
}

// checksFrom returns checks that begin at a time. They go on for as long as a turn may wait, since the server may come back.
func (e *Engine) checksFrom(first time.Time) checks {
	return checks{nextAt: first, giveUpAt: e.now.Add(e.limits().MaxWait)}
}

// checkWhenDue asks for a fresh read.
func (s *session) checkWhenDue() {
	if s.ticket != 0 {
		return
	}
	s.wakeAt(s.checks.nextAt)
	if s.e.now.Before(s.checks.nextAt) {
		return
	}
	p, subject := s.plan, s.subject()
	check := fact.Check{Position: p.after, Goal: s.phase != inspecting && s.job().goalToResume() != ""}
	switch s.phase {
	case inspecting:
		check.Position = subject.Position
		for member := range subject.Family() {
			if member.Running() {
				check.Running = append(check.Running, member.ID)
			}
		}
	case checking:
		check.OtherWorkSince = s.longWaitSince(s.e.now)
	}
	s.ticket = subject.send(check)
}

// checked acts on a fresh read.
func (s *session) checked(answer fact.Answer) {
	j, before := s.job(), s.phase
	if errors.Is(answer.Err, fact.ErrGone) && s.phase != inspecting {
		s.becomeEnded(policy.Cancelled("the session was deleted"))
		return
	}
	j.heedCancelMark(answer.Reading.Cancel)
	switch {
	case s.phase != before:
	case s.phase == inspecting:
		s.inspected(answer)
	default:
		j.checkedAfterEnd(answer)
	}
}

// checkedAfterEnd sends the continuation, if the fresh read shows the turn where the plan left it.
func (j *job) checkedAfterEnd(answer fact.Answer) {
	reading := answer.Reading
	continuationStored := reading.Newest == fact.Continuation
	unexplained := reading.Newest == fact.NewerPrompt || reading.Newest == fact.NewerStep || continuationStored && j.phase == checking
	goalChanged := j.goalToResume() != "" && (reading.Goal.ID != j.Goal.ID || reading.Goal.State != j.Goal.State || reading.Goal.Pause != j.Goal.Pause)
	switch {
	case answer.Err != nil:
		j.checkAgain("the server did not answer")
	case reading.Undone:
		j.becomeEnded(policy.Cancelled("undone"))
	case reading.Running:
		j.checkAgain("the session stayed busy")
	case unexplained, goalChanged:
		// Its events should be on their way. If none come, another OpenCode process wrote it.
		j.checkAgainOr(policy.Ending{State: status.Stopped, Cause: "the session has a newer message", Decision: "recovery ended"})
	case reading.OtherWork:
		j.yieldToOtherWork()
	case j.phase == confirming:
		j.sendAgain(continuationStored)
	case !j.delegate():
		j.sendContinuation(false)
	}
}

// checkAgain keeps trying, and ends the turn with the problem once it has waited as long as it may.
func (j *job) checkAgain(problem string) {
	if j.e.now.After(j.checks.giveUpAt) {
		j.becomeEnded(j.plan.Otherwise.Because("unconfirmed", problem))
		return
	}
	j.checks.nextAt = j.e.now.Add(repeatDelay(j.checks.inconclusive))
	j.checks.inconclusive++
}

// checkAgainOr tries a few times, and then gives the turn that ending.
func (j *job) checkAgainOr(end policy.Ending) {
	if j.checks.puzzled++; j.checks.puzzled >= maxPuzzledChecks {
		j.becomeEnded(end)
		return
	}
	j.checks.nextAt = j.e.now.Add(repeatDelay(j.checks.puzzled - 1))
}
