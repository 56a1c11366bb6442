package classify

import (
	"strings"
	"testing"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

func TestSummary(t *testing.T) {
	random := strings.Repeat("a1B2", 8)
	for _, tt := range []struct {
		failure api.Error
		want    string
	}{
		{reply(500, " two\r\n\tlines "), "two lines"},
		{reply(400, `Bad Request: {"detail":"slow down"}`), "slow down"},
		{withBody(reply(429, "Provider returned error"),
			`{"error":{"message":"Provider returned error","metadata":{"raw":"{\"error\":{\"message\":\"no credit\"}}"}}}`), "no credit"},
		{withBody(reply(429, "Too much"),
			`{"error":{"message":"Too much","details":[{"reason":"RATE_LIMIT","links":[{"description":"Learn more"}]}]}}`), "Too much"},
		{reply(500, `Error code: 429 - {'error': {'message': "it's busy", 'code': None}}`), "it's busy"},
		{withBody(reply(502, "Bad Gateway"), "<html><head><title>Down &amp; out</title></head><body>long</body>"), "Down & out"},
		{named("UnknownError", `{"type":"error","error":{"code":"stream_read_error"}}`), "stream_read_error"},
		{named("UnknownError", `"Overloaded"`), "Overloaded"},
		{named("UnknownError", `{"message":"cut sho`), "cut sho"},
		{named("MessageOutputLengthError", ""), "MessageOutputLengthError"},
		{reply(502, ""), "HTTP 502"},
		{reply(500, "a\x1b[31mb\x1b]0;title\x07c\u202e\x00d"), "abcd"},
		{reply(500, strings.Repeat("长", 201)), strings.Repeat("长", 199) + "…"},
		{reply(401, "Incorrect key sk-proj-abcdefghij given"), "Incorrect key [hidden] given"},
		{reply(401, "split sk-\x00abcdefghijkl"), "split [hidden]"},
		{reply(401, "sent Bearer abc.123 to https://me:pw@host/v1?key=xyz&a=1"), "sent Bearer [hidden] to https://[hidden]@host/v1?key=[hidden]&a=1"},
		{reply(401, "who is "+random+"?"), "who is [hidden]?"},
		{reply(401, "The API key is invalid for claude-sonnet-4-5-20250929"), "The API key is invalid for claude-sonnet-4-5-20250929"},
		{reply(401, "Invalid API key: please check it"), "Invalid API key: please check it"},
	} {
		if got := Summary(tt.failure); got != tt.want {
			t.Errorf("%+v:\n got %q\nwant %q", tt.failure.Data, got, tt.want)
		}
	}
}
