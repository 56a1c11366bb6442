package engine

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/classify"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// ending is the one judgement of a turn that has ended. Every display shows it as it is.
type ending struct {
	state status.State
	// cause is our own words, detail the provider's, and nextStep what the user can do.
	cause, detail, nextStep string
	remark                  string
	// byUser marks the user's stop, and refused one that was a "no" to a request.
	byUser, refused bool
	// decision and rule are for the log. There is none for an end that was not our doing.
	decision, rule string
}

const userStopRule = "user-stop"

// cancelled is the ending of a turn whose recovery the user has called off.
func cancelled(cause string) ending {
	return ending{state: status.Stopped, cause: cause, byUser: true, decision: "recovery cancelled", rule: userStopRule}
}

// because returns the ending for a recovery that a rule forbids, with the reason added to its cause.
func (end ending) because(rule, reason string) ending {
	end.decision, end.rule = "not recovered", rule
	if reason != "" && end.state != status.Done {
		end.cause += "; " + reason
	}
	return end
}

// failure is an error, as judged.
type failure struct {
	classify.Verdict
	// detail is the provider's message, and model the one that it came from.
	detail string
	model  api.Model
	// waited is how long OpenCode's own retry waits for it came to.
	waited time.Duration
	// inARow counts the failures of the turn on this model since a step succeeded, this one included.
	inARow int
	// waitDoubted means that the provider's stated wait has proved wrong twice.
	waitDoubted bool
	// keepsModel means that the failed request would not follow the turn to another model.
	keepsModel bool
	// lasting means that a fallback has failed so often that it is treated like one at its limit.
	lasting bool
}

// ownFailure is a reason for a plan that is no provider's error.
func ownFailure(rule, cause string) failure {
	return failure{Verdict: classify.Verdict{Action: classify.Continue, Rule: rule, Cause: cause}}
}

func (f failure) ending() ending {
	return ending{state: status.Failed, cause: f.Cause, detail: f.detail, nextStep: f.NextStep}
}

func (e *Engine) judgeError(err api.Error, model api.Model) failure {
	return failure{Verdict: e.rules.Judge(err, e.now), detail: classify.Summary(err), model: model}
}

// judgeWait judges the failure behind a retry wait.
func (e *Engine) judgeWait(s *session, wait fact.WaitingToRetry) failure {
	f := e.judgeError(wait.Error, wait.Model)
	f.waited = s.waited
	if left := wait.Next.Sub(e.now); wait.Stated {
		f.Wait = max(f.Wait, left)
		// A long wait that the provider asked for, and that names no other cause, is a limit's.
		if guessed := f.Rule == "opencode-retried" || f.Rule == "retried-refusal"; guessed && left > e.settings.Fallback.InterruptAfter {
			f.Action, f.Kind, f.Cause = classify.Limit, classify.KindLimit, "rate limit"
		}
	}
	return f
}

// flaw is a way in which a turn can end with no error and no whole answer.
type flaw struct {
	rule, cause string
	// remedy is lengthen, nudge, or halt for none.
	remedy purpose
	// tolerable flaws leave the turn Done, with the cause as a remark.
	tolerable bool
	found     func(reply fact.Reply, endsInCall bool) bool
}

// flaws are tried in order.
var flaws = []flaw{
	{rule: "content-filter", cause: "stopped by the provider's content filter", remedy: halt, found: finishedWith(fact.FinishFiltered)},
	{rule: "length", cause: "the reply reached the output limit", remedy: lengthen, found: finishedWith(fact.FinishLength)},
	{rule: "length", cause: "the reply reached the output limit", remedy: halt, found: finishedWith(fact.FinishLengthAgain)},
	{rule: "finish-error", cause: "the model ended its reply with an error", remedy: nudge, found: finishedWith(fact.FinishError)},
	{rule: "only-reasoning", cause: "the reply holds only reasoning", remedy: nudge, found: func(r fact.Reply, _ bool) bool { return isBlank(r) && r.Reasoned }},
	{rule: "empty-reply", cause: "the reply is empty", remedy: nudge, found: func(r fact.Reply, _ bool) bool { return isBlank(r) && !r.ToolsRan }},
	{rule: "no-final-answer", cause: "no final answer", remedy: nudge, tolerable: true, found: func(r fact.Reply, _ bool) bool { return isBlank(r) }},
	{rule: "printed-call", cause: "a tool call was printed as text", remedy: nudge, found: func(r fact.Reply, endsInCall bool) bool {
		return r.Finish == fact.FinishStop && endsInCall
	}},
}

func finishedWith(finish fact.Finish) func(fact.Reply, bool) bool {
	return func(reply fact.Reply, _ bool) bool { return reply.Finish == finish }
}

func isBlank(reply fact.Reply) bool {
	return reply.Finish == fact.FinishStop && strings.TrimSpace(reply.Text) == ""
}

// flawOf returns what is wrong with the answer that ended a turn, or nil.
func (e *Engine) flawOf(s *session) *flaw {
	catalog := e.catalog(s)
	endsInCall := catalog != nil && slices.Contains(catalog.Tools, s.printedTool)
	for i := range flaws {
		if flaws[i].found(s.end.Reply, endsInCall) {
			return &flaws[i]
		}
	}
	return nil
}

func (f *flaw) ending() ending {
	if f.tolerable {
		return ending{state: status.Done, remark: f.cause}
	}
	return ending{state: status.Unfinished, cause: f.cause}
}

// remarks qualify a turn that is Done.
func (e *Engine) remarks(s *session) (remarks []string) {
	if s.ending.remark != "" {
		remarks = append(remarks, s.ending.remark)
	}
	// In plan mode the list is the plan, which is meant to be left open.
	if open := s.todos.Total - s.todos.Done; open > 0 && s.prompt.Agent != "plan" {
		remarks = append(remarks, counted(open, "todo")+" open")
	}
	failed := 0
	for member := range s.family() {
		if member != s && member.end != nil && !s.timeOf(member.end).Before(s.began) && e.endedBadly(member) {
			failed++
		}
	}
	if failed > 0 {
		remarks = append(remarks, counted(failed, "subagent")+" failed")
	}
	return remarks
}

// endedBadly reports whether a session ended in an error, or with no whole answer.
func (e *Engine) endedBadly(s *session) bool {
	if s.end.Outcome != fact.Answered {
		return s.end.Outcome == fact.Failed
	}
	flaw := e.flawOf(s)
	return flaw != nil && !flaw.tolerable
}

func counted(n int, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return fmt.Sprintf("%d %s", n, thing)
}

func count[T comparable](list []T, wanted T) (n int) {
	for _, item := range list {
		if item == wanted {
			n++
		}
	}
	return n
}
