package engine

import (
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/policy"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// decide judges a turn that has ended, and either plans its continuation or closes it.
func (s *session) decide() {
	if s.isSubagent() {
		s.decideSubagent(false)
		return
	}
	j := s.job()
	if j.policy.NeedsCatalog() {
		if j.readCatalog(); j.awaitsCatalog() {
			return
		}
	}
	if j.EndedAs(fact.Stopped) && j.expectsContinuation() {
		j.becomeStandingBy(j.foresight.plan)
		return
	}
	remedy, otherwise := j.remedy()
	if remedy == nil && otherwise.State == status.Done && len(j.waitingSubagents()) == 0 {
		if remedy = j.backlogRemedy(); remedy != nil {
			otherwise = remedy.Otherwise
		}
	}
	switch {
	case remedy == nil && otherwise.State == status.Done && len(j.waitingSubagents()) > 0:
		j.becomeCountingDown(j.planToResumeSubagents())
	case remedy == nil:
		j.becomeEnded(otherwise)
	case j.End.Old && j.Info.Cancel.MessageID == j.End.Position:
		cancelled := policy.Cancelled("recovery cancelled")
		cancelled.Decision = "" // it was logged when it was made
		j.becomeEnded(cancelled)
	case j.End.Old && j.phase != rereading:
		if j.hasCountdownMark() && !j.countdownMarked() {
			otherwise = cutOff(otherwise)
		}
		j.becomeEnded(otherwise)
	default:
		j.stop.heedEscapeAt(j.Turn.TimeOf(j.End))
		j.recover(newPlan(remedy, recovery))
	}
}

// remedy returns what could be done about the turn's end, or nil, and how the turn stands without it.
func (s *session) remedy() (*policy.Remedy, policy.Ending) {
	var remedy *policy.Remedy
	lost := s.EndedAs(fact.CutOff, fact.NotStarted)
	switch loop := s.job().bounds.StoppedLoop; {
	case s.EndedAs(fact.Answered) && loop != "":
		return nil, policy.LoopEnding(loop)
	case s.EndedAs(fact.Answered) && !s.isSubagent() && (s.InGoal() || s.job().goal.cleared):
		return s.job().goalRemedy()
	case s.EndedAs(fact.Answered):
		return s.policy.ForAnswer()
	case s.EndedAs(fact.Failed):
		remedy = s.policy.ForFailure()
	case s.policy.ForLostTurn() != nil:
		remedy = s.policy.ForLostTurn()
	case lost && s.phase == rereading:
		remedy = s.policy.ForCrash()
	case s.EndedAs(fact.CutOff) && s.isSubagent() && s.End.Switchable:
		// A service that restarts resumes the parent, but not a subagent that it was waiting for.
		remedy = s.policy.ForCrash()
	case s.EndedAs(fact.CutOff):
		return nil, policy.Ending{State: status.Stopped, Cause: "interrupted"}
	case lost && s.Prompt.By == fact.ByRecovery:
		return nil, policy.Ending{State: status.Unfinished, Cause: "the continuation did not start"}.Because(policy.NotStartedRule, "")
	case lost:
		return nil, policy.Ending{State: status.Ready}
	case s.EndedAs(fact.Refused) && s.e.unattended:
		return nil, policy.Ending{State: status.Unfinished, Cause: "a permission was refused, and the model gave no answer", ByUser: true, Refused: true}
	default:
		return nil, s.stopEnding()
	}
	return remedy, remedy.Otherwise
}

// recover begins a plan's countdown, unless something forbids it.
func (j *job) recover(p *plan) {
	if end := j.admit(p); end != nil {
		j.goal.leftPaused = j.goal.leftPaused || j.policy.Hopeless(p.Remedy)
		j.becomeEnded(*end)
		if end.State == status.Failed {
			j.recordFailure(status.Failure{Model: p.FailedModel, Cause: end.Cause, Response: "not recovered"})
		}
		return
	}
	j.beginCountdown(p, j.phase == rereading)
}

// beginCountdown starts a plan that has been admitted. After a takeover it goes on with the countdown that was marked.
func (s *session) beginCountdown(p *plan, takenOver bool) {
	if takenOver && s.hasCountdownMark() {
		p.marked = s.Info.Countdown
		s.policy.TakeUp(p.Remedy, p.marked)
	}
	s.becomeCountingDown(p)
	s.schedule()
	s.announce(p)
}

// admit charges a plan to the turn's budget. If the plan cannot be carried out, it returns how the turn stands.
// Of several reasons it gives the one that tells the user most.
func (s *session) admit(p *plan) *policy.Ending {
	refusal := s.job().refusal(p, fact.Continue{})
	var end policy.Ending
	switch {
	case refusal != nil && refusal.ByUser:
		return refusal
	case s.End.Obstacle != "":
		end = p.Otherwise.Because("obstacle", s.End.Obstacle)
	case s.policy.Hopeless(p.Remedy):
		end = p.Otherwise.Because(p.Rule, "")
	case refusal != nil:
		return refusal
	default:
		var allowed bool
		if end, allowed = s.policy.Charge(p.Remedy); allowed {
			return nil
		}
	}
	return &end
}
