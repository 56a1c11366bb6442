package engine

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/activity"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/classify"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// loopingAfter is how many empty replies in a row are taken for a loop.
const loopingAfter = 5

// Snapshot returns the state at now. It shares no memory with the engine.
func (e *Engine) Snapshot(now time.Time) status.Snapshot {
	e.now = now
	snapshot := status.Snapshot{
		Link: e.link, LinkProblem: e.linkProblem, Warnings: slices.Clone(e.warnings),
		Connected: e.everConnected, Following: e.role == Follower, Steps: e.steps,
	}
	below := map[string][]*activity.Session{}
	for s := range e.sessions.All() {
		if root := e.sessions.Root(s); root != s {
			below[root.ID] = append(below[root.ID], s)
		}
	}
	for _, t := range e.turns {
		snapshot.Sessions = append(snapshot.Sessions, e.describe(t, below[t.ID]))
	}
	slices.SortFunc(snapshot.Sessions, func(a, b status.Session) int {
		return cmp.Or(b.Prompted.Compare(a.Prompted), strings.Compare(a.ID, b.ID))
	})
	return snapshot
}

func (e *Engine) describe(t *turn, subagents []*activity.Session) status.Session {
	session := status.Session{
		ID: t.ID, Directory: t.Directory, Title: t.Info.Title, Activity: e.activity(t),
		Started: t.Started, Ended: t.Ended, Recoveries: t.Continuations, Latest: t.latest, LastMessage: t.anchor(),
		Looping: t.EmptyReplies >= loopingAfter,
	}
	if t.Typed != nil {
		session.Prompted = t.Typed.At
	}
	if t.Prompt != nil {
		session.Agent, session.Model = t.Prompt.Agent, t.Prompt.Asked.Model
		if t.plan != nil {
			session.Model = t.plan.model
		}
		if session.Model != e.home(t) {
			session.TookOver = cmp.Or(t.leftFor, "limit")
		}
	}
	if reply := t.Current(); reply != nil && t.plan == nil {
		session.Model = reply.Model
		session.Refused = session.State == status.Stopped && reply.Refused
	}
	slices.SortFunc(subagents, func(a, b *activity.Session) int { return strings.Compare(a.ID, b.ID) })
	for _, subagent := range subagents {
		session.SubagentTitles = append(session.SubagentTitles, subagent.Info.Title)
		session.Looping = session.Looping || subagent.EmptyReplies >= loopingAfter
		if len(subagent.Requests) > 0 && session.State != status.NeedsYou {
			session.Activity = needsYou(subagent.Requests[0])
		}
	}
	return session
}

func (e *Engine) activity(t *turn) status.Activity {
	reply := t.Current()
	switch p := t.plan; {
	case p != nil && !p.interrupts:
		return e.recovering(p)
	case t.Status.Type == api.Retry && len(t.Requests) == 0:
		return e.retrying(t)
	case t.Status.Running() || t.crashed:
		return e.running(t.Session, true)
	case t.Info.Revert != nil:
		return status.Activity{State: status.Ready}
	case t.ending.anchor != "" && t.ending.anchor == t.anchor():
		return status.Activity{State: t.ending.state, Cause: t.ending.cause, Detail: t.ending.detail}
	case t.Error.Aborted():
		return status.Activity{State: status.Stopped}
	case t.Error != nil && e.now.Before(t.looseErrorDue()):
		return e.running(t.Session, true)
	case t.Error != nil:
		return e.failed(*t.Error)
	case reply == nil && t.Prompt != nil && t.Prompt.Ran:
		return status.Activity{State: status.Stopped}
	case reply == nil && t.Prompt != nil && e.now.Before(t.Prompt.At.Add(startGrace)):
		return status.Activity{State: status.Waiting, Since: t.Prompt.At, Heard: t.Prompt.At}
	case reply == nil || !reply.Witnessed:
		return status.Activity{State: status.Ready}
	case reply.Error != nil && !reply.Error.Aborted():
		return e.failed(*reply.Error)
	case finished(reply):
		return status.Activity{State: status.Done}
	}
	return status.Activity{State: status.Stopped}
}

