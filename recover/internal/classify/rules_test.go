package classify

import (
	"slices"
	"strings"
	"testing"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

func TestEachRuleDecidesItsExamples(t *testing.T) {
	for _, r := range table {
		if len(r.examples) == 0 {
			t.Errorf("rule %s has no example", r.name)
		}
		for _, failure := range r.examples {
			if got := (Rules{}).Judge(failure, testNow); got.Rule != r.name || got.NextStep == "" || len(got.NextStep) > 30 {
				t.Errorf("%q is an example of %s, but gives %+v", failure.Data.Message, r.name, got)
			}
		}
	}
}

// settings are the ways in which a sentence can reach the rules.
var settings = []func(string) api.Error{
	func(text string) api.Error { return reply(400, text) },
	func(text string) api.Error { return reply(403, text) },
	func(text string) api.Error { return reply(503, text) },
	func(text string) api.Error { return reply(0, text) },
	func(text string) api.Error { return named("provider.unknown", text) },
	func(text string) api.Error { return plain(`{"type":"timeout_error","message":"` + text + `"}`) },
	func(text string) api.Error { return plain("Failed query: select " + text) },
	FromRetryWait,
}

// sentences returns each sentence that the slots can spell.
func sentences(slots []string) []string {
	if len(slots) == 0 {
		return []string{"zz"}
	}
	notation := strings.NewReplacer("_", " ", "~", "zz", "?", "zz", "#", "7", "^", ".", "$", ".")
	var all []string
	for _, rest := range sentences(slots[1:]) {
		for alternative := range strings.SplitSeq(slots[0], "|") {
			all = append(all, notation.Replace(alternative)+" "+rest)
		}
	}
	return all
}

// A phrase can be dead through a slip in its notation, or because an earlier rule always takes its words.
func TestEveryPhraseCanMatchAndDecide(t *testing.T) {
	deciding := map[string]bool{} // some phrases serve several rules
	for _, r := range table {
		for _, source := range slices.Concat(r.phrases, r.unless) {
			for _, text := range sentences(strings.Fields(source)) {
				if !indexWords("zz " + text).hasAny([]string{source}) {
					t.Errorf("rule %s: %q does not match %q", r.name, source, text)
				}
			}
		}
		for _, source := range r.phrases {
			deciding[source] = deciding[source] || slices.ContainsFunc(sentences(strings.Fields(source)), func(text string) bool {
				return slices.ContainsFunc(settings, func(in func(string) api.Error) bool {
					return Rules{}.Judge(in("zz "+text), testNow).Rule == r.name
				})
			})
		}
	}
	for source, decides := range deciding {
		if !decides {
			t.Errorf("%q never decides", source)
		}
	}
}

func TestEveryCodeDecides(t *testing.T) {
	for _, r := range table {
		for vendor, list := range r.codes {
			for code := range strings.FieldsSeq(list) {
				if got := (Rules{}).Judge(plain(`{"error":{"code":"`+code+`"}}`), testNow); got.Rule != r.name {
					t.Errorf("%s's %s is decided by %s, not %s", vendor, code, got.Rule, r.name)
				}
			}
		}
	}
}

func TestKinds(t *testing.T) {
	for _, tt := range []struct {
		failure  api.Error
		want     Kind
		nextStep string
	}{
		{reply(429, "hmm"), KindLimit, "wait"},
		{named(overflowClass, "Too many tokens, please wait before trying again."), KindLimit, "wait"},
		{reply(503, "hmm"), KindOutage, "later"},
		{reply(400, "Upstream request failed"), KindOutage, "later"},
		{reply(400, "Service unavailable"), KindOutage, "later"},
		{plain("Token refresh failed: 502"), KindOutage, "later"},
		{FromRetryWait("hmm"), KindOutage, "later"},
		{reply(400, "Bad Request"), KindOther, "later"},
		{reply(400, "This model does not support assistant message prefill."), KindOther, "try again"},
		{plain("database is locked"), KindOther, "try again"},
		{plain("certificate has expired"), KindOther, "proxy"},
		{reply(402, "Insufficient balance"), KindBilling, "credit"},
		{reply(401, "hmm"), KindAuth, "opencode auth login"},
		{reply(404, "model not found"), KindModel, "/models"},
		{reply(400, "The encrypted content could not be verified"), KindHistory, "/models"},
		{reply(400, "Too many images in request: 31 > 30"), KindHistory, "/models"},
		{reply(400, "The conversation is too long"), KindOverflow, "/compact"},
		{named(overflowClass, "prompt is too long"), KindRequest, "/compact"},
		{reply(400, "Blocked by the content filter"), KindRequest, "reword"},
		{reply(400, "Unsupported parameter: top_k"), KindRequest, "change the prompt"},
	} {
		if got := (Rules{}).Judge(tt.failure, testNow); got.Kind != tt.want || !strings.Contains(got.NextStep, tt.nextStep) {
			t.Errorf("%q: got %+v, want kind %d and a next step with %q", tt.failure.Data.Message, got, tt.want, tt.nextStep)
		}
	}
}

func TestFallsBack(t *testing.T) {
	failures := map[string]api.Error{
		"limit": reply(429, "hmm"), "outage": reply(503, "hmm"), "billing": reply(402, "Insufficient balance"), "auth": reply(401, "hmm"),
		"pattern": reply(404, "oops"), "missing": reply(404, "model not found"), "missing-with-pattern": reply(404, "oops: model not found"),
		"filter-with-pattern": reply(400, "oops: content filter"), "never": reply(429, "no way"),
		"history": reply(400, "invalid encrypted content"), "withdrawn": reply(404, "model not found"),
	}
	const byPattern = "missing-with-pattern pattern"
	for _, tt := range []struct {
		on   []config.Reason
		want string
	}{
		{nil, "limit " + byPattern},
		{[]config.Reason{}, byPattern},
		{config.Default().Fallback.On, "limit outage history withdrawn " + byPattern},
		{[]config.Reason{config.OnBilling, config.OnAuth}, "auth billing " + byPattern},
	} {
		s := config.Settings{
			Fallback: config.Fallback{Models: []api.Model{{ProviderID: "a", ModelID: "b"}}, Patterns: []string{"oops"}, On: tt.on},
			Recover:  config.Recover{Never: []string{"no way"}},
		}
		for name, failure := range failures {
			verdict := RulesOf(s).Judge(failure, testNow)
			verdict.ModelWorked = name == "withdrawn"
			if got := verdict.FallsBack(s.Fallback); got != slices.Contains(strings.Fields(tt.want), name) {
				t.Errorf("on %v: %s falls back: %v", tt.on, name, got)
			}
			if verdict.FallsBack(config.Fallback{On: tt.on}) {
				t.Errorf("on %v: %s falls back with no model", tt.on, name)
			}
		}
	}
}
