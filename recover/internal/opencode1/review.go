package opencode1

import (
	"reflect"
	"slices"
	"time"

	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/classify"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// told is what the engine was last told of a session.
type told struct {
	described fact.Described
	model     fact.ModelSet
	prompt    *prompt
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
	delete(t.wakes, s.id)
	if s.knowledge != current {
		return
	}
	t.describe(s)
	if s.draft != nil {
		t.reportPrompt(now, s, s.draft, !s.draft.live)
	}
	t.reportReturn(s)
	if s.hasImages && !s.told.hasImages {
		s.told.hasImages = true
		t.say(s.id, fact.HasImages{})
	}
	if s.step != nil {
		t.reportStep(s, s.step)
	}
	if s.todos != s.told.todos {
		s.told.todos = s.todos
		t.say(s.id, s.todos)
	}
	t.reportRequests(s)
	t.reportShell(s)

	reply := s.currentStep()
	switch {
	case s.position() == "":
	case !s.status.Running():
		t.reportEnd(now, s)
	case reply != nil && reply.Completed() && !asksAgain(&reply.Message):
		// The turn is about to end.
	case s.hasEnded() && (reply == nil || reply.Completed() || s.status.Type == v1.Busy):
		// A "!" command makes the session busy. A turn that really goes on will move its position.
	case s.status.Type == v1.Retry:
		t.reportRetry(now, s)
	default:
		t.reportWorking(s)
	}
}

func (t *translator) describe(s *session) {
	described := fact.Described{
		ParentID: s.info.ParentID, Directory: s.directory, Title: s.info.Title, Undone: s.info.Revert != nil,
		Cancel: s.info.Metadata.Cancel, Countdown: s.info.Metadata.Countdown,
	}
	if described != s.told.described {
		s.told.described = described
		t.say(s.id, described)
	}
}

func (t *translator) reportModel(s *session, model fact.ModelSet) {
	if model != s.told.model {
		s.told.model = model
		t.say(s.id, model)
	}
}

func (t *translator) reportRequests(s *session) {
	if slices.EqualFunc(s.requests, s.told.requests, func(r v1.Request, id string) bool { return r.ID == id }) {
		return
	}
	var needs fact.NeedsAnswer
	s.told.requests = nil
	for _, request := range s.requests {
		open := fact.Request{Tool: request.Permission, Targets: request.Patterns}
		if len(request.Questions) > 0 {
			open = fact.Request{Question: request.Questions[0].Question}
		}
		needs.Requests = append(needs.Requests, open)
		s.told.requests = append(s.told.requests, request.ID)
	}
	t.say(s.id, needs)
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
	t.say(s.id, shells)
}

func (t *translator) reportRetry(now time.Time, s *session) {
	retry := fact.WaitingToRetry{
		Position: s.position(), Attempt: s.status.Attempt, Next: s.status.Next.Time(),
		Error: classify.FromRetryWait(s.status.Message),
	}
	// OpenCode's own backoff is 2 s, doubled each time, plus up to a quarter.
	// A longer wait is one that the provider asked for.
	retry.Stated = retry.Next.Sub(now) > 1250*time.Millisecond<<min(max(retry.Attempt, 0), 10)
	if reply := s.currentStep(); reply != nil {
		retry.Model = reply.Model
		for _, tool := range reply.tools {
			retry.ToolRunning = retry.ToolRunning || tool.status == v1.ToolRunning
			retry.RepeatsTools = retry.RepeatsTools || tool.input != ""
		}
	}
	if last := s.told.retry; last != nil && last.Next.Equal(retry.Next) && last.Position == retry.Position {
		if last.ToolRunning == retry.ToolRunning {
			return
		}
		retry.Stated = last.Stated // less of the wait is left by now
	}
	s.told.working, s.told.retry, s.told.end = nil, &retry, nil
	t.say(s.id, retry)
}

func (t *translator) reportWorking(s *session) {
	working := fact.Working{Position: s.position(), State: s.doing.state, Since: s.doing.since, Tokens: s.doing.written.Tokens()}
	if reply := s.currentStep(); reply != nil {
		working.Model, working.StepBegan, working.Tools = reply.Model, reply.Time.Created.Time(), s.openTools(reply)
		if reply.Summary {
			working.State = status.Compacting
		}
	}
	if reflect.DeepEqual(&working, s.told.working) {
		return
	}
	s.told.working, s.told.retry, s.told.end = &working, nil, nil
	t.say(s.id, working)
}

func (s *session) openTools(reply *step) (open []fact.Tool) {
	for _, tool := range reply.tools {
		// A pending call of a try that was cut off stays pending.
		abandoned := tool.status == v1.ToolPending && reply.retried && tool.shown.Since.Before(s.doing.since)
		if tool.open() && !abandoned && !reply.Completed() {
			open = append(open, fact.Tool{Tool: tool.shown, Running: tool.status == v1.ToolRunning, SessionID: tool.subagent})
		}
	}
	return open
}
