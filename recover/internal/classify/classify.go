// Package classify decides what a failed turn deserves: to be resumed, to wait
// out a limit, or to be left failed.
//
// Statuses mislead: billing arrives as 429, a quota as 403, a bad parameter as
// 500. So a failure is first unwrapped into a report, and the report is then
// held against a table of named rules: typed codes first, then whole words,
// and the status last. The package has no clock and no network.
package classify

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// Action is what to do about a failure.
type Action string

const (
	// Continue means the failure is transient: resume the turn.
	Continue Action = "continue"
	// Limit means the model is rationed: wait for the reset, or use another.
	Limit Action = "limit"
	// Stop means that trying again would not help, or is not wanted.
	Stop Action = "stop"
)

// Verdict is the decision about one failure.
type Verdict struct {
	Action Action
	// Rule is the stable name of the rule that decided.
	Rule string
	// Cause is a few words for a person. It never holds provider text, so it may be logged.
	Cause string
	// Wait is the time until the reset that the provider stated. It is 0 if
	// none was stated, if it is past, and on Stop.
	Wait time.Duration
	// ModelOnly marks a Stop that another model would not share: billing or a missing model.
	ModelOnly bool
	// Matched says that one of Rules.Patterns occurs in the failure. It is
	// false for a user's stop and for Rules.Never.
	Matched bool
}

// Rules holds the user's substrings, which match the failure's text or body in
// any letter case. The zero value applies the built-in rules alone.
type Rules struct{ Always, Never, Patterns []string }

// The rules that come from the user, not from the table.
const (
	ruleUserStop = "user-stop"
	ruleNever    = "never"
	ruleAlways   = "always"
	rulePattern  = "pattern"
)

// Classify judges a failure. If OpenCode itself was retrying it, as retried
// says, it counts as transient unless a named rule excludes it.
func (r Rules) Classify(failure api.Error, retried bool, now time.Time) Verdict {
	if failure.Aborted() {
		return Verdict{Action: Stop, Rule: ruleUserStop, Cause: "stopped by you"}
	}
	rep := newReport(failure, retried)
	mentions := rep.substringFinder()
	if mentions(r.Never) {
		return Verdict{Action: Stop, Rule: ruleNever, Cause: "on your never list"}
	}
	always := mentions(r.Always)
	decided := decide(rep, always)
	v := Verdict{
		Action:    decided.outcome.action(),
		Rule:      decided.name,
		Cause:     strings.Replace(decided.cause, "{status}", strconv.Itoa(rep.status), 1),
		ModelOnly: decided.outcome == permanentForModel,
		Matched:   mentions(r.Patterns),
	}
	if decided.outcome.permanent() {
		return v
	}
	switch {
	case v.Matched && v.Action == Stop:
		v.Action, v.Rule, v.Cause = Limit, rulePattern, "matched a fallback pattern"
	case v.Matched:
		v.Action, v.Rule = Limit, rulePattern
	case always && v.Action == Stop:
		v.Action, v.Cause = Continue, "on your always list"
	}
	if always {
		v.Rule = ruleAlways
	}
	if v.Action != Stop {
		v.Wait = statedReset(rep, v.Action == Limit, now)
	}
	return v
}

// substringFinder returns a test for the user's substrings. It looks at the
// text as sent and as decoded, since JSON may escape what the user sees.
func (r *report) substringFinder() func([]string) bool {
	var text string
	return func(substrings []string) bool {
		if text == "" && len(substrings) > 0 {
			text = strings.ToLower(r.raw + "\n" + r.prose)
		}
		return slices.ContainsFunc(substrings, func(s string) bool {
			return strings.TrimSpace(s) != "" && strings.Contains(text, strings.ToLower(s))
		})
	}
}
