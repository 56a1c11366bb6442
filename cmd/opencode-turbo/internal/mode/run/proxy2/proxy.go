// Package proxy2 keeps OpenCode 2's `run --server` alive across recoveries.
//
// That client prints the turn in OpenCode's format, and answers its permission
// requests and questions. It posts the prompt, follows the events, and asks the
// server to wait until the session is idle. Then it reads the turn's messages,
// prints what it has missed, and exits, with code 1 if any step had an error.
//
// The proxy stands between it and the server. It holds back the answer to that
// wait until the turn has really ended, and hides the errors on the way there.
package proxy2

import (
	"cmp"
	"context"
	"crypto/subtle"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync/atomic"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
)

// Options configure a Proxy.
type Options struct {
	// Server returns the server as it is now. The background service gets a new
	// password, and maybe a new address, when it restarts.
	Server func() (opencode.Server, error)
	// Client talks to that server, and follows nothing else.
	Client *opencode.Client
	// Info is the server's answer to /api/info, which the proxy repeats. The client
	// gives up on that request after five seconds, and a server that loads a folder can take longer.
	Info json.RawMessage
	// Password is what the run's client must log in with.
	Password string
	// Environment, unless it is nil, is given to the session for its shell commands.
	// Plain `run` does that itself, but only for the background service and not with --server.
	Environment map[string]string
	// Prompting is called just before the prompt is passed on.
	Prompting func(sessionID string)
	Log       *slog.Logger
}

// Proxy serves the client of one run.
type Proxy struct {
	options Options
	mux     *http.ServeMux
	forward httputil.ReverseProxy

	session           atomic.Pointer[prompted]
	refused, answered atomic.Bool
	// finished is closed by Finish, after succeeded is set.
	finished  chan struct{}
	succeeded bool
	// released ends once the client has been sent the turn's last event.
	released context.Context
	release  context.CancelFunc
}

// New returns a proxy. It opens no connection before its client does.
func New(options Options) *Proxy {
	p := &Proxy{options: options, mux: http.NewServeMux(), finished: make(chan struct{})}
	p.released, p.release = context.WithCancel(context.Background())
	// A POST on a kept connection is lost if the server closes that just then, and
	// the turn would hang on a permission whose answer it was.
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DisableKeepAlives = true
	p.forward = httputil.ReverseProxy{
		Transport:    transport,
		Rewrite:      p.rewrite,
		ErrorLog:     slog.NewLogLogger(options.Log.Handler(), slog.LevelDebug),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	messages := p.forward
	messages.ModifyResponse = hideErrors
	p.mux.Handle("/", &p.forward)
	p.mux.Handle("GET /api/session/{id}/message", &messages)
	p.mux.HandleFunc("GET /api/info", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Write(options.Info)
	})
	p.mux.HandleFunc("GET /api/event", p.serveEvents)
	p.mux.HandleFunc("POST /api/session/{id}/prompt", p.servePrompt)
	// The route is marked experimental, so it may well lose that part of its path.
	p.mux.HandleFunc("POST /api/experimental/session/{id}/wait", p.serveWait)
	p.mux.HandleFunc("POST /api/session/{id}/wait", p.serveWait)
	return p
}

// ServeHTTP serves the client. It checks the login, because it adds the server's own to each request.
func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if _, password, _ := r.BasicAuth(); subtle.ConstantTimeCompare([]byte(password), []byte(p.options.Password)) != 1 {
		p.refused.Store(true)
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	p.mux.ServeHTTP(w, r)
}

// Session returns the id of the session that the client has prompted, or "".
func (p *Proxy) Session() string {
	if session := p.session.Load(); session != nil {
		return session.id
	}
	return ""
}

// Answered reports whether the server has answered the client's wait, which means that the first try has ended.
func (p *Proxy) Answered() bool { return p.answered.Load() }

// Refused reports whether a request came without the right password.
func (p *Proxy) Refused() bool { return p.refused.Load() }

// Finish lets the client end. It prints the last error of a turn that did not succeed.
func (p *Proxy) Finish(succeeded bool) {
	p.succeeded = succeeded
	close(p.finished)
}

// rewrite addresses a request to the server. If there is none now, the request
// keeps an address with no host, and fails.
func (p *Proxy) rewrite(r *httputil.ProxyRequest) {
	server, _ := p.options.Server()
	target, err := url.Parse(server.URL)
	if err != nil {
		target = &url.URL{}
	}
	r.SetURL(target)
	r.Out.Header.Del("Accept-Encoding") // hideErrors has to read the answer
	r.Out.Header.Del("Authorization")
	if server.Password != "" {
		r.Out.SetBasicAuth(cmp.Or(server.Username, "opencode"), server.Password)
	}
}

// serveWait passes the client's wait on, and holds back the answer. A wait that
// fails is held too, since the turn outlives a lost connection or a restart of the service.
func (p *Proxy) serveWait(w http.ResponseWriter, r *http.Request) {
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