func (e *Engine) recovering(p *plan) status.Activity {
	now := status.Activity{State: status.Recovering, Since: p.since, Cause: p.verdict.Cause, Detail: p.detail, Attempt: p.attempt, MaxAttempts: e.maxAttempts(p)}
	if p.stage == waiting && p.probes == 0 {
		now.Next = p.due
	}
	return now
}

// retrying describes OpenCode's own wait, which ends early if a fallback is free
// before. One beyond maxWaitMs is left to go on, but is as good as a failure.
func (e *Engine) retrying(t *turn) status.Activity {
	now := e.running(t.Session, true)
	if t.parked.next == t.Status.Next && !t.parked.endsAt.IsZero() {
		now.Next = t.parked.endsAt
	}
	if now.Next.Sub(e.now) <= e.settings.Recover.MaxWait {
		return now
	}
	return status.Activity{State: status.Failed, Cause: lasting("OpenCode waits", now.Next.In(e.now.Location())), Detail: now.Cause, Next: now.Next}
}

func (e *Engine) failed(err api.Error) status.Activity {
	return status.Activity{State: status.Failed, Cause: e.rules.Classify(err, false, e.now).Cause, Detail: classify.Summary(err)}
}

// finished reports whether reply is a turn's proper end.
func finished(reply *activity.Reply) bool {
	if reply == nil || !reply.Completed() || reply.Error != nil {
		return false
	}
	// A shell command typed with "!" is stored as one call with no finish reason.
	shell := reply.Finish == "" && !reply.Retried && len(reply.Tools) == 1 && !reply.Tools[0].CutOff
	return shell || bool(reply.Structured) || reply.Succeeded() && reply.Finish != "tool-calls"
}

// running describes a session in mid-turn and, if asked, the subagents that it waits for.
func (e *Engine) running(s *activity.Session, withSubagents bool) status.Activity {
	if len(s.Requests) > 0 {
		return needsYou(s.Requests[0])
	}
	if retry := s.Status; retry.Type == api.Retry {
		cause := classify.Summary(api.Error{Data: api.ErrorData{Message: retry.Message}})
		return status.Activity{State: status.Retrying, Attempt: retry.Attempt, Next: retry.Next.Time(), Cause: cause}
	}
	phases := [...]status.State{activity.Waiting: status.Waiting, activity.Thinking: status.Thinking, activity.Working: status.Working}
	now := status.Activity{State: phases[s.Phase], Since: s.PhaseSince, Tokens: s.Tokens(), Heard: s.Heard}
	reply := s.Current()
	if reply == nil || reply.Completed() {
		return now
	}
	if reply.Summary {
		now.State = status.Compacting
	}
	for _, tool := range reply.Tools {
		// A pending call of a try that was cut off stays pending.
		if !tool.Open() || tool.Status == api.ToolPending && reply.Retried && tool.Since.Before(s.PhaseSince) {
			continue
		}
		shown := status.Tool{Name: tool.Name, Since: tool.Since, Timeout: tool.Timeout, Tokens: tool.Tokens}
		if subagent := e.sessions.Session(tool.Subagent); withSubagents && subagent != nil && subagent.Status.Running() {
			doing := e.running(subagent, false)
			shown.Subagent = &doing
		}
		now.State, now.Since, now.Tools = status.UsingTools, reply.Time.Created.Time(), append(now.Tools, shown)
	}
	return now
}

func needsYou(request api.Request) status.Activity {
	what := strings.TrimSpace("permission for " + request.Permission + " " + strings.Join(request.Patterns, ", "))
	if len(request.Questions) > 0 {
		what = request.Questions[0].Question
	}
	return status.Activity{State: status.NeedsYou, Cause: activity.Shorten(what, 200)}
}
