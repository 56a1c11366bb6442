package opencode

import (
	"cmp"
	"crypto/subtle"
	"net/http"
	"net/http/httputil"
	"sync/atomic"
)

// RunProxy stands between `opencode run --attach` and the server, and keeps that
// client alive across recoveries. Left alone it ends with the first failure, and
// it is the only one that prints in OpenCode's format and answers permission
// requests. So the answer to its prompt is held back until Finish.
type RunProxy struct {
	server Server
	mux    *http.ServeMux
	feed   *runFeed

	answered  atomic.Bool
	finished  chan struct{}
	succeeded bool
}

// RunProxy returns the proxy for one run. Call it before Follow, whose events it
// passes on. files are the absolute paths of the run's -f files, if the server can read them.
func (c *Client) RunProxy(files []string) *RunProxy {
	p := &RunProxy{server: c.server, mux: http.NewServeMux(), feed: newRunFeed(), finished: make(chan struct{})}
	c.tap, c.afterGap = p.feed.add, runReplay{c, p.feed}.catchUp
	forward := httputil.ReverseProxy{
		Transport:    c.http.Transport,
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(c.base) },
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

// ServeHTTP asks for the server's own password, since the events do not come from there.
func (p *RunProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	user, password, _ := r.BasicAuth()
	wanted := cmp.Or(p.server.Username, "opencode") + ":" + p.server.Password
	if p.server.Password != "" && subtle.ConstantTimeCompare([]byte(user+":"+password), []byte(wanted)) != 1 {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	p.mux.ServeHTTP(w, r)
}

// Session returns the id of the session that the client has prompted, or "".
func (p *RunProxy) Session() string { return p.feed.sessionID() }

// Answered reports whether the server has answered the prompt: the first try has ended.
func (p *RunProxy) Answered() bool { return p.answered.Load() }

// Finish lets the client end, once it has printed everything. The errors of a
// turn that did not succeed are printed too.
func (p *RunProxy) Finish(succeeded bool) {
	p.feed.drain(!succeeded)
	p.succeeded = succeeded
	close(p.finished)
}

func (p *RunProxy) hold(response *http.Response) error {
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
