package classify

import (
	"slices"
	"strings"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// table holds the rules in order. To add one, write its block where it belongs
// and give it a row in docs/maintainers/errors.md. The tests run its examples and try each of its phrases.
var table = slices.Concat(permanentRules, passingRules, looseRules)

// unknownFailure decides when no rule of the table applies.
var unknownFailure = rule{name: "unknown", outcome: unrecognised, cause: "unrecognised error"}

// A rule recognises one kind of failure.
type rule struct {
	name     string // printed by `turbo explain --json`, so it never changes
	outcome  outcome
	cause    string // {status} stands for the HTTP status
	nextStep string // in place of the outcome's

	// The evidence, strongest first. See [decide].
	classes []string // OpenCode's error classes that mean this and nothing else
	codes   codes
	phrases []string // see phrase.go for the notation
	test    func(*report) bool
	hints   []string // OpenCode's own guesses at the cause

	// Codes, phrases and test count only if given holds and no phrase of unless occurs.
	given  func(*report) bool
	unless []string

	examples examples
}

// codes maps a vendor to its typed codes, with spaces between them. Each means
// one thing only. Types that vendors put on anything, such as invalid_request_error,
// are left to the phrases, and so are the numbers on which Z.ai and MiniMax disagree.
type codes map[string]string

// An outcome is what follows from a rule.
type outcome struct {
	action   Action
	kind     Kind
	nextStep string
	// permanent failures stop even if a fallback pattern matches. Only the user's always list sets them aside.
	permanent bool
}

// Next steps are short enough for the status row, and name only commands that both generations of OpenCode have.
const (
	pickAnother       = "switch model with /models"
	checkCertificates = "check proxy and certificates"
	lookAtIt          = "read the error, then try again"
)

var (
	outage       = outcome{action: Continue, kind: KindOutage, nextStep: "try again later"}
	mishap       = outcome{action: Continue, nextStep: "try again"}
	limited      = outcome{action: Limit, kind: KindLimit, nextStep: "wait, or switch with /models"}
	unrecognised = outcome{action: Stop, nextStep: lookAtIt}
	fault        = outcome{action: Stop, permanent: true, nextStep: lookAtIt}
	unpaid       = outcome{action: Stop, permanent: true, kind: KindBilling, nextStep: "add credit, or use /models"}
	badLogin     = outcome{action: Stop, permanent: true, kind: KindAuth, nextStep: "run opencode auth login"}
	refused      = outcome{action: Stop, permanent: true, kind: KindAuth, nextStep: "check your provider account"}
	noModel      = outcome{action: Stop, permanent: true, kind: KindModel, nextStep: pickAnother}
	overflow     = outcome{action: Stop, permanent: true, kind: KindOverflow, nextStep: "run /compact"}
	badHistory   = outcome{action: Stop, permanent: true, kind: KindHistory, nextStep: "use /models, or start a /new"}
	badRequest   = outcome{action: Stop, permanent: true, kind: KindRequest, nextStep: "change the prompt or the model"}
)

// decide goes through the whole table once for each kind of evidence, the
// strongest first, and returns the first rule that applies.
func decide(rep *report, skipPermanent bool) rule {
	holds := func(r rule) bool { return (r.given == nil || r.given(rep)) && !rep.words.hasAny(r.unless) }
	for _, applies := range []func(rule) bool{
		// OpenCode takes some token rate limits for an overflow, so that class can be overruled.
		func(r rule) bool {
			return slices.Contains(r.classes, rep.class) && (rep.class != overflowClass || holds(r))
		},
		func(r rule) bool { return r.codes.occurIn(rep) && holds(r) },
		func(r rule) bool { return (rep.words.hasAny(r.phrases) || r.test != nil && r.test(rep)) && holds(r) },
		func(r rule) bool { return slices.Contains(r.hints, rep.class) },
	} {
		for _, r := range table {
			if !(skipPermanent && r.outcome.permanent) && applies(r) {
				return r
			}
		}
	}
	return unknownFailure
}

func (c codes) occurIn(rep *report) bool {
	for _, list := range c {
		if rep.hasCode(strings.Fields(list)...) {
			return true
		}
	}
	return false
}

// examples are failures that the rule decides.
type examples []api.Error

// reply is a provider's HTTP error.
func reply(status int, message string) api.Error {
	return api.Error{Name: "APIError", Data: api.ErrorData{Message: message, StatusCode: status}}
}

// plain is an error that OpenCode did not classify.
func plain(message string) api.Error {
	return api.Error{Name: "UnknownError", Data: api.ErrorData{Message: message}}
}

func withHeader(failure api.Error, name, value string) api.Error {
	failure.Data.ResponseHeaders = map[string]string{name: value}
	return failure
}
