package opencode1

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
)

const (
	folder = "/project"
	// recordedEpoch is the time at which each recording begins.
	recordedEpoch = 1_800_000_000_000
)

var timestamp = regexp.MustCompile(`\b1\d{12}\b`)

// settings are the answers that a catalog is made of.
var settings = map[string]string{
	"/config/providers": `{"providers": [{"id": "test", "models": {"main": {"limit": {"context": 400, "input": 300}, "capabilities": {"input": {"image": true}}}}},
		{"id": "other", "models": {"spare": {"limit": {"context": 200}}}}]}`,
	"/agent":                 `[{"name": "build", "steps": 7}, {"name": "pinned", "model": {"providerID": "test", "modelID": "main"}}]`,
	"/config":                `{"compaction": {"auto": false}}`,
	"/experimental/tool/ids": `["bash", "read"]`,
}

// recorded is an event as OpenCode sent it.
type recorded struct {
	Type       string          `json:"type"`
	Properties json.RawMessage `json:"properties"`
}

// properties are the fields of an event that the server and the scenarios look at.
type properties struct {
	SessionID, RequestID, ID string
	Info, Part, Status       json.RawMessage
	Todos                    json.RawMessage
}

func parse[T any](raw []byte) (value T) {
	_ = json.Unmarshal(raw, &value) // an absent field is the zero value
	return value
}

type storedMessage struct {
	id    string
	Info  json.RawMessage   `json:"info"`
	Parts []json.RawMessage `json:"parts"`
}

// server stands in for OpenCode. It stores what the events that it is given
// announce, answers reads from that, and only notes writes.
type server struct {
	mu       sync.Mutex
	sessions map[string]json.RawMessage
	messages map[string][]*storedMessage
	statuses map[string]json.RawMessage
	todos    map[string]json.RawMessage
	requests map[string][]json.RawMessage

	version string
	// ahead is how far its clock is ahead. It stores times by the test's clock, and converts what it sends.
	ahead time.Duration
	// stream is nil while no client listens. While delayed, events wait in queue.
	stream        chan string
	queue         []string
	delayed, down bool
	// Requests whose path holds failing fail, and those whose path holds held wait for release.
	failing, held string
	// Requests whose path holds missing get a 404.
	missing string
	release chan struct{}
	note    func(line string)

	connections chan net.Conn
}

func newServer(note func(string), ahead time.Duration) *server {
	return &server{
		sessions: map[string]json.RawMessage{}, messages: map[string][]*storedMessage{}, statuses: map[string]json.RawMessage{},
		todos: map[string]json.RawMessage{}, requests: map[string][]json.RawMessage{},
		version: "1.19.5", note: note, ahead: ahead, connections: make(chan net.Conn),
	}
}

// The server is its own listener, with pipes for connections, so that it can run on a fake clock.
func (s *server) Addr() net.Addr { return &net.TCPAddr{} }
func (s *server) Close() error   { close(s.connections); return nil }

func (s *server) Accept() (net.Conn, error) {
	if connection, open := <-s.connections; open {
		return connection, nil
	}
	return nil, net.ErrClosed
}

func (s *server) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	s.connections <- far
	return near, nil
}

func (s *server) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
	for !s.delayed && len(s.queue) > 0 {
		if s.stream != nil {
			s.stream <- s.queue[0]
		}
		s.queue = s.queue[1:]
	}
}

func (s *server) send(event recorded) {
	payload, _ := json.Marshal(event)
	s.queue = append(s.queue, fmt.Sprintf(`{"directory":%q,"payload":%s}`, folder, payload))
}

func (s *server) store(event recorded) {
	p := parse[properties](event.Properties)
	kind, action, _ := strings.Cut(event.Type, ".")
	switch event.Type {
	case "session.created", "session.updated":
		s.sessions[p.SessionID] = p.Info
	case "session.deleted":
		delete(s.sessions, p.SessionID)
	case "session.status":
		s.statuses[p.SessionID] = p.Status
		if !parse[v1.Status](p.Status).Running() {
			delete(s.statuses, p.SessionID)
		}
	case "todo.updated":
		s.todos[p.SessionID] = p.Todos
	case "message.updated":
		s.message(p.SessionID, parse[v1.Message](p.Info).ID).Info = p.Info
	case "message.part.updated":
		part := parse[v1.Part](p.Part)
		message := s.message(p.SessionID, part.MessageID)
		if at := slices.IndexFunc(message.Parts, func(old json.RawMessage) bool { return parse[v1.Part](old).ID == part.ID }); at >= 0 {
			message.Parts[at] = p.Part
		} else {
			message.Parts = append(message.Parts, p.Part)
		}
	default:
		if action == "asked" {
			s.requests[kind] = append(s.requests[kind], event.Properties)
		} else if p.RequestID != "" {
			s.requests[kind] = nil
		}
	}
}

