package v1

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// deltaEvent has its keys in OpenCode's order.
func deltaEvent(directory, text string) []byte {
	quotedDirectory, _ := json.Marshal(directory)
	quotedText, _ := json.Marshal(text)
	return fmt.Appendf(nil, `{"directory":%s,"project":"global","payload":{"id":"evt_1","type":"message.part.delta",`+
		`"properties":{"sessionID":"ses_1","messageID":"msg_1","partID":"prt_1","field":"text","delta":%s}}}`, quotedDirectory, quotedText)
}

func TestADeltaIsReadAlikeInAnyForm(t *testing.T) {
	tricky := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune(`"\}{,:u`+"\n"))))
	rapid.Check(t, func(t *rapid.T) {
		directory, text := tricky.Draw(t, "directory"), tricky.Draw(t, "text")
		want := Event{Directory: directory, SessionID: "ses_1", Body: PartDelta{PartID: "prt_1", Text: text}}
		data := deltaEvent(directory, text)
		if got, ok := peekDelta(data); !ok || !reflect.DeepEqual(got, want) {
			t.Fatalf("the quick way gave %#v", got)
		}
		if got, ok := DecodeEvent(append([]byte(`{"new":1,`), data[1:]...)); !ok || !reflect.DeepEqual(got, want) {
			t.Fatalf("the decoder gave %#v", got)
		}
		if got, ok := DecodeEvent(data[:rapid.IntRange(0, len(data)-1).Draw(t, "cut")]); ok {
			t.Fatalf("a part of the event gave %#v", got)
		}
	})
}

func TestWhatCannotBeDecodedIsLoggedOnce(t *testing.T) {
	for payload, want := range map[string]struct {
		used bool
		log  string
	}{
		`"message.updated","properties":{"info":{"id":"m","sessionID":"s","cost":"secret"}}`:                 {true, "the field cost has an unexpected type"},
		`"session.status","properties":{"sessionID":"s","status":{"type":"secret"}}`:                         {false, "fields are missing"},
		`"message.updated","properties":{"message":"secret"}`:                                                {false, "fields are missing"},
		`"session.paused","properties":{}`:                                                                   {false, "its type is unknown"},
		`"message.updated","properties":secret`:                                                              {false, "not valid JSON"},
		`"session.updated","properties":{"info":{"id":"s","metadata":{"opencodeTurboCancel":"a plugin's"}}}`: {true, ""},
		`"session.error","properties":{"error":{"name":"UnknownError"}}`:                                     {false, ""},
		`"tui.command.execute","properties":{"command":"session.new"}`:                                       {false, ""},
		`"file.edited","properties":{}`:                                                                      {false, ""},
		`"sync","syncEvent":{}`:                                                                              {false, ""},
	} {
		var log strings.Builder
		events := decoder{log: slog.New(slog.NewTextHandler(&log, nil))}
		for range 2 {
			if _, used := events.event([]byte(`{"directory":"/","payload":{"type":` + payload + `}}`)); used != want.used {
				t.Errorf("%s: used is %t", payload, used)
			}
		}
		if lines := strings.Count(log.String(), "\n"); lines != min(len(want.log), 1) || !strings.Contains(log.String(), want.log) || strings.Contains(log.String(), "secret") {
			t.Errorf("%s logged %q", payload, log.String())
		}
	}
}

func BenchmarkDecodeDelta(b *testing.B) {
	data := deltaEvent("/home/user/project", "word ")
	for b.Loop() {
		DecodeEvent(data)
	}
}
