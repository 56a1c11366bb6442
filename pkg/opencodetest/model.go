package opencodetest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"
)

// Model is a scripted OpenAI-compatible server. A session follows the script
// whose name is a word of its first prompt, and gets that name as its title.
type Model struct {
	server *httptest.Server

	mu       sync.Mutex
	scripts  map[string]func(Request) Reply
	sessions map[string]string // script name by session id
	requests map[string][]Request
	// titles has the replies to give in place of a title, by script name.
	titles map[string]Reply
}

// Request is one call that OpenCode made to the model.
type Request struct {
	// Number counts the calls to this script, from 0.
	Number int
	At     time.Time
	// Model is "main", "spare" or "reserve".
	Model     string
	SessionID string
	Effort    string
	// System, User and Tool are the texts of the messages with those roles.
	System, User, Tool []string
	// Unanswered are the user messages that follow the model's newest.
	Unanswered []string
	// Tools names the tools that the model may call. A compaction may offer none.
	Tools []string
}

// LastUser returns the newest user message.
func (r Request) LastUser() string { return r.User[len(r.User)-1] }

// NewModel starts the server on loopback.
func NewModel() *Model {
	m := &Model{scripts: map[string]func(Request) Reply{}, sessions: map[string]string{}, requests: map[string][]Request{}, titles: map[string]Reply{}}
	m.server = httptest.NewServer(http.HandlerFunc(m.serve))
	return m
}

// URL returns the server's address.
func (m *Model) URL() string { return m.server.URL }

// Close cuts all streams and stops the server.
func (m *Model) Close() {
	m.server.CloseClientConnections()
	m.server.Close()
}

// Script sets how the sessions of that name are answered.
func (m *Model) Script(name string, answer func(Request) Reply) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.scripts[name], m.requests[name] = answer, nil
}

// Play sets a script that gives the replies in order and then repeats the last.
func (m *Model) Play(name string, replies ...Reply) {
	m.Script(name, func(r Request) Reply { return replies[min(r.Number, len(replies)-1)] })
}

// RefuseTitles gives that reply when OpenCode asks for the title of a script's session.
func (m *Model) RefuseTitles(name string, refusal Reply) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.titles[name] = refusal
}

// Requests returns the calls that a script has had.
func (m *Model) Requests(name string) []Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests[name])
}

func (m *Model) serve(w http.ResponseWriter, r *http.Request) {
	request, err := readRequest(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	answer := m.answerer(&request)
	reply := answer(request)
	if slices.Contains(request.Tools, "subagent") || slices.Contains(request.Tools, "shell") {
		reply.Calls = callsFor2(reply.Calls)
	}
	reply.write(r.Context(), w)
}

func (m *Model) answerer(request *Request) func(Request) Reply {
	m.mu.Lock()
	defer m.mu.Unlock()
	name := m.sessions[request.SessionID]
	for word := range strings.FieldsSeq(strings.ReplaceAll(strings.Join(request.User, " "), `"`, " ")) {
		if name == "" && m.scripts[word] != nil {
			name = word
		}
	}
	if reply, set := m.titles[name]; set && request.Model == "small" {
		return func(Request) Reply { return reply }
	}
	if name == "" || request.Model == "small" {
		return func(Request) Reply { return Reply{Text: cmp.Or(name, "Nothing is scripted for this prompt.")} }
	}
	m.sessions[request.SessionID] = name
	request.Number = len(m.requests[name])
	m.requests[name] = append(m.requests[name], *request)
	return m.scripts[name]
}

func readRequest(r *http.Request) (Request, error) {
	var body struct {
		Model    string
		Effort   string `json:"reasoning_effort"`
		Tools    []struct{ Function struct{ Name string } }
		Messages []struct {
			Role    string
			Content content
		}
	}
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		return Request{}, err
	}
	request := Request{
		At: time.Now(), Model: body.Model, Effort: body.Effort,
		SessionID: cmp.Or(r.Header.Get("x-opencode-session-id"), r.Header.Get("x-session-affinity"), r.Header.Get("x-session-id")),
	}
	for _, tool := range body.Tools {
		request.Tools = append(request.Tools, tool.Function.Name)
	}
	byRole := map[string]*[]string{"system": &request.System, "user": &request.User, "tool": &request.Tool}
	for _, message := range body.Messages {
		if texts := byRole[message.Role]; texts != nil {
			*texts = append(*texts, string(message.Content))
		}
		switch message.Role {
		case "user":
			request.Unanswered = append(request.Unanswered, string(message.Content))
		case "assistant":
			request.Unanswered = nil
		}
	}
	return request, nil
}

// content is a string, or a list of parts whose texts are joined by newlines.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(c))
	}
	var parts []struct{ Text string }
	err := json.Unmarshal(data, &parts)
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = part.Text
	}
	*c = content(strings.Join(texts, "\n"))
	return err
}
