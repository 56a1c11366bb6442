package classify

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// testNow is the time at which every test classifies. It is Unix time 1900000000.
var testNow = time.Date(2030, time.March, 17, 17, 46, 40, 0, time.UTC)

// A sample is one line of testdata/*.jsonl: a made-up, model-labelled error that stands for its kind.
type sample struct {
	Want        Action    `json:"want"`
	Note        string    `json:"note"`
	Error       api.Error `json:"error"`
	WaitSeconds float64   `json:"wait_seconds"`
	place       string
}

func readSamples(tb testing.TB) []sample {
	tb.Helper()
	paths, err := filepath.Glob("testdata/*.jsonl")
	if err != nil || len(paths) == 0 {
		tb.Fatalf("no samples: %v", err)
	}
	var samples []sample
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			tb.Fatal(err)
		}
		for i, line := range bytes.Split(bytes.TrimSpace(data), []byte("\n")) {
			s := sample{place: fmt.Sprintf("%s:%d", path, i+1)}
			if err := json.Unmarshal(line, &s); err != nil {
				tb.Fatalf("%s: %v", s.place, err)
			}
			if s.Error.Name == "" { // it has OpenCode 2's shape
				var raw struct{ Error json.RawMessage }
				_ = json.Unmarshal(line, &raw)
				if s.Error, err = FromOpenCode2(raw.Error); err != nil {
					tb.Fatalf("%s: %v", s.place, err)
				}
			}
			samples = append(samples, s)
		}
	}
	return samples
}

func TestSamples(t *testing.T) {
	for _, s := range readSamples(t) {
		got := Rules{}.Judge(s.Error, testNow)
		if got.Action != s.Want || math.Abs(got.Wait.Seconds()-s.WaitSeconds) > 0.001 {
			t.Errorf("%s (%s): got %s after %v by rule %s, want %s after %vs",
				s.place, s.Note, got.Action, got.Wait, got.Rule, s.Want, s.WaitSeconds)
		}
	}
}

func withBody(failure api.Error, body string) api.Error {
	failure.Data.ResponseBody = body
	return failure
}

func named(class, message string) api.Error {
	return api.Error{Name: class, Data: api.ErrorData{Message: message}}
}

func TestOrderOfRules(t *testing.T) {
	oops := []string{"OOPS"}
	all := Rules{Always: oops, Never: oops, Patterns: oops}
	for _, tt := range []struct {
		name    string
		rules   Rules
		failure api.Error
		want    Verdict
	}{
		{"a user's stop beats everything", all, named("MessageAbortedError", "oops"),
			Verdict{Action: Stop, Rule: "user-stop", Cause: "stopped by you"}},
		{"never beats always", all, reply(503, "oops"),
			Verdict{Action: Stop, Rule: "never", Cause: "on your never list"}},
		{"always beats a permanent rule", Rules{Always: oops}, named("ProviderAuthError", "oops"),
			Verdict{Action: Continue, Rule: "always", Cause: "on your always list"}},
		{"always keeps a limit and its wait", Rules{Always: oops}, reply(429, "oops, insufficient balance, wait 5s"),
			Verdict{Action: Limit, Rule: "always", Cause: "rate limit", Wait: 5 * time.Second}},
		{"always with a pattern is a limit", Rules{Always: oops, Patterns: oops}, reply(401, "oops"),
			Verdict{Action: Limit, Rule: "always", Cause: "matched a fallback pattern", Matched: true}},
		{"a permanent rule beats a pattern", Rules{Patterns: oops}, reply(400, "oops: invalid API key, wait 5s"),
			Verdict{Action: Stop, Rule: "auth", Cause: "bad API key or login", Matched: true}},
		{"billing is for one model", Rules{Patterns: oops}, reply(402, "oops: insufficient balance"),
			Verdict{Action: Stop, Rule: "billing", Cause: "billing or credit problem", ModelOnly: true, Matched: true}},
		{"so is a missing model", Rules{}, reply(404, "model acme-1 does not exist"),
			Verdict{Action: Stop, Rule: "missing-model", Cause: "model not available", ModelOnly: true}},
		{"a pattern beats a transient rule", Rules{Patterns: oops}, withBody(reply(502, "no"), "Oops"),
			Verdict{Action: Limit, Rule: "pattern", Cause: "provider error 502", Matched: true}},
		{"a pattern holds in any class", Rules{Patterns: oops}, named("UnknownError", "oops, you must wait or top up"),
			Verdict{Action: Limit, Rule: "pattern", Cause: "matched a fallback pattern", Matched: true}},
		{"a pattern holds under an unlisted status", Rules{Patterns: oops}, reply(404, "oops"),
			Verdict{Action: Limit, Rule: "pattern", Cause: "matched a fallback pattern", Matched: true}},
		{"substrings see through JSON escapes", Rules{Never: []string{"停"}}, withBody(reply(503, "no"), `{"message":"\u505c"}`),
			Verdict{Action: Stop, Rule: "never", Cause: "on your never list"}},
		{"blank substrings match nothing", Rules{Never: []string{"", " "}}, reply(502, "a b"),
			Verdict{Action: Continue, Rule: "transient-status", Cause: "provider error 502"}},
	} {
		got := tt.rules.Judge(tt.failure, testNow)
		got.Kind, got.NextStep = KindOther, "" // TestKinds has these
		if got != tt.want {
			t.Errorf("%s:\n got %+v\nwant %+v", tt.name, got, tt.want)
		}
	}
}

