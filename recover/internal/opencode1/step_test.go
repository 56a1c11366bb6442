package opencode1

import (
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/opencode-turbo/opencode-turbo/recover/status"

	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

func call(tool, input, output string) fact.Call {
	return readCall(v1.Part{Tool: tool, State: v1.ToolState{Status: v1.ToolCompleted, Input: []byte(input), Output: output}})
}

func TestADigestLeavesOutOnlyWhatDiffersBetweenEqualCalls(t *testing.T) {
	long := strings.Repeat("x", 5000)
	first := call("bash", `{"command":"ls","description":"List"}`, long+"a"+long+" tool_0123456789abABCDEFGHIJKLMN").Digest
	for name, other := range map[string]struct {
		call fact.Call
		same bool
	}{
		"description and id": {call("bash", `{"description":"Again","command":"ls"}`, long+"a"+long+" tool_ba9876543210NMLKJIHGFEDCBA"), true},
		"middle of a result": {call("bash", `{"command":"ls"}`, long+"b"+long+" "), false},
		"input":              {call("bash", `{"command":"ls -l"}`, long+"a"+long+" "), false},
		"tool":               {call("other", `{"command":"ls"}`, long+"a"+long+" "), false},
	} {
		if (other.call.Digest == first) != other.same {
			t.Errorf("another %s: same should be %t", name, other.same)
		}
	}
}

func TestChangedFiles(t *testing.T) {
	patch := `{"patchText": "*** Begin Patch\n*** Add File: a b\n+*** Add File: text\n*** Update File: c\r\n*** Move to: d\n*** End Patch"}`
	if files := call("apply_patch", patch, "").Files; !slices.Equal(files, []string{"a b", "c", "d"}) {
		t.Errorf("a patch changed %q", files)
	}
	failed := readCall(v1.Part{Tool: "edit", State: v1.ToolState{Status: v1.ToolFailed, Input: []byte(`{"filePath": "a"}`)}})
	if files := slices.Concat(failed.Files, call("read", `{"filePath": "a"}`, "").Files); len(files) > 0 {
		t.Errorf("a failed edit and a read changed %q", files)
	}
}

func TestALongAnswerKeepsItsEnd(t *testing.T) {
	var p step
	p.takeStream(v1.Part{Type: v1.PartText, Text: strings.Repeat("😀", 200_000) + "end"})
	if text := p.text(); !utf8.ValidString(text) || len(text) < fact.ReplyBytes-utf8.UTFMax || len(text) > fact.ReplyBytes || !strings.HasSuffix(text, "end") {
		t.Errorf("%d bytes are kept", len(text))
	}
}

func TestTheTextSeenIsTheExactEnd(t *testing.T) {
	s := session{step: &step{}}
	s.step.takeStream(v1.Part{ID: "p", Type: v1.PartText})
	var whole []rune
	for i := range 50_000 {
		delta := string(rune('一'+i%977)) + " \n"
		s.takeDelta(time.Now(), v1.PartDelta{PartID: "p", Text: delta})
		whole = append(whole, []rune(delta)...)
	}
	if got := s.step.textSeen(); got != string(whole[len(whole)-handedOverRunes:]) {
		t.Errorf("got %d characters", utf8.RuneCountInString(got))
	}
}

func TestWhatIsShownOfAToolsInput(t *testing.T) {
	for input, want := range map[[2]string]status.Tool{
		{"bash", `{"timeout": 30000}`}:                       {Timeout: 30 * time.Second},
		{"webfetch", `{"timeout": 30}`}:                      {Timeout: 30 * time.Second},
		{"bash", `{"timeout": "soon"}`}:                      {},
		{"edit", `{"oldString": "1234", "newString": "你好"}`}: {Tokens: 3},
		{"grep", `{"content": "not written"}`}:               {},
	} {
		var call tool
		if call.takeInput(input[0], []byte(input[1])); call.shown != want {
			t.Errorf("%s: %+v", input, call.shown)
		}
	}
}

func BenchmarkDelta(b *testing.B) {
	a := &adapter{State: New(nil, time.Now(), func(...fact.Fact) {})}
	for _, body := range []v1.Body{
		v1.Connected{}, v1.SessionUpdated{Session: v1.Session{ID: "s"}},
		v1.MessageUpdated{Message: v1.Message{ID: "m1", Role: "user"}}, v1.PartUpdated{Part: v1.Part{MessageID: "m1"}},
		v1.StatusChanged{Status: v1.Status{Type: v1.Busy}}, v1.MessageUpdated{Message: v1.Message{ID: "m2", ParentID: "m1"}},
		v1.PartUpdated{Part: v1.Part{ID: "p", MessageID: "m2", Type: v1.PartText}},
	} {
		a.handle(v1.Event{SessionID: "s", Body: body})
	}
	delta := v1.Event{SessionID: "s", Body: v1.PartDelta{PartID: "p", Text: "word "}}
	for b.Loop() {
		a.handle(delta)
	}
}
