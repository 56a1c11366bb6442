// Package classify decides what a failed turn deserves: to be resumed, to wait
// out a limit, or to be left failed.
//
// Statuses mislead: billing arrives as 429, a quota as 403, a bad parameter as
// 500. So a failure is first unwrapped into a report, and the report is then
// held against a table of named rules: typed codes first, then whole words,
// and the status last. The package has no clock and no network.
package classify

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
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
	// Margin is how long after Wait the first try should come. It is 0 unless the reset was read
	// from a clock time in the text, which the provider has rounded and our clock may not share.
	Margin time.Duration
	// ModelOnly marks a Stop that another model would not share: billing or a missing model.
	ModelOnly bool
	// Matched says that one of Rules.Patterns occurs in the failure. It is
	// false for a user's stop and for Rules.Never.
	Matched bool
	// Kind says what went wrong, which decides whether another model or a compaction can help.
	Kind Kind
	// ModelWorked says that the model has already answered in this job. Judge cannot know
	// that, so its caller sets it. It tells a withdrawn model from a misspelt one.
	ModelWorked bool
	// Window is the length of the window that a limit names, such as five hours. It is 0 if
	// none is named, or one of under an hour.
	Window time.Duration
	// NextStep tells the user what to do if the turn fails for good. It is never empty.
	NextStep string
}

// Kind is what went wrong.
type Kind int

const (
	KindOther    Kind = iota
	KindLimit         // a rate limit or a used-up allowance, or a match of the user's fallback patterns
	KindOutage        // the provider, or the way to it, is down or cuts streams
	KindBilling       // the account has no credit
	KindAuth          // the key, the login or the account is refused
	KindModel         // the provider does not serve this model: it is withdrawn or unknown
	KindOverflow      // the context is too large and OpenCode did not notice, so compacting may cure it
	KindHistory       // the provider rejects the reasoning, tool calls or images in the history, which another model may take
	KindRequest       // a content filter or a bad request, which never moves to another model
)

var fallbackReasons = map[Kind]config.Reason{
	KindLimit: config.OnLimit, KindOutage: config.OnOutage, KindBilling: config.OnBilling, KindAuth: config.OnAuth,
	KindHistory: config.OnHistory, KindModel: config.OnModel,
}

// FallsBack reports whether these settings let the failure move a turn off the
// user's own model. When it moves is the engine's decision: an outage is tried again first.
func (v Verdict) FallsBack(fallback config.Fallback) bool {
	on := fallback.On
	if on == nil {
		on = []config.Reason{config.OnLimit}
	}
	byPattern := v.Matched && (v.Action == Limit || v.ModelOnly)
	mayBeMisspelt := v.Kind == KindModel && !v.ModelWorked
	byKind := slices.Contains(on, fallbackReasons[v.Kind]) && !mayBeMisspelt
	return len(fallback.All()) > 0 && (byPattern || byKind)
}

// Rules holds the user's substrings, which match the failure's text or body in
// any letter case. The zero value applies the built-in rules alone.
type Rules struct{ Always, Never, Patterns []string }

// RulesOf returns the user's part of the rules. Patterns count only while fallback is on.
func RulesOf(settings config.Settings) Rules {
	rules := Rules{Always: settings.Recover.Always, Never: settings.Recover.Never}
	if len(settings.Fallback.All()) > 0 {
		rules.Patterns = settings.Fallback.Patterns
	}
	return rules
}

// The rules that come from the user, not from the table.
const (
	ruleUserStop = "user-stop"
	ruleNever    = "never"
	ruleAlways   = "always"
	rulePattern  = "pattern"
)

// Judge returns the verdict on a failure. Whether OpenCode retried it plays no
// part: OpenCode 1 retries any error with "500" in its request id.
func (r Rules) Judge(failure api.Error, now time.Time) Verdict {
	if failure.Aborted() {
		return Verdict{Action: Stop, Rule: ruleUserStop, Cause: "stopped by you", NextStep: "send a prompt to go on"}
	}
	rep := newReport(failure)
	if rep.mentions(r.Never) {
		return Verdict{Action: Stop, Rule: ruleNever, Cause: "on your never list", NextStep: lookAtIt}
	}
	always := rep.mentions(r.Always)
	decided := decide(rep, always)
	v := decided.verdict(rep)
	v.Matched = rep.mentions(r.Patterns)
	if decided.outcome.permanent {
		return v
	}
	switch {
	case v.Matched:
		if v.Action == Stop {
			v.Cause = "matched a fallback pattern"
		}
		v.Action, v.Kind, v.Rule = Limit, KindLimit, rulePattern
	case always && v.Action == Stop:
		v.Action, v.Cause = Continue, "on your always list"
	}
	if always {
		v.Rule = ruleAlways
	}
	var stated reset
	switch v.Action {
	case Limit:
		stated, v.Window = limitReset(rep, now)
	case Continue:
		stated = statedReset(rep, now)
	}
	v.Wait, v.Margin = stated.wait, stated.margin
	return v
}

func (r rule) verdict(rep *report) Verdict {
	v := Verdict{
		Action:    r.outcome.action,
		Kind:      r.outcome.kind,
		Rule:      r.name,
		Cause:     strings.Replace(r.cause, "{status}", strconv.Itoa(rep.status), 1),
		NextStep:  cmp.Or(r.nextStep, r.outcome.nextStep),
		ModelOnly: r.outcome.kind == KindBilling || r.outcome.kind == KindModel,
	}
	switch {
	case v.Kind == KindOverflow && rep.class == overflowClass:
		// OpenCode saw this one, and has already compacted if it may.
		v.Kind, v.NextStep = KindRequest, "run /compact, or start a /new"
	case r.name == "transient-status" && (rep.status == 400 || rep.status == 422) && !rep.words.hasAny(blamesTheServer):
		// It may be a bad request after all, which is no reason to send the session to another provider.
		v.Kind = KindOther
	}
	return v
}

// mentions reports whether one of the user's substrings occurs. It looks at the
// text as sent and as decoded, since JSON may escape what the user sees.
func (r *report) mentions(substrings []string) bool {
	text := strings.ToLower(r.raw + "\n" + r.prose)
	return slices.ContainsFunc(substrings, func(s string) bool {
		return strings.TrimSpace(s) != "" && strings.Contains(text, strings.ToLower(s))
	})
}
