package activity

import (
	"strings"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// The order of events is tested by the scenarios of the adapter for OpenCode 1.

func replying(bodies ...api.Body) *Session {
	var tracker Tracker
	for _, body := range append([]api.Body{api.StatusChanged{Status: api.Status{Type: api.Busy}}, api.MessageUpdated{Message: api.Message{ID: "m"}}}, bodies...) {
		tracker.Apply(time.Unix(1, 0), api.Event{SessionID: "s", Body: body})
	}
	return tracker.Session("s")
}

func streaming(deltas ...string) *Session {
	bodies := []api.Body{api.PartUpdated{Part: api.Part{ID: "p", MessageID: "m", Type: api.PartText}}}
	for _, delta := range deltas {
		bodies = append(bodies, api.PartDelta{PartID: "p", Text: delta})
	}
	return replying(bodies...)
}

func TestTokens(t *testing.T) {
	for text, want := range map[string]int{"a|b|c|d": 1, "abcd|e": 2, "你好。|カー|한": 6, "éèêë": 1} {
		if got := streaming(strings.Split(text, "|")...).Tokens(); got != want {
			t.Errorf("%s has %d tokens, want %d", text, got, want)
		}
	}
}

func TestTextIsTheExactEnd(t *testing.T) {
	deltas := make([]string, 50_000)
	for i := range deltas {
		deltas[i] = string(rune('一'+i%977)) + " \n"
	}
	whole := []rune(strings.Join(deltas, ""))
	if got := streaming(deltas...).Reply.Text(); got != string(whole[len(whole)-12_000:]) {
		t.Errorf("got %d characters, ending %q", len([]rune(got)), tail(got, 9))
	}
}

func TestToolInput(t *testing.T) {
	for input, want := range map[[2]string]Tool{
		{"bash", `{"timeout": 30000}`}:                       {Timeout: 30 * time.Second},
		{"bash", `{"timeout": "soon"}`}:                      {},
		{"edit", `{"oldString": "1234", "newString": "你好"}`}: {Tokens: 3},
		{"grep", `{"content": "not written"}`}:               {},
	} {
		part := api.Part{ID: "p", MessageID: "m", Type: api.PartTool, Tool: input[0], State: api.ToolState{Status: api.ToolRunning, Input: []byte(input[1])}}
		if got := replying(api.PartUpdated{Part: part}).Reply.Tools[0]; got.Timeout != want.Timeout || got.Tokens != want.Tokens {
			t.Errorf("%s: %+v", input, got)
		}
	}
}

func TestShorten(t *testing.T) {
	for text, want := range map[string]string{"一二三四五六七八九十百": "一二三四五六七八九十百", "一二三四五六七八九十百千": "一二 [...] 百千"} {
		if got := Shorten(text, 11); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
