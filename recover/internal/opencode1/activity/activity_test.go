package activity

import (
	"strings"
	"testing"
	"time"

	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
)

// The order of events is tested by the scenarios of the adapter for OpenCode 1.

func replying(bodies ...v1.Body) *Session {
	var tracker Tracker
	for _, body := range append([]v1.Body{v1.StatusChanged{Status: v1.Status{Type: v1.Busy}}, v1.MessageUpdated{Message: v1.Message{ID: "m"}}}, bodies...) {
		tracker.Apply(time.Unix(1, 0), v1.Event{SessionID: "s", Body: body})
	}
	return tracker.Session("s")
}

func streaming(deltas ...string) *Session {
	bodies := []v1.Body{v1.PartUpdated{Part: v1.Part{ID: "p", MessageID: "m", Type: v1.PartText}}}
	for _, delta := range deltas {
		bodies = append(bodies, v1.PartDelta{PartID: "p", Text: delta})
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
		part := v1.Part{ID: "p", MessageID: "m", Type: v1.PartTool, Tool: input[0], State: v1.ToolState{Status: v1.ToolRunning, Input: []byte(input[1])}}
		if got := replying(v1.PartUpdated{Part: part}).Reply.Tools[0]; got.Timeout != want.Timeout || got.Tokens != want.Tokens {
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
