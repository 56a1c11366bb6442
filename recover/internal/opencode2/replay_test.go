package opencode2

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

var update = flag.Bool("update", false, "rewrite testdata/*.facts")

// all returns the facts of one type.
func all[T fact.Body](facts []fact.Fact) (found []T) {
	for _, f := range facts {
		if body, ok := f.Body.(T); ok {
			found = append(found, body)
		}
	}
	return found
}

// transcript prints facts with no zero field, no time and no digest, and with ids numbered in their order.
func transcript(facts []fact.Fact) string {
	var lines []string
	for _, f := range facts {
		lines = append(lines, fmt.Sprintln(f.SessionID, reflect.TypeOf(f.Body).Name()+describe(reflect.ValueOf(f.Body))))
	}
	ids := map[string][]string{}
	return regexp.MustCompile(`(ses|msg)_\w+`).ReplaceAllStringFunc(strings.Join(lines, ""), func(id string) string {
		if !slices.Contains(ids[id[:3]], id) {
			ids[id[:3]] = append(ids[id[:3]], id)
		}
		return fmt.Sprint(id[:3], slices.Index(ids[id[:3]], id)+1)
	})
}

func describe(value reflect.Value) string {
	switch typed := value.Interface().(type) {
	case api.Model:
		return typed.ModelID
	case api.Error:
		return fmt.Sprintf("%d %q", typed.Data.StatusCode, typed.Data.Message)
	case fact.Outcome:
		return []string{"Answered", "Failed", "Stopped", "Refused", "CutOff", "NotStarted", "Dropped"}[typed]
	case fact.Author:
		return []string{"OpenCode", "User", "Recovery"}[typed]
	case fact.GoalState:
		return []string{"None", "Active", "Paused", "Complete"}[typed]
	case fact.GoalPause:
		return []string{"Otherwise", "ByUser", "ByFailure", "ByInterrupt", "ByReview", "ByRestart"}[typed]
	case fact.Finish:
		return []string{"Stop", "NoText", "Length", "LengthAgain", "Error", "Filtered"}[typed]
	}
	var parts []string
	switch value.Kind() {
	case reflect.Slice:
		for i := range value.Len() {
			parts = append(parts, describe(value.Index(i)))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case reflect.Pointer:
		return describe(value.Elem())
	case reflect.Struct:
		for field, inner := range value.Fields() {
			if !inner.IsZero() && field.Type != reflect.TypeFor[time.Time]() && field.Name != "Digest" {
				parts = append(parts, field.Name+":"+describe(inner))
			}
		}
		return "{" + strings.Join(parts, " ") + "}"
	}
	return fmt.Sprint(value)
}

func TestEventsGiveFacts(t *testing.T) {
	for name := range scenes() {
		inBubble(t, name, func(t *testing.T) {
			r := newRig(t, name)
			r.playRecording(len(r.events))
			// The count of tokens depends on how OpenCode happened to batch the deltas.
			got := transcript(slices.DeleteFunc(r.take(), func(f fact.Fact) bool { _, wrote := f.Body.(fact.Wrote); return wrote }))
			got = regexp.MustCompile(`(State:\w+) Tokens:\d+`).ReplaceAllString(got, "$1")
			golden := filepath.Join("testdata", name+".facts")
			if *update {
				os.WriteFile(golden, []byte(got), 0o644)
			}
			want, _ := os.ReadFile(golden)
			if difference := cmp.Diff(string(want), got); difference != "" || r.logged.Len() > 0 {
				t.Errorf("%s%s", difference, &r.logged)
			}
		})
	}
}

// standing returns how each session's turn stands after some facts, and its steps since the user's newest prompt.
func standing(facts []fact.Fact) map[string]string {
	latest := map[string]string{}
	for _, f := range facts {
		switch body := f.Body.(type) {
		case fact.Working:
			latest[f.SessionID] = fmt.Sprint("at ", body.Position, " with tools: ", len(body.Tools))
		case fact.WaitingToRetry:
			latest[f.SessionID] = fmt.Sprint("at ", body.Position, " with tools: 0") // a read cannot always tell a wait from the try after it
		case fact.TurnEnded:
			latest[f.SessionID] = describe(reflect.ValueOf(body))
		case fact.NeedsAnswer, fact.Shells, fact.Described, fact.ModelSet, fact.Goal:
			if key := fmt.Sprintf("%s %T", f.SessionID, body); reflect.ValueOf(body).IsZero() {
				delete(latest, key)
			} else {
				latest[key] = describe(reflect.ValueOf(body))
			}
		}
	}
	return latest
}

// A gap may begin after any event. The read after it must end in the same state
// as the events would have, and report nothing twice, also if the missed events then come late.
func TestAReadAfterAGapAgreesWithTheEvents(t *testing.T) {
	// A read goes back only to the user's newest message.
	withTwoPrompts := []string{"plan", "queued", "goalresumed"}
	for name := range scenes() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var wanted []fact.Fact
			var events int
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, name)
				r.playRecording(len(r.events))
				r.pass(2 * time.Second)
				wanted, events = r.take(), len(r.events)
			})
			var sessions []string
			for _, f := range wanted {
				sessions = append(sessions, f.SessionID)
			}
			for heard := 0; heard <= events && !t.Failed(); heard++ {
				synctest.Test(t, func(t *testing.T) {
					r := newRig(t, name)
					r.playRecording(heard)
					r.gap(r.skipRecording)
					if err := r.do(fact.CatchUp{Sessions: sessions}).Err; err != nil {
						t.Fatal(err)
					}
					facts := r.take()
					if difference := cmp.Diff(standing(wanted), standing(facts)); difference != "" {
						t.Fatalf("with a gap after %d events: %s", heard, difference)
					}
					r.play(r.events[heard:]...)
					late := r.take()
					if len(all[fact.Prompted](late))+len(all[fact.StepEnded](late))+len(all[fact.TurnEnded](late)) > 0 {
						t.Fatalf("with a gap after %d events, the late ones gave:\n%s", heard, transcript(late))
					}
					if got, want := all[fact.StepEnded](facts), all[fact.StepEnded](wanted); !slices.Contains(withTwoPrompts, name) && len(got) != len(want) {
						t.Fatalf("with a gap after %d events: %d steps, want %d", heard, len(got), len(want))
					}
				})
			}
		})
	}
}
