// Package runproxy keeps OpenCode 1's `run --attach` alive across recoveries.
//
// Left alone, that client ends with the first failure. It is also the only
// program that prints in OpenCode's format and answers permission requests. So
// the proxy stands between it and the server, and holds back the answer to its
// prompt until the turn has really ended.
package runproxy

import (
	"cmp"
	"context"
	"crypto/subtle"
	"encoding/json"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync/atomic"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// Server is the server behind a Proxy, and the means to talk to it.
type Server struct {
	URL                *url.URL
	Username, Password string
	Transport          http.RoundTripper
	// Get returns the body of a successful GET.
	Get func(ctx context.Context, path, directory string, query url.Values) (json.RawMessage, error)
	// DecodeEvent reads one event of /global/event, and reports whether it is a known one.
	DecodeEvent func(data []byte) (api.Event, bool)
}

// Proxy serves the client of one run.
type Proxy struct {
	server Server
	mux    *http.ServeMux
	feed   *feed

	answered  atomic.Bool
	finished  chan struct{}
	succeeded bool
}

// New returns a proxy. files are the absolute paths of the run's -f files, if the server can read them.
func New(server Server, files []string) *Proxy {
	p := &Proxy{server: server, mux: http.NewServeMux(), feed: newFeed(), finished: make(chan struct{})}
	forward := httputil.ReverseProxy{
		Transport:    server.Transport,
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(server.URL) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	held := forward
	held.ModifyResponse = p.hold
	held.ErrorHandler = func(w http.ResponseWriter, r *http.Request, _ error) {
		// The turn may outlive this request, on a link that drops.
		response := &http.Response{StatusCode: http.StatusBadGateway, Request: r}
		p.hold(response)
		w.WriteHeader(response.StatusCode)
	}
	prompt := func(w http.ResponseWriter, r *http.Request) {
		p.feed.start(r.PathValue("id"))
		held.ServeHTTP(w, r)
	}
	p.mux.Handle("/", &forward)
	p.mux.Handle("GET /event", p.feed)
	p.mux.HandleFunc("POST /session/{id}/message", func(w http.ResponseWriter, r *http.Request) {
		if err := referToFiles(r, files); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		prompt(w, r)
	})
	p.mux.HandleFunc("POST /session/{id}/command", prompt)
	return p
}

// ServeHTTP serves the client. It checks the server's login itself, because it
// answers /event without asking the server.
func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	user, password, _ := r.BasicAuth()
	wanted := cmp.Or(p.server.Username, "opencode") + ":" + p.server.Password
	if p.server.Password != "" && subtle.ConstantTimeCompare([]byte(user+":"+password), []byte(wanted)) != 1 {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	p.mux.ServeHTTP(w, r)
}

// Add passes on one event of /global/event, given as it was sent and as it decodes.
func (p *Proxy) Add(data []byte, event api.Event) { p.feed.add(data, event) }

// Session returns the id of the session that the client has prompted, or "".
func (p *Proxy) Session() string { return p.feed.sessionID() }

// Answered reports whether the server has answered the prompt, which means that the first try has ended.
func (p *Proxy) Answered() bool { return p.answered.Load() }

// Finish lets the client end, once it has printed everything. The errors of a
// turn that did not succeed are printed too.
func (p *Proxy) Finish(succeeded bool) {
	p.feed.drain(!succeeded)
	p.succeeded = succeeded
	close(p.finished)
}

// hold keeps the answer to the prompt from the client until Finish.
func (p *Proxy) hold(response *http.Response) error {
	p.answered.Store(true)
	select {
	case <-response.Request.Context().Done():
	case <-p.finished:
		if p.succeeded {
			response.StatusCode = http.StatusOK
		}
	}
	return nil
}