func TestRetryStatusMessages(t *testing.T) {
	for message, want := range map[string]Action{
		"hmm":                                  Continue,
		"worker state invalid":                 Continue,
		"Provider is overloaded":               Continue,
		"Too Many Requests":                    Limit,
		"Free usage exceeded, subscribe to Go": Limit,
		"weekly usage limit reached. It will reset in 1 day 2 hours. To continue using this model now, enable usage from your available balance": Limit,
		"Insufficient balance":         Stop,
		"max_tokens must be below 100": Stop,
	} {
		if got := (Rules{}).Judge(FromRetryWait(message), testNow); got.Action != want {
			t.Errorf("%q: got %s by rule %s, want %s", message, got.Action, got.Rule, want)
		}
	}
}

func TestBareStatuses(t *testing.T) {
	transient := []int{400, 402, 403, 405, 408, 409, 422, 499, 500, 502, 503, 504, 520, 521, 522, 523, 524, 529, 530}
	for status := 300; status < 600; status++ {
		want := Stop
		if status == 429 {
			want = Limit
		} else if slices.Contains(transient, status) {
			want = Continue
		}
		if got := (Rules{}).Judge(reply(status, "hmm"), testNow); got.Action != want {
			t.Errorf("status %d: got %s, want %s", status, got.Action, want)
		}
	}
}

func TestTransportFailuresInAnyClass(t *testing.T) {
	for _, message := range []string{
		"connection reset", "Connection closed", "connection lost", "connection refused", "ECONNRESET", "ECONNREFUSED",
		"ECONNABORTED", "Unable to connect", "socket hang up", "fetch failed", "request timeout", "Request timed out",
		"connection timeout", "response timeout", "read timeout", "SSE read timed out", "ETIMEDOUT", "broken pipe",
		"stream closed", "stream ended", "Premature close",
	} {
		for _, class := range []string{"APIError", "UnknownError"} {
			if got := (Rules{}).Judge(named(class, message), testNow); got.Action != Continue {
				t.Errorf("%s %q: got %s by rule %s", class, message, got.Action, got.Rule)
			}
		}
	}
}

func TestServiceMessagesCountUnlessTheSourceIsLocal(t *testing.T) {
	for _, message := range []string{"Service Unavailable", "bad gateway", "Internal Server Error", "too many requests", "rate limit"} {
		for _, class := range []string{"APIError", "UnknownError"} {
			if got := (Rules{}).Judge(named(class, message), testNow); got.Action == Stop {
				t.Errorf("%s %q stops by rule %s", class, message, got.Rule)
			}
		}
		for _, source := range []string{"MCP server acme: ", "plugin acme failed: ", "cannot parse the file: "} {
			if got := (Rules{}).Judge(plain(source+message), testNow); got.Action != Stop {
				t.Errorf("%q gives %s by rule %s", source+message, got.Action, got.Rule)
			}
		}
	}
}

func TestOnlyTheStartIsExamined(t *testing.T) {
	const cause = "insufficient balance"
	padding := strings.Repeat(" ", maxExamined-len("no")-len(cause))
	rules := Rules{Patterns: []string{cause}}
	if got := rules.Judge(withBody(reply(503, "no"), padding+cause), testNow); got.Rule != "billing" || !got.Matched {
		t.Errorf("a cause that ends at the limit: got %+v", got)
	}
	if got := rules.Judge(withBody(reply(503, "no"), padding+" "+cause), testNow); got.Action != Continue {
		t.Errorf("a cause that ends past the limit: got %+v", got)
	}
}

func TestCauseSurvivesNesting(t *testing.T) {
	body := "insufficient balance"
	for range 4 {
		quoted, _ := json.Marshal(body)
		body = `gateway said: {"error":{"message":` + string(quoted) + `}}`
	}
	cut := body[:strings.Index(body, "balance")+len("balance")]
	for _, body := range []string{body, cut} {
		if got := (Rules{}).Judge(withBody(reply(429, "no"), body), testNow); got.Rule != "billing" {
			t.Errorf("%s: got rule %s", body, got.Rule)
		}
	}
}

func ruleNames() []string {
	names := []string{ruleUserStop, ruleNever, ruleAlways, rulePattern, unknownFailure.name}
	for _, r := range table {
		names = append(names, r.name)
	}
	return names
}

func TestDocsListEveryRuleInOrder(t *testing.T) {
	page, err := os.ReadFile("../../../docs/maintainers/errors.md")
	if err != nil {
		t.Fatal(err)
	}
	var got, want []string
	_, rows, _ := strings.Cut(string(page), "| `"+rulePattern+"` |")
	for _, m := range regexp.MustCompile("(?m)^\\| `([a-z0-9-]+)` \\| (\\w+) \\| (\\w*) ?\\|").FindAllStringSubmatch(rows, -1) {
		got = append(got, strings.Join(m[1:], " "))
	}
	for _, r := range append(slices.Clone(table), unknownFailure) {
		action := string(r.outcome.action)
		if r.outcome.permanent {
			action = "permanent"
		}
		want = append(want, r.name+" "+action+" "+string(fallbackReasons[r.outcome.kind]))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-rules +docs/maintainers/errors.md):\n%s", diff)
	}
}
