package classify

import (
	"encoding/json"
	"testing"
	"time"
)

func TestOpenCode2(t *testing.T) {
	for raw, want := range map[string]string{
		// The words and the status come before the type.
		`{"type":"provider.auth","status":403,"message":"quota exceeded"}`:                                         "usage-limit",
		`{"type":"provider.auth","status":403,"message":"Forbidden","response":{"body":"<html><h1>No</h1>"}}`:      "proxy-page",
		`{"type":"provider.auth","message":"Token refresh failed: 503"}`:                                           "login-service-down",
		`{"type":"provider.quota","status":429,"message":"no","response":{"body":"{\"code\":\"1113\"}"}}`:          "billing",
		`{"type":"provider.invalid-request","status":400,"message":"gateway could not finish the call"}`:           "transient-status",
		`{"type":"provider.invalid-output","message":"The provider response ended unexpectedly."}`:                 "stream-cut",
		`{"type":"provider.invalid-output","status":200,"message":"Invalid acme/openai-chat stream event"}`:        "torn-chunk",
		`{"type":"provider.unknown","status":200,"message":"generation failed"}`:                                   "service-error",
		`{"type":"provider.go-limit","status":429,"message":"OpenCode Go weekly usage limit reached. Switch it."}`: "usage-limit",
		// The type decides what nothing else does.
		`{"type":"provider.auth","message":"hmm"}`:                                                        "auth",
		`{"type":"provider.rate-limit","status":200,"message":"hmm"}`:                                     "rate-limit",
		`{"type":"provider.internal","status":200,"message":"invalid"}`:                                   "service-error",
		`{"type":"provider.transport","message":"hmm"}`:                                                   "connection",
		`{"type":"provider.invalid-request","status":200,"message":"hmm"}`:                                "invalid-request",
		`{"type":"provider.invalid-output","message":"hmm"}`:                                              "model-output",
		`{"type":"provider.new-in-3.0","message":"hmm","more":1}`:                                         "unknown",
		`{"type":"provider.unknown","status":200,"message":"the widget is purple"}`:                       "unknown",
		`{"type":"compaction.failed","message":"Compaction summary did not match the required template"}`: "no-summary",
		`{"type":"compaction.failed","message":"The compaction request cannot be reduced further"}`:       "unknown",
		// These types are no guess.
		`{"type":"provider.model-budget-limit","status":402,"message":"You've reached the spend limit for this model."}`: "usage-limit",
		`{"type":"provider.budget-limit","status":402,"message":"out of credit"}`:                                        "usage-limit",
		`{"type":"provider.free-limit","message":"Subscribe, or add credits"}`:                                           "usage-limit",
		`{"type":"provider.go-limit","message":"hmm"}`:                                                                   "usage-limit",
		`{"type":"provider.chatgpt-limit","status":403,"message":"hmm"}`:                                                 "usage-limit",
		`{"type":"aborted","message":"connection reset"}`:                                                                "user-stop",
		`{"type":"permission.rejected","message":"connection reset"}`:                                                    "user-stop",
		`{"type":"output-limit","message":"connection reset"}`:                                                           "model-output",
		`{"type":"tool.execution","message":"connection reset"}`:                                                         "model-output",
		`{"type":"provider.content-filter","message":"connection reset"}`:                                                "content-filter",
		`{"type":"provider.no-route","message":"connection reset"}`:                                                      "missing-model",
		// An error of OpenCode's own may quote anything.
		`{"type":"unknown","message":"my notes about rate limit handling"}`: "unknown",
		`{"type":"unknown","message":"database is locked"}`:                 "database-busy",
	} {
		failure, err := FromOpenCode2([]byte(raw))
		if got := (Rules{}).Judge(failure, testNow); err != nil || got.Rule != want {
			t.Errorf("%s: got rule %s, %v; want %s", raw, got.Rule, err, want)
		}
	}
}

func TestOpenCode2StatesItsWait(t *testing.T) {
	failure, _ := FromOpenCode2([]byte(`{"type":"provider.rate-limit","status":429,"message":"no","retryAfterMs":7200000}`))
	if got := (Rules{}).Judge(failure, testNow).Wait; got != 2*time.Hour {
		t.Errorf("got %v, want 2h", got)
	}
}

func TestNotAnErrorOfOpenCode2(t *testing.T) {
	for _, raw := range []string{``, `null`, `{"message":"no type"}`, `{"type":"unknown","status":"500"}`} {
		if _, err := FromOpenCode2([]byte(raw)); err == nil {
			t.Errorf("%s was accepted", raw)
		}
	}
}

// OpenCode 2 types every 403 as auth and passes on no headers, but the same response must get the same answer.
func TestBothGenerationsAgree(t *testing.T) {
	for _, s := range readSamples(t) {
		data := s.Error.Data
		if s.Error.Name != "APIError" || data.StatusCode == 0 || data.ResponseHeaders != nil {
			continue
		}
		raw, _ := json.Marshal(map[string]any{
			"type": "provider.auth", "status": data.StatusCode, "message": data.Message, "response": map[string]string{"body": data.ResponseBody},
		})
		failure, _ := FromOpenCode2(raw)
		if one, two := (Rules{}).Judge(s.Error, testNow), (Rules{}).Judge(failure, testNow); one != two {
			t.Errorf("%s:\nOpenCode 1 %+v\nOpenCode 2 %+v", s.place, one, two)
		}
	}
}
