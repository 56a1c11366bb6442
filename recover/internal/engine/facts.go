package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/moment"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/policy"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// This file hands each fact to package track, and does what follows from it for budgets, claims and plans.

func (e *Engine) told(told fact.Fact) {
	switch body := told.Body.(type) {
	case fact.Connected:
		e.connected(body)
	case fact.Disconnected:
		e.disconnected()
	case fact.Unusable:
		e.linkDown(LinkDown{Link: status.Unsupported, Problem: body.Reason})
	case fact.Reloaded:
		// It is not read now, since that would make OpenCode load the folder again.
		delete(e.catalogAsked, body.Directory)
	case fact.ToolsLost:
		e.toolsLost(body)
	case fact.Deleted:
		if s := e.sessions[told.SessionID]; s != nil {
			s.deleted()
		}
	default:
		s := e.session(told.SessionID)
		s.learn(body)
		s.job().review()
	}
}

// toolsLost notes the death of an MCP server in each job of its folder that goes on.
func (e *Engine) toolsLost(lost fact.ToolsLost) {
	for _, s := range e.sessions {
		concerned := s.TopLevel() && s.Info.Directory == lost.Directory && s.job().goesOn()
		if concerned && !slices.Contains(s.Turn.LostServers, lost.Server) {
			s.Turn.LostServers = append(s.Turn.LostServers, lost.Server)
		}
	}
}

func (s *session) learn(body fact.Body) {
	endBefore, goalBefore := s.End, s.Goal
	wasInGoal := s.GoalIs(fact.GoalActive) || s.GoalIs(fact.GoalPaused)
	if prompt, ok := body.(fact.Prompted); ok && prompt.Dequeued && !s.isSubagent() {
		s.job().queueMovesOn(prompt.Failure)
	}
	if news := s.Apply(body, s.e.now); !news {
		return
	}
	if endBefore != nil && s.End == nil {
		s.wentOnAfter(endBefore, body)
	}
	switch body := body.(type) {
	case fact.Unread:
		s.load()
	case fact.Described:
		s.described()
	case fact.ModelSet:
		s.giveBackAsked = false
		if j := s.job(); j.phase == ended {
			j.switchedAt = s.e.now
		}
	case fact.Prompted:
		s.prompted(body)
	case fact.StepEnded:
		s.stepEnded(body)
	case fact.Working:
		s.shareModel(body.Model)
	case fact.WaitingToRetry:
		s.waitingToRetry(body)
	case fact.TurnEnded:
		s.policy.TurnEnded()
		s.toldOf = nil
	case fact.Goal:
		if !s.isSubagent() {
			s.job().goalChanged(goalBefore, wasInGoal)
		}
	case fact.TellDelivered:
		if j := s.job(); j.handedBack(s.toldOf) {
			j.recoveries++
		}
		s.toldOf = nil
	case fact.StopAsked:
		if !s.isSubagent() {
			s.job().cancelPlan("recovery cancelled")
		}
	}
}

// wentOnAfter takes the fact with which a session that had ended is at work again.
func (s *session) wentOnAfter(end *fact.TurnEnded, body fact.Body) {
	// A stop that makes way for a prompt which the user had queued is no stop of that prompt.
	if _, prompted := body.(fact.Prompted); !prompted && end.Outcome == fact.Stopped && s.UserPromptQueued() && !s.isSubagent() {
		s.job().stop.lift()
	}
	if s.phase == interrupting {
		s.abandonPlan("the session runs again")
	}
}

// load reads the session's past, unless that is already under way.
func (s *session) load() {
	if !s.hasErrand(loadErrand) {
		// Only a read shows whether a session is a subagent of ours.
		s.readSkipped = s.e.skipsOthers() && s.job().owner.claimedAt.IsZero() && s.job().owner.takingOver == nil
		s.startErrand(loadErrand, fact.Load{OnlyIfSubagent: s.readSkipped})
	}
}

