package opencode1

import (
	"reflect"
	"slices"
	"time"

	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/classify"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/opencode1/activity"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// told is what the engine was last told of a session.
type told struct {
	described fact.Described
	model     fact.ModelSet
	prompt    *draft
	promptOld bool
	hasImages bool
	step      v1.Message
	todos     fact.Todos
	requests  []string
	shell     *status.Tool
	// At most one of these three is set.
	working *fact.Working
	retry   *fact.WaitingToRetry
	end     *fact.TurnEnded
}

// review reports how a session differs from what the engine was told.
func (t *translator) review(now time.Time, s *session) {
	delete(t.wakes, s.ID)
	if s.knowledge != current {
		return
	}
	t.describe(s)
	if s.draft != nil {
		t.reportPrompt(now, s, s.draft, !s.draft.live)
	}
	if s.hasImages && !s.told.hasImages {
		s.told.hasImages = true
		t.say(s.ID, fact.HasImages{})
	}
	if s.step != nil {
		t.reportStep(s, s.step)
	}
	if s.todos != s.told.todos {
		s.told.todos = s.todos
		t.say(s.ID, s.todos)
	}
	t.reportRequests(s)
	t.reportShell(s)

	reply := s.Current()
	switch {
	case s.position() == "":
	case !s.Status.Running():
		t.reportEnd(now, s)
	case reply != nil && reply.Completed() && !asksAgain(&reply.Message):
		// The turn is about to end.
	case s.hasEnded() && (reply == nil || reply.Completed() || s.Status.Type == v1.Busy):
		// A "!" command makes the session busy. A turn that really goes on will move its position.
	case s.Status.Type == v1.Retry:
		t.reportRetry(now, s)
	default:
		t.reportWorking(s)
	}
}

func (t *translator) describe(s *session) {
	described := fact.Described{
		ParentID: s.Info.ParentID, Directory: s.Directory, Title: s.Info.Title, Undone: s.Info.Revert != nil,
		Cancel: s.Info.Metadata.Cancel, Countdown: s.Info.Metadata.Countdown,
	}
	if described != s.told.described {
		s.told.described = described
		t.say(s.ID, described)
	}
}

func (t *translator) reportRequests(s *session) {
	if slices.EqualFunc(s.Requests, s.told.requests, func(r v1.Request, id string) bool { return r.ID == id }) {
		return
	}
	var needs fact.NeedsAnswer
	s.told.requests = nil
	for _, request := range s.Requests {
		open := fact.Request{Tool: request.Permission, Targets: request.Patterns}
		if len(request.Questions) > 0 {
			open = fact.Request{Question: request.Questions[0].Question}
		}
		needs.Requests = append(needs.Requests, open)
		s.told.requests = append(s.told.requests, request.ID)
	}
	t.say(s.ID, needs)
}

func (t *translator) reportShell(s *session) {
	if s.shell.running == s.told.shell {
		return
	}
	s.told.shell = s.shell.running
	var shells fact.Shells
	if s.shell.running != nil {
		shells.User = []status.Tool{*s.shell.running}
	}
	t.say(s.ID, shells)
}

func (t *translator) reportRetry(now time.Time, s *session) {
	retry := fact.WaitingToRetry{
		Position: s.position(), Attempt: s.Status.Attempt, Next: s.Status.Next.Time(),
		Error: classify.FromRetryWait(s.Status.Message),
	}
	// OpenCode's own backoff is 2 s, doubled each time, plus up to a quarter.
	// A longer wait is one that the provider asked for.
	retry.Stated = retry.Next.Sub(now) > 1250*time.Millisecond<<min(max(retry.Attempt, 0), 10)
	if reply := s.Current(); reply != nil {
		retry.Model = reply.Model
		for _, tool := range reply.Tools {
			retry.ToolRunning = retry.ToolRunning || tool.Status == v1.ToolRunning
			retry.RepeatsTools = retry.RepeatsTools || tool.Input != ""
		}
	}
	if last := s.told.retry; last != nil && last.Next.Equal(retry.Next) && last.Position == retry.Position {
		if last.ToolRunning == retry.ToolRunning {
			return
		}
		retry.Stated = last.Stated // less of the wait is left by now
	}
	s.told.working, s.told.retry, s.told.end = nil, &retry, nil
	t.say(s.ID, retry)
}

var phaseStates = [...]status.State{activity.Waiting: status.Waiting, activity.Thinking: status.Thinking, activity.Working: status.Working}

func (t *translator) reportWorking(s *session) {
	working := fact.Working{Position: s.position(), State: phaseStates[s.Phase], Since: s.PhaseSince, Tokens: s.Tokens()}
	if reply := s.Current(); reply != nil {
		working.Model, working.StepBegan, working.Tools = reply.Model, reply.Time.Created.Time(), s.openTools(reply)
		if reply.Summary {
			working.State = status.Compacting
		}
	}
	if reflect.DeepEqual(&working, s.told.working) {
		return
	}
	s.told.working, s.told.retry, s.told.end = &working, nil, nil
	t.say(s.ID, working)
}

func (s *session) openTools(reply *activity.Reply) (open []fact.Tool) {
	for _, tool := range reply.Tools {
		// A pending call of a try that was cut off stays pending.
		abandoned := tool.Status == v1.ToolPending && reply.Retried && tool.Since.Before(s.PhaseSince)
		if tool.Open() && !abandoned && !reply.Completed() {
			open = append(open, fact.Tool{
				Tool:    status.Tool{Name: tool.Name, Since: tool.Since, Command: tool.Command, Timeout: tool.Timeout, Tokens: tool.Tokens},
				Running: tool.Status == v1.ToolRunning, SessionID: tool.Subagent,
			})
		}
	}
	return open
}
