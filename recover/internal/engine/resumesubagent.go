package engine

import (
	"slices"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/policy"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/track"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// This file recovers a subagent that has failed, or that we have interrupted in a long wait.
//
// It counts down like any turn. But it is not continued by itself, since its parent would not hear
// of the result on every version of OpenCode. When it is due it is put on its next model, and its
// parent is told to resume it: by a message if the parent runs, and by a continuation if that has ended.

// decideSubagent judges a subagent's end, and begins its countdown if it is to be resumed.
// takenOver means that the job has just become ours, so that an end from before counts too.
func (s *session) decideSubagent(takenOver bool) {
	j := s.job()
	remedy, otherwise := s.remedy()
	recoverable := remedy != nil && remedy.Purpose == policy.Retry && s.End.Switchable && (takenOver || !s.End.Old)
	if !recoverable || !s.isAwaited() || s.repeatsWaitingTwin() {
		s.becomeEnded(otherwise)
		return
	}
	if s.readCatalog(); s.awaitsCatalog() {
		return
	}
	p := newPlan(remedy, recovery)
	if end := s.admit(p); end != nil {
		s.becomeEnded(*end)
		j.recordFailure(status.Failure{Model: p.FailedModel, Cause: "a subagent's " + end.Cause, Response: "not recovered"})
		return
	}
	s.beginCountdown(p, takenOver)
}

// isAwaited reports whether anybody would read the subagent's result.
func (s *session) isAwaited() bool {
	j := s.job()
	givenUp := j.phase == ended && j.ending.State != status.Done
	if givenUp || j.GoalIs(fact.GoalComplete) {
		return false
	}
	for above := s.e.session(s.Parent.ID); above.isSubagent(); above = s.e.session(above.Parent.ID) {
		if above.ending.ByUser {
			return false
		}
	}
	return true
}

// repeatsWaitingTwin reports whether an earlier subagent with the same task waits to be resumed. None does once this one has done any work.
func (s *session) repeatsWaitingTwin() bool {
	return slices.ContainsFunc(s.Parent.Children, func(other *track.Session) bool {
		return s.Repeats(other) && s.e.session(other.ID).phase == countingDown
	})
}

// twinState says what has become of the subagents that its parent has started for the same task since it ended.
// One is under way while it has done nothing yet. It has taken over once it has.
func (s *session) twinState() (underWay, tookOver bool) {
	for _, twin := range s.Parent.Children {
		if twin.Repeats(s.Session) {
			underWay, tookOver = underWay || twin.Running(), tookOver || twin.Steps > 0
		}
	}
	return underWay, tookOver
}

// isStillWanted reports whether a subagent that has ended is to be resumed, if its countdown goes on.
func (s *session) isStillWanted() bool {
	_, tookOver := s.twinState()
	return s.isAwaited() && !tookOver
}

// awaitParent is a subagent's countdown. It keeps the model and the time current until the parent has been told.
func (s *session) awaitParent() {
	j, p := s.job(), s.plan
	if !s.End.Switchable {
		s.awaitDelegation()
		return
	}
	if !s.isStillWanted() || s.markWasWithdrawn() || j.refusalAs(Leader, p, fact.Continue{}) != nil {
		s.becomeEnded(p.Otherwise)
		return
	}
	before := p.Due
	s.schedule()
	s.markCountdown()
	// Its parent has been reviewed already, and plans by this time.
	s.e.reviewAll = s.e.reviewAll || !p.Due.Equal(before)
}

// waitingSubagents returns the sessions below this one that it would have to be told of.
// Those below a subagent that runs or waits itself are that one's to resume.
func (s *session) waitingSubagents() (waiting []*session) {
	for _, tracked := range s.Children {
		child := s.e.session(tracked.ID)
		switch {
		case child.awaitsResume():
			waiting = append(waiting, child)
		case child.settled():
			waiting = append(waiting, child.waitingSubagents()...)
		}
	}
	return waiting
}

func (s *session) awaitsResume() bool {
	if s.phase != countingDown || !s.End.Switchable {
		return false
	}
	twinUnderWay, _ := s.twinState()
	return !twinUnderWay
}

// planToResumeSubagents returns a plan that tells the session of its waiting subagents when the first is due, or nil if none waits.
func (s *session) planToResumeSubagents() *plan {
	waiting := s.waitingSubagents()
	if len(waiting) == 0 {
		return nil
	}
	first := slices.MinFunc(waiting, func(a, b *session) int { return a.plan.Due.Compare(b.plan.Due) }).plan
	p := newPlan(s.policy.ForSubagent(first.Remedy), first.warrant)
	// The subagent's own plan has been counted.
	p.counted = true
	return p
}

// againstWaitingSubagents plans to tell a running session of them.
func (s *session) againstWaitingSubagents() *plan {
	ending := !s.isSubagent() && s.job().finishing
	if !s.Started || s.Wait != nil || ending || len(s.toldOf) > 0 {
		return nil
	}
	return s.planToResumeSubagents()
}

// dueSubagents returns the waiting subagents that a message sent now is to name. After F5 that is all of them.
func (s *session) dueSubagents(p *plan) []*session {
	return slices.DeleteFunc(s.waitingSubagents(), func(child *session) bool {
		return p.warrant != retryKey && child.plan.Due.After(s.e.now)
	})
}

// describeSubagents returns due subagents for a command to this session. One
// that is further down is given below the subagents that stand between.
func (s *session) describeSubagents(due []*session) (described []fact.Subagent) {
	for _, tracked := range s.Children {
		child := s.e.session(tracked.ID)
		if slices.Contains(due, child) {
			model := child.plan.NextModel
			described = append(described, fact.Subagent{SessionID: child.ID, Model: model, Variant: child.policy.Variant(model)})
		} else if below := child.describeSubagents(due); len(below) > 0 {
			described = append(described, fact.Subagent{SessionID: child.ID, Model: child.Models.Model, Below: below})
		}
	}
	return described
}

// tellOfSubagents acts on a check that shows the session running.
func (s *session) tellOfSubagents(p *plan) {
	due := s.dueSubagents(p)
	order := fact.Tell{Position: s.Position, Line: subagentLine(p), Notice: p.Notice(), Subagents: s.describeSubagents(due)}
	if _, refusal := s.pass(p, order, true); refusal == nil {
		s.toldOf = due
		s.job().note(Decision{Message: "telling the model to resume a subagent", Rule: p.Rule, Reason: p.Cause})
	}
}

func subagentLine(p *plan) string { return "🔄 Resuming a subagent · " + p.Cause }

// tellFailed lets the session be told again, a little later.
func (s *session) tellFailed() {
	s.toldOf, s.leaveAloneUntil = nil, s.e.now.Add(leaveAloneDelay)
}

// handedBack ends the countdowns of subagents of which their parent has now heard.
// Whether it resumes them is up to it. One that it leaves is remarked on as failed.
func (j *job) handedBack(subagents []*session) (some bool) {
	for _, child := range subagents {
		if child.phase == countingDown {
			child.becomeEnded(child.plan.Otherwise)
			child.awaitsCall, some = true, true
		}
	}
	return some
}

// judgeAgainIfUncalled is for a lost connection. A server that died may have cut off the very call with which
// the parent was resuming this subagent, and the model need not repeat it. So the parent is told again.
func (s *session) judgeAgainIfUncalled() {
	if s.awaitsCall && s.phase == ended {
		s.become(phaseState{phase: running, ending: s.ending, awaitsCall: true})
	}
}

// leaveUncalledSubagents is for the user's next job, which must not be told to resume the subagents of an earlier one.
func (j *job) leaveUncalledSubagents() {
	for member := range j.family() {
		if member.awaitsCall {
			member.becomeEnded(member.ending)
		}
	}
}

// markedSubagents returns the subagents in which some wrapper has marked a countdown.
func (j *job) markedSubagents() (marked []*session) {
	for member := range j.family() {
		if member.isSubagent() && member.hasCountdownMark() {
			marked = append(marked, member)
		}
	}
	return marked
}
