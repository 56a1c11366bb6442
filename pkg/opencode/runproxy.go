package opencode

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/internal/runproxy"
)

// RunProxy stands between OpenCode 1's `opencode run --attach` and the server,
// and keeps that client alive across recoveries. It holds back the answer to
// the client's prompt until Finish.
type RunProxy struct{ proxy *runproxy.Proxy }

// RunProxy returns the proxy for one run. Call it before Follow, whose events it
// passes on. files are the absolute paths of the run's -f files, if the server can read them.
func (c *Client) RunProxy(files []string) *RunProxy {
	proxy := runproxy.New(runproxy.Server{
		URL: c.base, Username: c.server.Username, Password: c.server.Password,
		Transport: c.http.Transport,
		Get: func(ctx context.Context, path, directory string, query url.Values) (json.RawMessage, error) {
			return get[json.RawMessage](ctx, c, route{path: path, directory: directory, query: query})
		},
		DecodeEvent: decodeEvent,
	}, files)
	c.tap, c.afterGap = proxy.Add, proxy.Replay
	return &RunProxy{proxy}
}

// ServeHTTP serves the client, which must give the server's own login.
func (p *RunProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) { p.proxy.ServeHTTP(w, r) }

// Session returns the id of the session that the client has prompted, or "".
func (p *RunProxy) Session() string { return p.proxy.Session() }

// Answered reports whether the server has answered the prompt, which means that the first try has ended.
func (p *RunProxy) Answered() bool { return p.proxy.Answered() }

// Finish lets the client end, once it has printed everything. The errors of a
// turn that did not succeed are printed too.
func (p *RunProxy) Finish(succeeded bool) { p.proxy.Finish(succeeded) }