func (s *session) described() {
	if s.Info.ParentID == "" {
		return
	}
	if parent := s.e.session(s.Info.ParentID); s.Attach(parent.Session) && !parent.Described {
		parent.learn(fact.Unread{Directory: s.Info.Directory})
	}
}

func (s *session) deleted() {
	j := s.job()
	if s.TopLevel() && !s.settled() {
		s.becomeEnded(policy.Cancelled("the session was deleted"))
		j.recordChange()
	}
	s.e.forget(s)
	if s.isSubagent() {
		j.review()
	}
}

func (s *session) prompted(prompt fact.Prompted) {
	if s.isSubagent() {
		return
	}
	j := s.job()
	switch prompt.By {
	case fact.ByUser:
		j.userPrompted(prompt)
	case fact.ByRecovery:
		j.recoveries++
		j.stop.continuationStored(s.e.now)
		j.continuationStored()
	case fact.ByOpenCode:
		if j.goal.underWay {
			j.policy.RoundBegan()
		}
	}
	j.finishing, j.goal.underWay = false, j.GoalIs(fact.GoalActive)
}

func (j *job) userPrompted(prompt fact.Prompted) {
	j.recoveries, j.latest, j.endedAt = 0, status.Recovery{}, time.Time{}
	before, escapedAt := j.bounds, j.stop.escapedAt
	j.renew()
	// The prompt may reach us only after the Esc Esc that was meant for it.
	if !prompt.Queued && prompt.At.Before(escapedAt) {
		j.stop.escapedAt = escapedAt
	}
	j.bounds.Since = j.Turn.Began
	// The limits on cost, tokens, time and rounds are for the whole job, which includes its queue and all of a goal.
	if prompt.Dequeued || j.goal.underWay {
		j.bounds.Spent, j.bounds.Since = before.Spent, moment.Earliest(before.Since, j.bounds.Since)
	}
	if j.goal.underWay {
		j.bounds.WaivedRounds = before.WaivedRounds
	}
	if !prompt.Queued && !prompt.Old {
		j.backlog = backlog{}
		j.leaveUncalledSubagents()
	}
	j.owner.takePrompt(prompt, j.isJoinedBy(prompt))
	switch {
	case j.phase == interrupting && prompt.Queued:
		// Our interrupt leaves it unanswered, so the continuation has to answer it.
		if j.plan.Purpose == policy.Halt {
			j.plan.Purpose, j.plan.warrant = policy.Retry, recovery
		}
	case j.plan != nil:
		j.abandonPlan("the session has a newer message")
	}
}

func (s *session) stepEnded(step fact.StepEnded) {
	if step.Old {
		return
	}
	j := s.job()
	j.bounds.Spend(step)
	j.finishing = !s.isSubagent() && step.Last
	j.leaveAloneUntil, s.leaveAloneUntil = time.Time{}, time.Time{}
	for below := range s.family() {
		below.awaitsCall = false
	}
	s.policy.StepEnded(step)
	j.recordStep(step)
	j.overtakeCountdowns(step)
	if step.Kind != fact.Empty {
		s.e.steps++
	}
}

// shareModel counts a subagent's model among the job's, if it is one that we have just moved the subagent to.
func (s *session) shareModel(model api.Model) {
	if j := s.job(); s.isSubagent() && j.latest.Switch && j.latest.Model == model {
		j.Turn.UseModel(model)
	}
}

func (s *session) waitingToRetry(wait fact.WaitingToRetry) {
	j := s.job()
	s.shareModel(wait.Model)
	s.switchAsked = false
	s.policy.JudgeWait()
	j.policy.SetAside(s.policy.WaitFailure)
	j.toast(retryToast, fmt.Sprintf("⚠️ Retrying · attempt %d", wait.Attempt))
	j.recordFailure(status.Failure{
		Model: wait.Model, Cause: s.policy.WaitFailure.Cause, RepeatsTools: wait.RepeatsTools,
		Response: "OpenCode retries" + inWords(wait.Next.Sub(s.e.now)),
	})
}
