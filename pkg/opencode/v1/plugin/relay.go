package plugin

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
)

// settingsVariable holds settings that OpenCode reads after the user's files.
const settingsVariable = "OPENCODE_CONFIG_CONTENT"

// ClientName is the Name of a Relay's client.
const ClientName = "relay"

var errHungUp = errors.New("OpenCode has closed the relay")

// order is one line to the plugin.
type order struct {
	// Kind is "request", "cancel" for one whose answer is no longer wanted, or "finish" for a held run.
	Kind      string `json:"kind"`
	ID        int    `json:"id,omitempty"`
	Method    string `json:"method,omitempty"`
	Path      string `json:"path,omitempty"`
	Body      string `json:"body,omitempty"`
	Succeeded bool   `json:"succeeded,omitempty"`
}

// report is one line from the plugin, which Size bytes follow.
type report struct {
	// Kind is "status", any number of "piece", and "end" or "broken" for the answer
	// to a request. It is "prompted" and then "answered" for a held run.
	Kind             string
	ID, Status, Size int
	Session          string
}

// Relay carries HTTP requests to the server inside one OpenCode process. Requests
// go one way only: whoever holds the other end can ask nothing of the server.
type Relay struct {
	// connected is closed once connection is set.
	connected  chan struct{}
	connection io.ReadWriteCloser
	// writing keeps lines apart.
	writing sync.Mutex

	// mu guards answers and lastID. answers is nil once the connection has ended.
	mu      sync.Mutex
	answers map[int]*answer
	lastID  int

	// prompted is closed once session is set.
	prompted chan struct{}
	session  atomic.Pointer[string]
	answered atomic.Bool
}

// ServerPlugin returns the URL of the server's plugin. Without the launch's Variables it
// relays nothing, and only keeps the agent of a prompt that crosses a message of the wrapper's.
func (l *Launch) ServerPlugin() string { return l.urlOf("relay.js") }

// Relay adds the server's plugin to the launch. With holdRun, the launch is that of
// a plain `opencode run`, which then goes on after its turn has ended until Finish.
func (l *Launch) Relay(holdRun bool) (*Relay, error) {
	l.told.RelayURL, l.told.HoldsRun = l.ServerPlugin(), holdRun
	settings, err := withPlugin(l.getenv(settingsVariable), l.told.RelayURL)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", settingsVariable, err)
	}
	r := &Relay{connected: make(chan struct{}), prompted: make(chan struct{}), answers: map[int]*answer{}}
	if err := l.listen("relay", r.serve); err != nil {
		return nil, err
	}
	l.set(settingsVariable, string(settings.Pack()))
	// With any plugin, OpenCode does not start until it has tried to install a package that
	// ours do not need. Without a network, npm's defaults would make that a minute or more.
	for name, value := range map[string]string{"npm_config_fetch_retries": "0", "npm_config_fetch_timeout": "15000"} {
		if l.getenv(name) == "" {
			l.set(name, value)
		}
	}
	return r, nil
}

// Client returns a client whose requests wait until the plugin has connected. log may be nil.
func (r *Relay) Client(log *slog.Logger) *opencode.Client {
	return opencode.NewClientOver(ClientName, r, log)
}

// Connected is closed once the plugin has connected.
func (r *Relay) Connected() <-chan struct{} { return r.connected }

// Prompted is closed once a held run has sent its prompt.
func (r *Relay) Prompted() <-chan struct{} { return r.prompted }

// Session returns the id of the session that a held run has prompted, or "".
func (r *Relay) Session() string {
	if id := r.session.Load(); id != nil {
		return *id
	}
	return ""
}

// Answered reports whether the server has answered a held run's prompt, which means that the first try has ended.
func (r *Relay) Answered() bool { return r.answered.Load() }

// Finish lets a held run end, once it has printed everything. The errors of a turn
// that did not succeed are printed too. It may be called only after Connected.
func (r *Relay) Finish(succeeded bool) {
	_ = r.send(order{Kind: "finish", Succeeded: succeeded}) // it fails only if the run has ended
}

func (r *Relay) send(line order) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	return json.NewEncoder(r.connection).Encode(line)
}

// RoundTrip implements http.RoundTripper. It passes on no headers.
func (r *Relay) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	var body []byte
	if request.Body != nil {
		defer request.Body.Close()
		body, _ = io.ReadAll(request.Body) // it is in memory
	}
	select {
	case <-r.connected:
	case <-ctx.Done():
		return nil, fmt.Errorf("%w: %w", opencode.ErrNoRelay, ctx.Err())
	}
	id, awaited := r.await()
	// The plugin reads nothing while OpenCode is busy or suspended, so no caller waits for a write.
	go func() {
		if err := r.send(order{Kind: "request", ID: id, Method: request.Method, Path: request.URL.RequestURI(), Body: string(body)}); err != nil {
			awaited.end(err)
		}
		select {
		case <-ctx.Done():
			awaited.end(context.Cause(ctx))
		case <-awaited.ended:
		}
		if r.take(id) != nil {
			_ = r.send(order{Kind: "cancel", ID: id})
		}
	}()
	stop := context.AfterFunc(ctx, func() { awaited.end(context.Cause(ctx)) })
	defer stop()
	status, err := awaited.awaitStatus()
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: awaited, Request: request}, nil
}

// await returns the id for a new request, and its answer.
func (r *Relay) await() (int, *answer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastID++
	awaited := newAnswer()
	if r.answers == nil {
		awaited.end(errHungUp)
	} else {
		r.answers[r.lastID] = awaited
	}
	return r.lastID, awaited
}

// take returns the answer to a request, which is no longer awaited after that, or nil.
func (r *Relay) take(id int) *answer {
	r.mu.Lock()
	defer r.mu.Unlock()
	awaited := r.answers[id]
	delete(r.answers, id)
	return awaited
}

// serve reads the plugin's reports until it hangs up.
func (r *Relay) serve(connection io.ReadWriteCloser) {
	r.connection = connection
	close(r.connected)
	for lines := bufio.NewReaderSize(connection, 32<<10); r.readReport(lines) == nil; {
	}
	connection.Close()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, awaited := range r.answers {
		awaited.end(errHungUp)
	}
	r.answers = nil
}

func (r *Relay) readReport(lines *bufio.Reader) error {
	line, err := lines.ReadSlice('\n')
	if err != nil {
		return err
	}
	var heard report
	if err := json.Unmarshal(line, &heard); err != nil {
		return err
	}
	r.mu.Lock()
	awaited := r.answers[heard.ID]
	if heard.Kind == "end" || heard.Kind == "broken" {
		delete(r.answers, heard.ID)
	}
	r.mu.Unlock()
	switch {
	case heard.Kind == "prompted":
		if r.session.CompareAndSwap(nil, &heard.Session) {
			close(r.prompted)
		}
	case heard.Kind == "answered":
		r.answered.Store(true)
	case awaited == nil:
		_, err = lines.Discard(heard.Size)
	case heard.Kind == "status":
		awaited.begin(heard.Status)
	case heard.Kind == "piece":
		_, err = io.CopyN(awaited, lines, int64(heard.Size))
	case heard.Kind == "end":
		awaited.end(io.EOF)
	default:
		awaited.end(errors.New("the request failed inside OpenCode"))
	}
	return err
}
