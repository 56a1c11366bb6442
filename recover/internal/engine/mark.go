package engine

import (
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/policy"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// This file keeps the mark by which other wrappers know of a countdown. One that did
// not see the failure would otherwise show nothing, and let Esc Esc pass unheeded.

// markCountdown records our countdown in its session. A parent that only waits for its subagent leaves that to the subagent.
func (s *session) markCountdown() {
	p := s.plan
	mark := api.Countdown{MessageID: p.after, Due: api.Millis(p.Due.UnixMilli()), Attempt: p.Attempt, Model: p.NextModel}
	ours := s.job().role() == Leader && p.warrant == recovery && p.Purpose != policy.ResumeSubagent
	othersCouldShowIt := s.e.part.Joinable && p.Due.Sub(s.e.now) > shortCountdown
	if ours && othersCouldShowIt && mark != p.marked {
		p.marked = mark
		s.startErrand(markCountdownErrand, fact.MarkCountdown{Countdown: mark})
	}
}

// unmarkCountdown takes back the mark of a plan that is over, unless the turn has moved past the mark anyway.
func (s *session) unmarkCountdown() {
	p := s.plan
	inherited := p.warrant == markedRecovery && s.job().role() == Leader && s.Info.Countdown.MessageID == p.after
	if (p.marked != api.Countdown{} || inherited) && s.Position == p.after {
		// The job's Cancel mark goes first. A wrapper that saw a subagent's countdown just vanish would show the job as done.
		unmark := s.command(fact.MarkCountdown{})
		unmark.After = s.job().ID
		s.e.startErrand(errandKey{kind: markCountdownErrand, sessionID: s.ID}, unmark)
	}
}

// hasCountdownMark reports whether some wrapper has marked a countdown for the turn's end.
func (s *session) hasCountdownMark() bool {
	return s.End != nil && s.Info.Countdown.MessageID == s.End.Position
}

// countdownMarked is hasCountdownMark, for a countdown that has yet to run out.
func (s *session) countdownMarked() bool {
	return s.hasCountdownMark() && s.Info.Countdown.Due.Time().After(s.e.now)
}

// markWasWithdrawn reports whether the wrapper whose countdown we follow has called it off.
func (s *session) markWasWithdrawn() bool {
	return s.plan.warrant == markedRecovery && s.Info.Countdown.MessageID != s.plan.after
}

// mayFollowMark reports whether the ended turn has another wrapper's countdown, which this one is to show.
func (s *session) mayFollowMark() bool {
	j := s.job()
	if !s.countdownMarked() || j.role() == Leader {
		return false
	}
	remedy, _ := s.remedy()
	if remedy == nil || s.isSubagent() && !s.isStillWanted() {
		return false
	}
	return j.refusalAs(Leader, newPlan(remedy, markedRecovery), fact.Continue{}) == nil
}

// followMark shows the countdown that another wrapper has marked for the turn.
func (s *session) followMark() {
	remedy, _ := s.remedy()
	p := newPlan(remedy, markedRecovery)
	s.becomeCountingDown(p)
	s.schedule()
	s.showRecovery(p, p.NextModel)
	s.job().note(Decision{Message: "recovery planned by another wrapper"})
}
