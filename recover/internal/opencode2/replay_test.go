package opencode2

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

var update = flag.Bool("update", false, "rewrite testdata/*.facts")

// rig is an adapter whose server answers from a recording, and keeps what is written to it.
type rig struct {
	*adapter
	t      *testing.T
	events [][]byte
	// id is that of the recording's top-level session.
	id     string
	logged bytes.Buffer

	mu      sync.Mutex
	answers map[string]string
	facts   []fact.Fact
	writes  []string
	// onRequest, if set, runs before each answer.
	onRequest func(request string)
}

func newRig(t *testing.T, recording string) *rig {
	content, err := os.ReadFile(filepath.Join("testdata", recording+".jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	// The recording is moved to yesterday, so that no test depends on when it was made.
	times := regexp.MustCompile(`\b\d{13}\b`)
	began, _ := strconv.ParseInt(string(times.Find(content)), 10, 64)
	shift := time.Now().Add(-24*time.Hour).UnixMilli() - began
	content = times.ReplaceAllFunc(content, func(digits []byte) []byte {
		at, _ := strconv.ParseInt(string(digits), 10, 64)
		return strconv.AppendInt(nil, at+shift, 10)
	})
	r := &rig{t: t, answers: map[string]string{}, id: string(regexp.MustCompile(`ses_\w+`).Find(content))}
	for line := range bytes.Lines(content) {
		var read stored
		if json.Unmarshal(line, &read); read.Path == "" {
			r.events = append(r.events, line)
		} else {
			r.answers[read.Path] = string(read.Answer)
		}
	}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	client, _ := opencode.NewClient(opencode.Server{URL: server.URL}, slog.New(slog.NewTextHandler(&r.logged, nil)))
	state := New(client.Log(), time.UnixMilli(1), func(facts ...fact.Fact) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.facts = append(r.facts, facts...)
	})
	r.adapter = state.Connect(client).(*adapter)
	return r
}

func (r *rig) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	path := request.URL.Path
	name := request.Method + " " + strings.ReplaceAll(strings.TrimPrefix(path, "/api/session/"), r.id, "S")
	if r.onRequest != nil {
		r.onRequest(name)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if kind := request.URL.Query().Get("type"); kind != "" {
		path += "?" + kind
	}
	answer, known := r.answers[path]
	if request.Method != http.MethodGet && path != goalPath {
		body, _ := io.ReadAll(request.Body)
		r.writes = append(r.writes, strings.TrimSpace(name+" "+string(body)))
	} else if !known {
		w.WriteHeader(http.StatusNotFound)
	}
	io.WriteString(w, answer)
}

// play gives the adapter events, each at the time that it states.
func (r *rig) play(events ...[]byte) (repairs []fact.Order) {
	for _, data := range events {
		var e struct{ Created api.Millis }
		json.Unmarshal(data, &e)
		r.tick(e.Created.Time())
		if _, repair := r.handle(data, e.Created.Time()); repair != nil {
			repairs = append(repairs, repair.Do)
		}
	}
	return repairs
}

// event makes an event of the top-level session that is newer than the recording.
func (r *rig) event(kind, fields string) []byte {
	now := time.Now()
	return fmt.Appendf(nil, `{"id": "evt_%d", "created": %d, "type": "session.%s", "data": {"sessionID": %q, %s}}`,
		now.UnixNano(), now.UnixMilli(), kind, r.id, strings.TrimSuffix(`"unknown": [], `+fields, ", "))
}

func (r *rig) do(order fact.Order) fact.Answer {
	return r.Perform(r.t.Context(), fact.Command{SessionID: r.id, Do: order})
}

// take returns the facts that have come since it was last called.
func (r *rig) take() (facts []fact.Fact) {
	r.mu.Lock()
	defer r.mu.Unlock()
	facts, r.facts = r.facts, nil
	return facts
}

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
		return []string{"Answered", "Failed", "Stopped", "Refused", "CutOff", "NotStarted"}[typed]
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
		t.Run(name, func(t *testing.T) {
			r := newRig(t, name)
			r.play(r.events...)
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
			latest[f.SessionID] = fmt.Sprint("at ", body.Position, " with tools: 0") // the wait is long over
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
	for name := range scenes() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			whole := newRig(t, name)
			whole.play(whole.events...)
			whole.tick(time.Now())
			wanted := whole.take()
			for heard := range len(whole.events) + 1 {
				r := newRig(t, name)
				r.play(r.events[:heard]...)
				r.locked(r.lose)
				for id := range whole.sessions {
					if err := r.refresh(t.Context(), id, time.UnixMilli(1)); err != nil {
						t.Fatal(err)
					}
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
				// A read goes back only to the user's newest message.
				if got, want := all[fact.StepEnded](facts), all[fact.StepEnded](wanted); name != "plan" && name != "queued" && name != "goalresumed" && len(got) != len(want) {
					t.Fatalf("with a gap after %d events: %d steps, want %d", heard, len(got), len(want))
				}
			}
		})
	}
}
