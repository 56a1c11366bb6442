package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/policy"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/view"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// plan is a remedy that we have decided on, with how far it has come.
type plan struct {
	*policy.Remedy
	warrant warrant
	// fixed means that the model and the time stay as they are. Otherwise they follow the settings and the pauses.
	fixed bool
	// picked is set if the user has picked the model for it.
	picked *pick
	// counted means that it has been counted among the job's recoveries.
	counted bool
	// after is the position that is continued.
	after string
	// marked is the countdown that we have stored in the session.
	marked api.Countdown

	// target is the subagent that the plan acts on, if that is not the session which has the plan.
	target *session
	// waits are the ends of the retry waits that an interrupt is to cut short, by session.
	waits     map[string]time.Time
	subagents []*subagent
	// resumes are the waiting subagents that the continuation names.
	resumes []*session

	// sends counts our requests for the continuation, and stored says that it has been seen in the session.
	sends  int
	stored bool
	// fallsBack means that it was sent as a move along the chain.
	fallsBack bool
	// eventsMissed means that the stream broke after it was sent, so a stop may have gone unseen.
	eventsMissed bool
}

func newPlan(remedy *policy.Remedy, warrant warrant) *plan {
	return &plan{Remedy: remedy, warrant: warrant}
}

// subject returns the session that the session's plan acts on.
func (s *session) subject() *session { return cmp.Or(s.plan.target, s) }

// announce counts a new plan as a recovery, and logs, records and shows it.
func (s *session) announce(p *plan) {
	j := s.job()
	j.bounds.Recoveries++
	p.counted = true
	wait := max(p.Due.Sub(j.e.now), 0)
	decision := Decision{Message: "recovery planned", SessionID: j.ID, Rule: p.Rule, Reason: p.Cause, Attempt: p.Attempt, Wait: wait, Model: p.NextModel}
	if s.policy.MovesAlongChain(p.Remedy) {
		decision.Message, decision.Fallback = "Failure detected, switching to fallback", true
	}
	j.e.emit(decision)

	shownModel := p.NextModel
	for _, sub := range p.subagents {
		if p.NextModel == j.Models.Model && sub.Model != j.Child(sub.SessionID).Models.Model {
			shownModel = sub.Model
		}
	}
	s.showRecovery(p, shownModel)
	j.latest.Since = j.e.now
	j.recordFailure(status.Failure{Model: p.FailedModel, Cause: p.Cause, Response: s.response(p) + inWords(wait)})
	j.toast(recoveryToast, "🔄 Auto-recovering · "+j.attemptLabel(p))
}

// showRecovery makes a plan the job's latest recovery, which the displays keep in view even if it is over at once.
func (s *session) showRecovery(p *plan, model api.Model) {
	s.job().latest = status.Recovery{Activity: view.Recovery(s.e.policy, p.Remedy, p.Due), Model: model, Switch: model != s.Models.Model}
}

// response says for the journal what the plan does.
func (s *session) response(p *plan) string {
	for _, sub := range slices.Backward(p.subagents) {
		if sub.Model != p.NextModel {
			return "moved a subagent to " + sub.Model.String()
		}
	}
	switch forSubagent := s.isSubagent() || p.target != nil; {
	case forSubagent && p.NextModel != p.FailedModel && p.Purpose == policy.Retry:
		return "moved a subagent to " + p.NextModel.String()
	case forSubagent:
		return "resumed a subagent"
	case p.NextModel != p.FailedModel && p.FailedModel != (api.Model{}):
		return "moved to " + p.NextModel.String()
	case p.Purpose == policy.Compact:
		return "compacted and continued"
	}
	return "continued"
}

func (j *job) attemptLabel(p *plan) string {
	if bound := j.policy.MaxAttempts(p.Remedy); bound > 0 {
		return fmt.Sprintf("%d/%d", p.Attempt, bound)
	}
	return fmt.Sprintf("attempt %d", p.Attempt)
}

// line returns what the user sees of a continuation.
func (j *job) line(p *plan) string {
	changesModel := p.NextModel != j.Models.Model
	switch {
	case p.Purpose == policy.ResumeSubagent:
		return subagentLine(p)
	case changesModel && p.NextModel != p.FailedModel && j.policy.MovesAlongChain(p.Remedy):
		return takeOverLine(p.NextModel, p.Failure)
	case changesModel && p.NextModel == j.policy.OwnModel():
		return j.recoveryLine(p) + " · back on " + p.NextModel.String()
	case changesModel:
		return j.recoveryLine(p) + " · on " + p.NextModel.String()
	}
	return j.recoveryLine(p)
}

func (j *job) recoveryLine(p *plan) string {
	return "🔄 Auto-recovering · " + j.attemptLabel(p) + " · " + p.Cause
}

func takeOverLine(model api.Model, f policy.Failure) string {
	return "🔄 " + model.String() + " takes over · " + f.Cause + " on " + f.FailedModel.String()
}

// inWords says when something is due, as " in 4s", or "" if that is now.
func inWords(wait time.Duration) string {
	if wait = wait.Round(time.Second); wait <= 0 {
		return ""
	}
	return " in " + policy.Span(wait)
}
