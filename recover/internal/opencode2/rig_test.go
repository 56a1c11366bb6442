package opencode2

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact/facttest"
)

// rig is an adapter that follows a server, inside a synctest bubble. The server sends
// the events that it is told to, answers from a recording, and keeps what is written to it.
type rig struct {
	fact.Adapter
	state *State
	t     *testing.T
	// events are those of the recording, and unplayed counts the ones at their end that have not been sent.
	events   [][]byte
	unplayed int
	// id is that of the recording's top-level session.
	id string
	// calledOff is what the commands get as CalledOff.
	calledOff chan struct{}
	stream    chan []byte
	checker   facttest.Checker

	mu      sync.Mutex
	logged  bytes.Buffer
	answers map[string]string
	// running has the sessions that are active while the recording plays. After that its answer counts.
	running map[string]struct{}
	// failing has the requests, such as "GET S/inbox", that are answered with an error.
	failing map[string]bool
	facts   []fact.Fact
	writes  []string
	// onRequest, if set, runs before each answer.
	onRequest func(request string)
}

// inBubble runs a subtest with a fake clock.
func inBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

var (
	recordedTime = regexp.MustCompile(`\b\d{13}\b`)
	sessionID    = regexp.MustCompile(`ses_\w+`)
	// recordings has the content of each recording that has been read.
	recordings sync.Map
)

