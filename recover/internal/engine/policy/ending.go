package policy

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// Ending is the one judgement of a turn that has ended. Every display shows it as it is.
type Ending struct {
	State status.State
	// Cause is our own words, Detail is the provider's, and NextStep is what the user can do.
	Cause, Detail, NextStep string
	// Remark qualifies a turn that is Done.
	Remark string
	// ByUser marks the user's stop, and Refused marks one that was a "no" to a request.
	ByUser, Refused bool
	// AtLimit marks an end at a limit that the user set.
	AtLimit bool
	// Decision and Rule are for the log. An end that was not our doing has neither.
	Decision, Rule string
}

// Rules and decisions that the engine tells apart.
const (
	UserStopRule   = "user-stop"
	NotStartedRule = "not-started"
	LoopRule       = "loop"
	// TurnStopped is the decision of an ending that our interrupt brought about.
	TurnStopped = "turn stopped"
)

// Cancelled returns the ending of a turn whose recovery the user has called off.
func Cancelled(cause string) Ending {
	return Ending{State: status.Stopped, Cause: cause, ByUser: true, Decision: "recovery cancelled", Rule: UserStopRule}
}

// Because returns the ending for a recovery that a rule forbids, with the reason added to its cause.
func (end Ending) Because(rule, reason string) Ending {
	end.Decision, end.Rule = "not recovered", rule
	if reason != "" && end.State != status.Done {
		end.Cause += "; " + reason
	}
	return end
}

// LastingUntil adds a time to a cause.
func LastingUntil(cause string, until time.Time) string {
	return cause + " until " + until.Format("Mon 2 Jan 15:04")
}

// Span writes a length of time without the zero units at its end: "3h" and not "3h0m0s".
func Span(d time.Duration) string {
	return strings.Replace(strings.Replace(d.String(), "h0m0s", "h", 1), "m0s", "m", 1)
}

// flaw is a way in which a turn can end with no error and no whole answer.
type flaw struct {
	rule, cause string
	// remedy is Lengthen, Nudge, or Halt if there is none.
	remedy Purpose
	// A tolerable flaw leaves the turn Done, with the cause as a remark.
	tolerable bool
	found     func(reply fact.Reply, endsInCall bool) bool
}

// flaws are tried in order.
var flaws = []flaw{
	{rule: "content-filter", cause: "stopped by the provider's content filter", remedy: Halt, found: finishedWith(fact.FinishFiltered)},
	{rule: "no-summary", cause: "a compaction left no summary, so the model forgot its task", remedy: Halt, found: finishedWith(fact.FinishNoSummary)},
	{rule: "length", cause: "the reply reached the output limit", remedy: Lengthen, found: finishedWith(fact.FinishLength)},
	{rule: "length", cause: "the reply reached the output limit", remedy: Halt, found: finishedWith(fact.FinishLengthAgain)},
	{rule: "finish-error", cause: "the model ended its reply with an error", remedy: Nudge, found: finishedWith(fact.FinishError)},
	{rule: "only-reasoning", cause: "the reply holds only reasoning", remedy: Nudge, found: func(r fact.Reply, _ bool) bool { return isBlank(r) && r.Reasoned }},
	{rule: "empty-reply", cause: "the reply is empty", remedy: Nudge, found: func(r fact.Reply, _ bool) bool { return isBlank(r) && !r.ToolsRan }},
	{rule: "no-final-answer", cause: "no final answer", remedy: Nudge, tolerable: true, found: func(r fact.Reply, _ bool) bool { return isBlank(r) }},
	{rule: "printed-call", cause: "a tool call was printed as text", remedy: Nudge, found: func(r fact.Reply, endsInCall bool) bool {
		return r.Finish == fact.FinishStop && endsInCall
	}},
}

func finishedWith(finish fact.Finish) func(fact.Reply, bool) bool {
	return func(reply fact.Reply, _ bool) bool { return reply.Finish == finish }
}

func isBlank(reply fact.Reply) bool {
	return reply.Finish == fact.FinishStop && strings.TrimSpace(reply.Text) == ""
}

// flaw returns what is wrong with the answer that ended the turn, or nil.
func (t *Turn) flaw() *flaw {
	catalog := t.catalog()
	endsInCall := catalog != nil && slices.Contains(catalog.Tools, t.printedTool)
	// An agent with a limit of one step has no tools, and only ever gives one reply.
	if step := t.Session.End.Reply.Step; catalog != nil && step > 1 && step == catalog.StepLimits[t.Session.Prompt.Agent] {
		return &flaw{rule: "step-limit", cause: fmt.Sprintf("the agent reached its limit of %d steps", step), remedy: Halt}
	}
	for i := range flaws {
		if flaws[i].found(t.Session.End.Reply, endsInCall) {
			return &flaws[i]
		}
	}
	return nil
}

func (f *flaw) ending() Ending {
	if f.tolerable {
		return Ending{State: status.Done, Remark: f.cause}
	}
	return Ending{State: status.Unfinished, Cause: f.cause}
}

// EndedBadly reports whether the turn ended in an error, or with no whole answer.
func (t *Turn) EndedBadly() bool {
	if !t.Session.EndedAs(fact.Answered) {
		return t.Session.EndedAs(fact.Failed) || t.Session.EndedAs(fact.Stopped) && t.CutShort
	}
	flaw := t.flaw()
	return flaw != nil && !flaw.tolerable
}
