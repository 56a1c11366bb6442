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
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"sync/atomic"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
)

// Proxy serves the client of one run.
type Proxy struct {
	server *v1.Client
	// login is the one that the client must give. With no password, any will do.
	login opencode.Server
	mux   *http.ServeMux
	feed  *feed

	// echoed ends, through caughtUp, when the echo with that token has come.
	token    string
	echoed   context.Context
	caughtUp func()

	answered  atomic.Bool
	finished  chan struct{}
	succeeded bool
}

// New returns a proxy. It calls prompting just before it passes the client's prompt on.
func New(server *v1.Client, login opencode.Server, prompting func(sessionID string)) *Proxy {
	p := &Proxy{server: server, login: login, mux: http.NewServeMux(), feed: newFeed(), finished: make(chan struct{})}
	p.token = rand.Text()
	p.echoed, p.caughtUp = context.WithCancel(context.Background())
	forward, held := server.Forwarder(), server.Forwarder()
	held.ModifyResponse = p.hold
	held.ErrorHandler = func(w http.ResponseWriter, r *http.Request, _ error) {
		// The turn may outlive this request, on a link that drops.
		response := &http.Response{StatusCode: http.StatusBadGateway, Request: r}
		p.hold(response)
		w.WriteHeader(response.StatusCode)
	}
	prompt := func(w http.ResponseWriter, r *http.Request) {
		p.feed.start(r.PathValue("id"))
		prompting(r.PathValue("id"))
		held.ServeHTTP(w, r)
	}
	p.mux.Handle("/", forward)
	p.mux.Handle("GET /event", p.feed)
	p.mux.HandleFunc("POST /session/{id}/message", prompt)
	p.mux.HandleFunc("POST /session/{id}/command", prompt)
	return p
}

// ServeHTTP serves the client. It checks the login, because it gives the
// server's own to whatever it passes on.
func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	user, password, _ := r.BasicAuth()
	wanted := cmp.Or(p.login.Username, "opencode") + ":" + p.login.Password
	if p.login.Password != "" && subtle.ConstantTimeCompare([]byte(user+":"+password), []byte(wanted)) != 1 {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	p.mux.ServeHTTP(w, r)
}

// Follow passes the server's events on to the client until ctx ends.
func (p *Proxy) Follow(ctx context.Context) {
	p.server.FollowRaw(ctx, func(event v1.Event, data []byte) {
		switch body := event.Body.(type) {
		case v1.Connected:
			if err := p.replayGap(ctx); err != nil {
				p.server.Log().Warn("the run's output may have a gap", "reason", err)
			}
		case v1.Echoed:
			if body.Token == p.token {
				p.caughtUp()
			}
		default:
			p.feed.add(data, event)
		}
	})
}

// awaitEvents returns once Follow has passed on every event that the server has sent so far.
func (p *Proxy) awaitEvents() {
	ctx, cancel := context.WithTimeout(p.echoed, drainTimeout)
	defer cancel()
	if p.server.Echo(ctx, p.feed.folder(), p.token) == nil {
		<-ctx.Done()
	}
}

// Session returns the id of the session that the client has prompted, or "".
func (p *Proxy) Session() string { return p.feed.sessionID() }

// Answered reports whether the server has answered the prompt, which means that the first try has ended.
func (p *Proxy) Answered() bool { return p.answered.Load() }

// Finish lets the client end, once it has printed everything. The errors of a
// turn that did not succeed are printed too.
func (p *Proxy) Finish(succeeded bool) {
	p.awaitEvents()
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