// readRecording moves a recording's times, so that it begins a second after a bubble's clock does.
func readRecording(t *testing.T, name string) []byte {
	if content, known := recordings.Load(name); known {
		return content.([]byte)
	}
	content, err := os.ReadFile(filepath.Join("testdata", name+".jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	began, _ := strconv.ParseInt(string(recordedTime.Find(content)), 10, 64)
	shift := time.Date(2000, 1, 1, 0, 0, 1, 0, time.UTC).UnixMilli() - began
	content = recordedTime.ReplaceAllFunc(content, func(digits []byte) []byte {
		at, _ := strconv.ParseInt(string(digits), 10, 64)
		return strconv.AppendInt(nil, at+shift, 10)
	})
	recordings.Store(name, content)
	return content
}

// newRig returns a rig that is connected, and has been sent none of the recording. A bubble has room for one.
func newRig(t *testing.T, recording string) *rig {
	content := readRecording(t, recording)
	r := &rig{
		t: t, id: string(sessionID.Find(content)), calledOff: make(chan struct{}), stream: make(chan []byte),
		running: map[string]struct{}{}, failing: map[string]bool{},
		answers: map[string]string{"/api/info": `{"version": "2.2.5"}`, "/api/session": `{"data": []}`, "/api/mcp": `{"data": []}`},
	}
	for line := range bytes.Lines(content) {
		var read stored
		if !bytes.HasPrefix(line, []byte(`{"path"`)) {
			r.events = append(r.events, bytes.TrimSpace(line))
		} else if json.Unmarshal(line, &read) == nil {
			r.answers[read.Path] = string(read.Answer)
		}
	}
	r.unplayed = len(r.events)
	client := opencode.NewClientOver("test", r, slog.New(slog.NewTextHandler(r, nil)))
	r.state = New(client.Log(), time.Now(), func(facts ...fact.Fact) {
		if err := r.checker.Check(facts...); err != nil {
			t.Error(err)
		}
		r.locked(func() { r.facts = append(r.facts, facts...) })
	})
	r.Adapter = r.state.Connect(client)
	var following sync.WaitGroup
	following.Go(func() { r.Follow(t.Context()) })
	t.Cleanup(following.Wait)
	synctest.Wait()
	r.take()
	return r
}

// played returns a rig that has had all the events of a recording, and the position at which they leave the turn.
func played(t *testing.T, recording string) (r *rig, position string) {
	r = newRig(t, recording)
	r.do(fact.CatchUp{})
	r.playRecording(len(r.events))
	for _, f := range r.take() {
		if at := reflect.ValueOf(f.Body).FieldByName("Position"); at.IsValid() && f.SessionID == r.id {
			position = at.String()
		}
	}
	return r, position
}

// unheard returns a rig whose recording has happened with no event of it sent.
func unheard(t *testing.T, recording string) *rig {
	r := newRig(t, recording)
	r.skipRecording()
	return r
}

func (r *rig) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

// Write takes the adapter's log.
func (r *rig) Write(line []byte) (n int, err error) {
	r.locked(func() { n, err = r.logged.Write(line) })
	return n, err
}

func (r *rig) RoundTrip(request *http.Request) (*http.Response, error) {
	path := "/" + strings.TrimPrefix(request.URL.Path, "/")
	if path == "/api/event" {
		return &http.Response{StatusCode: http.StatusOK, Body: r.openStream(request.Context())}, nil
	}
	name := request.Method + " " + strings.ReplaceAll(strings.TrimPrefix(path, "/api/session/"), r.id, "S")
	var onRequest func(string)
	if r.locked(func() { onRequest = r.onRequest }); onRequest != nil {
		onRequest(name)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, parameter := range []string{"type", "cursor"} {
		if value := request.URL.Query().Get(parameter); value != "" {
			path += "?" + value
		}
	}
	answer, known := r.answers[path]
	if path == "/api/session/active" && r.unplayed > 0 {
		active, _ := json.Marshal(r.running)
		answer = `{"data": ` + string(active) + `}`
	}
	code := http.StatusOK
	switch {
	case r.failing[name]:
		code = http.StatusInternalServerError
	case request.Method != http.MethodGet && path != goalPath:
		body, _ := io.ReadAll(cmp.Or[io.Reader](request.Body, http.NoBody))
		r.writes = append(r.writes, strings.TrimSpace(name+" "+string(body)))
	case !known:
		code = http.StatusNotFound
	}
	return &http.Response{StatusCode: code, Body: io.NopCloser(strings.NewReader(answer))}, nil
}

// openStream passes on what is sent to r.stream, with heartbeats. A nil event cuts the stream.
func (r *rig) openStream(ctx context.Context) io.ReadCloser {
	body, out := io.Pipe()
	go func() {
		defer out.Close()
		io.WriteString(out, "data: {\"type\": \"server.connected\"}\n\n")
		for {
			select {
			case event := <-r.stream:
				if event == nil {
					return
				}
				fmt.Fprintf(out, "data: %s\n\n", event)
			case <-time.After(15 * time.Second):
				io.WriteString(out, ": heartbeat\n\n")
			case <-ctx.Done():
				return
			}
		}
	}()
	return body
}

// pass lets time go by, and waits until the adapter has done all that it will by then.
func (r *rig) pass(length time.Duration) {
	time.Sleep(length)
	synctest.Wait()
}

type eventHead struct {
	Created api.Millis
	Type    string
	Data    struct{ SessionID string }
}

func headOf(event []byte) (head eventHead) {
	json.Unmarshal(event, &head)
	return head
}

// play sends events, none before the time that it states.
func (r *rig) play(events ...[]byte) {
	for _, event := range events {
		time.Sleep(time.Until(headOf(event).Created.Time()))
		r.stream <- event
		synctest.Wait()
	}
}

// playRecording sends the recording's first events.
func (r *rig) playRecording(count int) {
	for _, event := range r.events[:count] {
		head := headOf(event)
		time.Sleep(time.Until(head.Created.Time()))
		r.locked(func() {
			r.unplayed--
			if head.Type == "session.execution.started" {
				r.running[head.Data.SessionID] = struct{}{}
			} else if strings.HasPrefix(head.Type, "session.execution.") {
				delete(r.running, head.Data.SessionID)
			}
		})
		r.play(event)
	}
}

// skipRecording goes to the time at which the recording ends, and sends no more of it.
func (r *rig) skipRecording() {
	r.pass(time.Until(headOf(r.events[len(r.events)-1]).Created.Time()))
	r.locked(func() { r.unplayed = 0 })
}

// gap cuts the connection while meanwhile runs, and waits for the next.
func (r *rig) gap(meanwhile func()) {
	r.locked(func() { r.failing["GET /api/info"] = true })
	r.stream <- nil
	synctest.Wait()
	meanwhile()
	r.locked(func() { delete(r.failing, "GET /api/info") })
	r.pass(2 * time.Second)
}

// event makes an event of the top-level session, for a moment from now.
func (r *rig) event(kind, fields string) []byte {
	time.Sleep(time.Millisecond)
	now := time.Now()
	if !strings.Contains(kind, " ") {
		kind = "session." + kind
	}
	return fmt.Appendf(nil, `{"id": "evt_%d", "created": %d, "type": %q, "location": {"directory": "/p"}, "data": {"sessionID": %q, %s}}`,
		now.UnixNano(), now.UnixMilli(), strings.TrimSpace(kind), r.id, strings.TrimSuffix(`"unknown": [], `+fields, ", "))
}

// send plays one event of the top-level session. Its type is "session." and kind, unless kind begins with a space.
func (r *rig) send(kind, fields string) { r.play(r.event(kind, fields)) }

func (r *rig) do(order fact.Order) fact.Answer {
	return r.Perform(r.t.Context(), fact.Command{Directory: "/p", SessionID: r.id, Do: order, CalledOff: r.calledOff})
}

// on has change run just before the first request of that name is answered.
func (r *rig) on(request string, change func()) {
	var done atomic.Bool
	r.locked(func() {
		r.onRequest = func(name string) {
			if name == request && !done.Swap(true) {
				change()
			}
		}
	})
}

// take returns the facts that have come since it was last called.
func (r *rig) take() (facts []fact.Fact) {
	r.locked(func() { facts, r.facts = r.facts, nil })
	return facts
}

// written returns the writes that have come since it was last called.
func (r *rig) written() (writes []string) {
	r.locked(func() { writes, r.writes = r.writes, nil })
	return writes
}

// path gives a route in which S stands for the top-level session.
func (r *rig) path(route string) string {
	if rest, found := strings.CutPrefix(route, "S"); found {
		return "/api/session/" + r.id + rest
	}
	return route
}

// answer sets the data with which a route is answered.
func (r *rig) answer(route, data string) {
	r.locked(func() { r.answers[r.path(route)] = `{"data": ` + data + `}` })
}

func (r *rig) fail(request string) { r.locked(func() { r.failing[request] = true }) }

// replace changes the first occurrence of a text in a route's answer.
func (r *rig) replace(route, text, with string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	path := r.path(route)
	if !strings.Contains(r.answers[path], text) {
		r.t.Errorf("%s has no %s", route, text)
	}
	r.answers[path] = strings.NewReplacer(",]", "]", ",}", "}").Replace(strings.Replace(r.answers[path], text, with, 1))
}

// edit puts text after the first mark in a route's answer.
func (r *rig) edit(route, mark, text string) { r.replace(route, mark, mark+text+",") }

// store adds a newest message, or an inbox item, to the session.
func (r *rig) store(route, id, kind, fields string) {
	time.Sleep(time.Millisecond)
	r.edit(route, `"data":[`, fmt.Sprintf(`{"id": %q, "type": %q, "time": {"created": %d}%s}`, id, kind, time.Now().UnixMilli(), fields))
}

func (r *rig) runs()  { r.answer("/api/session/active", `{"`+r.id+`": {}}`) }
func (r *rig) idles() { r.answer("/api/session/active", `{}`) }

// copySession makes another session that reads as the top-level one does now.
func (r *rig) copySession(id string) {
	r.locked(func() {
		for path, answer := range maps.Clone(r.answers) {
			r.answers[strings.Replace(path, r.id, id, 1)] = answer
		}
	})
}

const ourMetadata = `"metadata": {"opencodeTurbo": true}`

// ourItem is the rest of an inbox item that a wrapper has posted.
const ourItem = `, "payload": {` + ourMetadata + `}`
