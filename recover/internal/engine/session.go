package engine

import (
	"iter"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/moment"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/policy"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/track"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/view"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// session is a tracked session, with the phase that its turn is in.
type session struct {
	e *Engine
	*track.Session
	policy *policy.Turn
	phaseState
	// jobIfTopLevel is unused once the session is known to have a parent. Use the job method.
	jobIfTopLevel *job

	// wake is when the session next needs a review.
	wake time.Time
	// leaveAloneUntil keeps the engine from acting on the running turn, after a check or an interrupt went wrong.
	leaveAloneUntil time.Time
	doubt           doubt
	// toldOf are the subagents that a Tell names, until that has been delivered or the turn has ended.
	toldOf []*session
	// readSkipped means that the session's newest Load was OnlyIfSubagent.
	readSkipped bool
	// switchAsked means that Switch was given for the present retry wait.
	switchAsked bool
	// giveBackAsked means that GiveBack was given for the present Borrowed model or StrayMark.
	giveBackAsked bool
}

// job is a top-level session, with what holds for it and its subagents together.
type job struct {
	*session
	stop    userStop
	owner   ownership
	bounds  policy.Bounds
	backlog backlog
	goal    goalHistory
	// switchedAt is when a model or its mark last changed while the job stood ended.
	switchedAt time.Time
	// finishing means that the newest step is the one with which the top-level turn ends.
	finishing bool

	// These are for the displays.
	recoveries int
	latest     status.Recovery
	endedAt    time.Time
	recorder   view.Recorder
}

// job returns the job that the session is part of.
func (s *session) job() *job { return s.e.session(s.Root().ID).jobIfTopLevel }

func (s *session) isSubagent() bool { return s.Parent != nil }

// family yields the session and then all those below it.
func (s *session) family() iter.Seq[*session] {
	return func(yield func(*session) bool) {
		for member := range s.Family() {
			if !yield(s.e.session(member.ID)) {
				return
			}
		}
	}
}

// child returns the child with that id, or nil.
func (s *session) child(id string) *session {
	if s.Child(id) == nil {
		return nil
	}
	return s.e.session(id)
}

// settled reports whether nothing is going on or planned.
func (s *session) settled() bool { return s.phase == idle || s.phase == ended }

// wakeAt asks for a review at a time, unless that has passed.
func (s *session) wakeAt(at time.Time) {
	if at.After(s.e.now) {
		s.wake = moment.Earliest(s.wake, at)
	}
}

// renew gives the job fresh bounds and budgets, and lifts the user's stop. It is for a new prompt, and for F5 after an end.
func (j *job) renew() {
	j.bounds, j.finishing, j.doubt = policy.Bounds{Waived: j.Turn.Spent, Since: j.e.now}, false, doubt{}
	j.goal.cleared, j.goal.outlivesStop = false, false
	if j.InGoal() {
		j.bounds.Round, j.bounds.MaxRounds = j.Goal.Round, j.Goal.MaxRounds
	}
	j.stop.lift()
	j.policy.Renew()
}

// review brings the phases of the job's sessions into line with what is known, and takes the next steps.
func (j *job) review() {
	for member := range j.family() {
		member.wake = time.Time{}
	}
	if !j.TopLevel() {
		return
	}
	j.heedCancelMark(j.Info.Cancel)
	for member := range j.family() {
		member.dropOvertakenPlan()
	}
	// While the link is not online events may be missing. Every job is reviewed when it is online again.
	for j.e.online() && j.advanceFamily() {
	}
	if j.e.online() {
		j.wakeAt(j.view().NextChange())
		if j.goesOn() {
			j.wakeAt(j.policy.TimeIsUpAt(j.bounds))
		}
		j.tendLock()
	}
	j.recordChange()
}

// advanceFamily takes one step for the first session that has one to take, and reports whether a phase has changed.
func (j *job) advanceFamily() (changed bool) {
	for member := range j.family() {
		before := member.phase
		if member.advance(); member.phase != before {
			return true
		}
	}
	return false
}

// advance takes the next step of the session's phase, if it is time.
func (s *session) advance() {
	switch j := s.job(); s.phase {
	case running:
		if s.End == nil {
			s.watch()
		} else {
			s.decide()
		}
	case inspecting, checking, confirming:
		s.checkWhenDue()
	case interrupting:
		s.awaitInterrupt()
	case countingDown:
		if s.isSubagent() {
			s.awaitParent()
		} else {
			j.countDown()
		}
	case delegating:
		j.awaitSubagents()
	case standingBy:
		j.standBy()
	case rereading:
		j.awaitReread()
	case ended:
		if s.mayFollowMark() {
			s.followMark()
		} else if !s.isSubagent() {
			j.tidyUp()
		}
	}
}
