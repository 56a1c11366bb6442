package view

import (
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/policy"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/track"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// activity says what the job is doing.
func (j Job) activity() status.Activity {
	s := j.Session
	for member := range s.Family() {
		if len(member.Requests) > 0 {
			return needsYou(member.Requests[0])
		}
	}
	switch j.Stage {
	case CountingDown:
		return Recovery(j.Policy, j.Remedy, j.Remedy.Due)
	case Recovering:
		return Recovery(j.Policy, j.Remedy, time.Time{})
	case AwaitingSubagents:
		return j.withBackground(status.Activity{State: status.Waiting, Since: j.Remedy.Since, Heard: j.Now})
	case NoTurn, Ended:
		return j.afterTurn()
	}
	if s.Wait != nil {
		return j.retrying()
	}
	return j.atWork(s)
}

// Recovery describes a remedy. next is when it is due, or the zero time if it is being carried out.
func Recovery(p *policy.Policy, r *policy.Remedy, next time.Time) status.Activity {
	return status.Activity{
		State: status.Recovering, Since: r.Since, Cause: r.Cause, SafeCause: r.Cause, Detail: r.Detail,
		Attempt: r.Attempt, MaxAttempts: p.MaxAttempts(r), Next: next,
	}
}

// afterTurn shows the ending, unless something still runs and nothing has gone wrong.
func (j Job) afterTurn() status.Activity {
	end := j.Ending
	now := status.Activity{State: end.State, Cause: end.Cause, Detail: end.Detail, NextStep: end.NextStep, ByUser: end.ByUser || end.AtLimit}
	if j.Stage == NoTurn || j.Session.Info.Undone {
		now = status.Activity{State: status.Ready}
	}
	if now.State == status.Done && j.Session.GoalIs(fact.GoalActive) {
		return j.withBackground(status.Activity{State: status.Waiting, Since: j.EndedAt, Heard: j.Now})
	}
	if until := j.shellsAwaitedUntil(); !until.IsZero() && !j.Now.Before(until) && len(j.Session.Shells.User) == 0 {
		now.Tools = j.backgroundShells()
		return now
	}
	if now.State == status.Done || now.State == status.Ready || len(j.Session.Shells.User) > 0 {
		return j.withBackground(now)
	}
	return now
}

// withBackground shows the shells and subagents that run outside any step of the session's. With none it returns otherwise.
func (j Job) withBackground(otherwise status.Activity) status.Activity {
	s := j.Session
	tools := slices.Clone(s.Shells.User)
	for _, child := range s.Children {
		if child.InBackground() {
			doing := j.atWork(child)
			tools = append(tools, status.Tool{Name: "task", Since: child.Turn.Began, Background: true, Subagent: &doing})
		}
	}
	if tools = append(tools, j.backgroundShells()...); len(tools) == 0 {
		return otherwise
	}
	return status.Activity{State: status.UsingTools, Since: tools[0].Since, Tools: tools}
}

// backgroundShells returns the commands that the job's models have left in the background.
func (j Job) backgroundShells() (shells []status.Tool) {
	for member := range j.Session.Family() {
		for _, shell := range member.Shells.Background {
			shell.Background = true
			shells = append(shells, shell)
		}
	}
	return shells
}

// atWork describes a session in mid-turn, with the subagents that it waits for.
func (j Job) atWork(s *track.Session) status.Activity {
	switch {
	case len(s.Requests) > 0:
		return needsYou(s.Requests[0])
	case s.Wait != nil:
		f := j.Of(s).WaitFailure
		return status.Activity{State: status.Retrying, Attempt: s.Wait.Attempt, Next: j.Of(s).WaitEnds(), Cause: f.Detail, Detail: f.Detail, SafeCause: f.Cause}
	case s.Working == nil:
		// The turn has ended or lost its server, and is yet to be judged.
		return status.Activity{State: status.Waiting, Since: s.Touched, Heard: s.Touched}
	}
	working := s.Working
	now := status.Activity{State: working.State, Since: working.Since, Tokens: working.Tokens, Heard: s.Heard}
	for _, tool := range working.Tools {
		shown := tool.Tool
		if child := s.Child(tool.SessionID); child != nil && child.Running() {
			doing := j.atWork(child)
			shown.Subagent = &doing
		}
		now.State, now.Since, now.Tools = status.UsingTools, working.StepBegan, append(now.Tools, shown)
	}
	return now
}

// retrying describes the top-level session's retry wait, which ends early if a fallback is free before.
// A wait beyond recover.maxWaitMs is left to go on, but is shown as a failure.
func (j Job) retrying() status.Activity {
	now := j.atWork(j.Session)
	if !j.WaitsEndAt.IsZero() {
		now.Next = j.WaitsEndAt
	}
	if now.Next.Sub(j.Now) <= j.Settings.Recover.MaxWait {
		return now
	}
	return status.Activity{
		State: status.Failed, Cause: policy.LastingUntil("OpenCode waits", now.Next.In(j.Now.Location())),
		Detail: now.Detail, NextStep: j.WaitFailure.NextStep, Next: now.Next,
	}
}
