package v2

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync/atomic"
)

// RunOptions configure a RunProxy.
type RunOptions struct {
	// Password is what the run's client must log in with.
	Password string
	// Environment, unless it is nil, is given to the session for its shell commands.
	// Plain `run` does that itself, but only for the background service and not with --server.
	Environment map[string]string
	// Prompting is called just before the prompt is passed on.
	Prompting func(sessionID, promptID string)
}

// RunProxy keeps one `run --server` alive across recoveries.
//
// That client prints the turn in OpenCode's format, and answers its permission
// requests and questions. It posts the prompt, follows the events, and asks the
// server to wait until the session is idle. Then it reads the turn's messages,
// prints what it has missed, and exits, with code 1 if any step had an error.
//
// The proxy stands between it and the server. It holds back the answer to that
// wait until the turn has really ended, and hides the errors on the way there.
type RunProxy struct {
	client  *Client
	options RunOptions
	mux     *http.ServeMux
	forward httputil.ReverseProxy

	prompt            atomic.Pointer[prompted]
	refused, answered atomic.Bool
	// finished is closed by Finish, after succeeded is set.
	finished  chan struct{}
	succeeded bool
	// released ends once the client has been sent the turn's last event.
	released context.Context
	release  context.CancelFunc
}

// NewRunProxy returns a proxy to the server. The client's transport must follow no events for anyone else.
func (c *Client) NewRunProxy(ctx context.Context, options RunOptions) (*RunProxy, error) {
	// The proxy repeats this answer. The run's client gives up on it after five
	// seconds, and a server that loads a folder can take longer.
	info, err := ask[json.RawMessage](ctx, c, request{route: getInfo})
	if err != nil {
		return nil, err
	}
	p := &RunProxy{client: c, options: options, mux: http.NewServeMux(), forward: *c.transport.Forwarder(), finished: make(chan struct{})}
	p.released, p.release = context.WithCancel(context.Background())
	messages := p.forward
	messages.ModifyResponse = hideErrors
	p.mux.Handle("/", &p.forward)
	p.mux.HandleFunc(string(listMessages), func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Accept-Encoding") // hideErrors has to read the answer
		messages.ServeHTTP(w, r)
	})
	p.mux.HandleFunc(string(getInfo), func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Write(info)
	})
	p.mux.HandleFunc(string(getEvents), p.serveEvents)
	p.mux.HandleFunc(string(postPrompt), p.servePrompt)
	// The route is marked experimental, so it may well lose that part of its path.
	p.mux.HandleFunc(string(postWait), p.serveWait)
	p.mux.HandleFunc(strings.Replace(string(postWait), "/experimental", "", 1), p.serveWait)
	return p, nil
}

// ServeHTTP serves the client. It checks the login, because it adds the server's own to each request.
func (p *RunProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if _, password, _ := r.BasicAuth(); subtle.ConstantTimeCompare([]byte(password), []byte(p.options.Password)) != 1 {
		p.refused.Store(true)
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	p.mux.ServeHTTP(w, r)
}

// Session returns the id of the session that the client has prompted, or "".
func (p *RunProxy) Session() string {
	if prompt := p.prompt.Load(); prompt != nil {
		return prompt.sessionID
	}
	return ""
}

// Answered reports whether the server has answered the client's wait, which means that the first try has ended.
func (p *RunProxy) Answered() bool { return p.answered.Load() }

// Refused reports whether a request came without the right password.
func (p *RunProxy) Refused() bool { return p.refused.Load() }

// Finish lets the client end. It prints the last error of a turn that did not succeed.
func (p *RunProxy) Finish(succeeded bool) {
	p.succeeded = succeeded
	close(p.finished)
}

// serveWait passes the client's wait on, and holds back the answer. A wait that
// fails is held too, since the turn outlives a lost connection or a restart of the service.
func (p *RunProxy) serveWait(w http.ResponseWriter, r *http.Request) {
	hold := func() {
		p.answered.Store(true)
		select {
		case <-r.Context().Done():
		case <-p.released.Done():
		}
		w.WriteHeader(http.StatusNoContent)
	}
	wait := p.forward
	wait.ModifyResponse = func(*http.Response) error { return context.Canceled } // every answer goes to ErrorHandler
	wait.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { hold() }
	wait.ServeHTTP(w, r)
}