func (s *server) message(sessionID, id string) *storedMessage {
	for _, message := range s.messages[sessionID] {
		if message.id == id {
			return message
		}
	}
	s.messages[sessionID] = append(s.messages[sessionID], &storedMessage{id: id})
	return s.messages[sessionID][len(s.messages[sessionID])-1]
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/global/event" {
		s.serveEvents(w, r)
		return
	}
	body, _ := io.ReadAll(r.Body)
	var answer any
	var status int
	var release chan struct{}
	s.change(func() {
		answer, status = s.answer(r, body)
		if s.held != "" && strings.Contains(r.URL.Path, s.held) {
			release = s.release
		}
	})
	if release != nil {
		<-release
	}
	w.WriteHeader(cmp.Or(status, http.StatusOK))
	encoded, _ := json.Marshal(answer)
	fmt.Fprint(w, s.byOwnClock(string(encoded)))
}

var serversTime = regexp.MustCompile(`("(?:created|updated|completed|start|end|next)": ?)(\d{12,})`)

func (s *server) byOwnClock(text string) string {
	return serversTime.ReplaceAllStringFunc(text, func(field string) string {
		match := serversTime.FindStringSubmatch(field)
		at, _ := strconv.ParseInt(match[2], 10, 64)
		return fmt.Sprint(match[1], at+s.ahead.Milliseconds())
	})
}

func (s *server) serveEvents(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Date", time.Now().Add(s.ahead).UTC().Format(http.TimeFormat))
	stream := make(chan string, 1000)
	stream <- `{"payload":{"type":"server.connected","properties":{}}}`
	s.change(func() { s.stream = stream })
	for {
		select {
		case <-r.Context().Done():
			return
		case <-time.After(10 * time.Second):
			fmt.Fprint(w, `data: {"payload":{"type":"server.heartbeat","properties":{}}}`+"\n\n")
		case event, open := <-stream:
			if !open {
				return
			}
			fmt.Fprintf(w, "data: %s\n\n", s.byOwnClock(event))
		}
		_ = http.NewResponseController(w).Flush()
	}
}

func (s *server) answer(r *http.Request, body []byte) (answer any, status int) {
	path := r.URL.Path
	id, rest, _ := strings.Cut(strings.TrimPrefix(path, "/session/"), "/")
	switch {
	case s.down, s.failing != "" && strings.Contains(path, s.failing):
		return nil, http.StatusInternalServerError
	case s.missing != "" && strings.Contains(path, s.missing):
		return nil, http.StatusNotFound
	case path == "/global/health":
		return map[string]any{"healthy": true, "version": s.version}, 0
	case path == "/tui/publish":
		s.send(parse[recorded](body))
		return true, 0
	case path == "/permission", path == "/question":
		return s.requests[path[1:]], 0
	case settings[path] != "":
		return json.RawMessage(settings[path]), 0
	case path == "/session/status":
		return s.statuses, 0
	case path == "/session":
		return s.changedSince(r.FormValue("start")), 0
	case strings.HasPrefix(path, "/session/") && s.sessions[id] == nil:
		return nil, http.StatusNotFound
	case r.Method != http.MethodGet:
		s.note(describeRequest(r.Method, path, body))
		return true, 0
	case rest == "":
		return s.sessions[id], 0
	case rest == "todo":
		return s.todos[id], 0
	}
	page := s.messages[id]
	limit, _ := strconv.Atoi(r.FormValue("limit"))
	answer, page = page[max(len(page)-limit, 0):], page[max(len(page)-limit, 0):]
	if messageID, one := strings.CutPrefix(rest, "message/"); one {
		page = []*storedMessage{s.message(id, messageID)}
		answer = page[0]
	}
	if slices.ContainsFunc(page, func(m *storedMessage) bool { return len(parse[v1.Message](m.Info).Format) > 0 }) {
		return nil, http.StatusBadRequest
	}
	return answer, 0
}

func (s *server) changedSince(start string) (changed []json.RawMessage) {
	since, _ := strconv.ParseInt(start, 10, 64)
	for _, id := range slices.Sorted(maps.Keys(s.sessions)) {
		if parse[struct{ Time struct{ Updated int64 } }](s.sessions[id]).Time.Updated+s.ahead.Milliseconds() >= since {
			changed = append(changed, s.sessions[id])
		}
	}
	return changed
}

func describeRequest(method, path string, body []byte) string {
	if !strings.HasSuffix(path, "/prompt_async") {
		return strings.TrimSpace(fmt.Sprintf("%s %s %s", method, path, body))
	}
	prompt := parse[v1.Prompt](body)
	parts := prompt.Parts
	prompt.Parts = nil
	text := fmt.Sprintf("%s %s %s", method, path, show(prompt))
	for _, part := range parts {
		content := part.Text
		part.Text = ""
		text += "\n  " + show(part) + "\n    " + strings.ReplaceAll(strings.TrimSpace(content), "\n", "\n    ")
	}
	return text
}
