package engine

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/activity"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// longestCause bounds the text of a request.
const longestCause = 200

// activity says what a top-level session is doing.
func (e *Engine) activity(s *session) status.Activity {
	for member := range s.family() {
		if len(member.requests) > 0 {
			return needsYou(member.requests[0])
		}
	}
	switch s.phase {
	case countingDown:
		return e.recovering(s.plan, s.plan.due)
	case interrupting, standingBy, checking, confirming:
		if s.plan.purpose != halt {
			return e.recovering(s.plan, time.Time{})
		}
	case delegating:
		return e.besideTurn(s, status.Activity{State: status.Waiting, Since: s.plan.since, Heard: e.now})
	case idle, ended:
		return e.afterTurn(s)
	}
	if s.wait != nil {
		return e.retrying(s)
	}
	return e.atWork(s)
}

// afterTurn shows the ending, unless something still runs and nothing has gone wrong.
func (e *Engine) afterTurn(s *session) status.Activity {
	end := s.ending
	now := status.Activity{State: end.state, Cause: end.cause, Detail: end.detail, NextStep: end.nextStep}
	if s.phase == idle || s.info.Undone {
		now = status.Activity{State: status.Ready}
	}
	if now.State == status.Done || now.State == status.Ready || len(s.shells.User) > 0 {
		return e.besideTurn(s, now)
	}
	return now
}

// besideTurn adds the shells and subagents that run outside any step of the session's. With none it returns now.
func (e *Engine) besideTurn(s *session, now status.Activity) status.Activity {
	tools := slices.Concat(now.Tools, s.shells.User)
	for _, child := range s.children {
		if child.inBackground() {
			doing := e.atWork(child)
			tools = append(tools, status.Tool{Name: "task", Since: child.began, Background: true, Subagent: &doing})
		}
	}
	for _, shell := range s.shells.Background {
		shell.Background = true
		tools = append(tools, shell)
	}
	if len(tools) == 0 {
		return now
	}
	if now.State != status.UsingTools {
		now = status.Activity{State: status.UsingTools, Since: tools[0].Since}
	}
	now.Tools = tools
	return now
}

// atWork describes a session in mid-turn, with the subagents that it waits for.
func (e *Engine) atWork(s *session) status.Activity {
	switch {
	case len(s.requests) > 0:
		return needsYou(s.requests[0])
	case s.wait != nil:
		f := s.wait.failure
		return status.Activity{State: status.Retrying, Attempt: s.wait.Attempt, Next: s.wait.Next, Cause: f.detail, Detail: f.detail, SafeCause: f.Cause}
	case s.working == nil:
		// The turn has ended or lost its server, and is yet to be judged.
		return status.Activity{State: status.Waiting, Since: s.touched, Heard: s.touched}
	}
	working := s.working
	now := status.Activity{State: working.State, Since: working.Since, Tokens: working.Tokens, Heard: s.heard}
	for _, tool := range working.Tools {
		shown := tool.Tool
		if child := s.child(tool.SessionID); child != nil && child.running() {
			doing := e.atWork(child)
			shown.Subagent = &doing
		}
		now.State, now.Since, now.Tools = status.UsingTools, working.StepBegan, append(now.Tools, shown)
	}
	return now
}

// retrying describes a top-level session's retry wait, which ends early if a fallback
// is free before. One beyond recover.maxWaitMs is left to go on, but is as good as a failure.
func (e *Engine) retrying(s *session) status.Activity {
	now := e.atWork(s)
	if at := e.waitEndsAt(s); !at.IsZero() && (e.role(s) == Leader || e.role(s) == Follower) {
		now.Next = at
	}
	if now.Next.Sub(e.now) <= e.settings.Recover.MaxWait {
		return now
	}
	return status.Activity{
		State: status.Failed, Cause: lastingUntil("OpenCode waits", now.Next.In(e.now.Location())),
		Detail: now.Detail, NextStep: s.wait.failure.NextStep, Next: now.Next,
	}
}

func (e *Engine) recovering(p *plan, next time.Time) status.Activity {
	return status.Activity{
		State: status.Recovering, Since: p.since, Cause: p.Cause, SafeCause: p.Cause, Detail: p.detail,
		Attempt: p.attempt, MaxAttempts: e.maxAttempts(p), Next: next,
	}
}

func needsYou(request fact.Request) status.Activity {
	if request.Tool == "" {
		return status.Activity{State: status.NeedsYou, Cause: activity.Shorten(request.Question, longestCause), SafeCause: "a question"}
	}
	what := "permission for " + activity.Shorten(request.Tool, longestCause/4)
	now := status.Activity{
		State: status.NeedsYou, SafeCause: what,
		Cause: activity.Shorten(strings.TrimSpace(what+" "+strings.Join(request.Targets, ", ")), longestCause),
	}
	if isShell := request.Tool == "bash" || request.Tool == "shell"; isShell && len(request.Targets) > 0 {
		now.SafeCause = strings.TrimSpace(what + " " + program(request.Targets[0]))
	}
	return now
}

// program returns the name of the program that a command line runs, or "" if
// that cannot be told for sure from the secrets that may stand before it.
func program(command string) string {
	const longestName = 32
	for word := range strings.FieldsSeq(command) {
		if strings.ContainsAny(word, "\"'`\\$({") {
			return ""
		}
		if !strings.Contains(word, "=") {
			if name := path.Base(word); len(name) <= longestName && !strings.ContainsAny(word, ":@") {
				return name
			}
			return ""
		}
	}
	return ""
}
