// Package opencode is a client for the server inside OpenCode: its event
// stream, with reconnection, and the few calls that recovery needs.
//
// Version, Generation, RequiresLogin, Paths, Catalog, DefaultModel, Plugins and Abort
// work on OpenCode 1 and 2. Follow and the other typed calls are for OpenCode 1.
// FollowJSON and Call reach the rest of OpenCode 2's API.
package opencode

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

const (
	// maxPayload bounds one event or one response.
	maxPayload = 64 << 20
	// callTimeout is long because the first call in a folder waits for OpenCode to load it.
	callTimeout = 30 * time.Second
	// idleTimeout is how long an unused connection is kept.
	idleTimeout = 3 * time.Second
)

// Errors that a call's error may wrap.
var (
	ErrNotFound     = errors.New("not found")
	ErrUnauthorized = errors.New("the server refused the user name or password")
	// ErrUnknownAPI means that a server answered, but not as OpenCode does.
	ErrUnknownAPI = errors.New("the server's API is not one that this version understands")

	errBadRequest = errors.New("bad request")
	errNotReady   = errors.New("the server is not ready (status 503)")
)

// Server says where an OpenCode server is and how to log in to it.
type Server struct {
	URL string
	// Username defaults to "opencode". Without a Password no login is sent.
	Username, Password string
}

// Client talks to one server. It is safe for concurrent use.
type Client struct {
	server Server
	base   *url.URL
	// serviceFile, if set, takes the place of server and base.
	serviceFile string
	// generation is the one that answered last, or 0.
	generation atomic.Int32
	http       *http.Client
	// fresh opens a new connection for every request: one made in the first
	// 0.2 s after OpenCode opens its port may never be answered.
	fresh *http.Client
	log   *slog.Logger
	// streaming means that the last event was a delta.
	streaming atomic.Bool
	// patching keeps one change of metadata from undoing another.
	patching sync.Mutex
	// tap, if set, sees each event as it was sent, before Follow's handler does.
	// afterGap, if set, likewise comes before each api.Connected.
	tap      func(data []byte, event api.Event)
	afterGap func(context.Context) error
}

// NewClient checks the address and opens no connection. log may be nil.
func NewClient(server Server, log *slog.Logger) (*Client, error) {
	base, err := parseAddress(server.URL)
	if err != nil {
		return nil, err
	}
	if password, ok := base.User.Password(); ok && server.Password == "" {
		server.Username, server.Password = base.User.Username(), password
	}
	base.User = nil
	return newClient(server, base, log), nil
}

func parseAddress(address string) (*url.URL, error) {
	base, err := url.Parse(address)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("the server's address must look like http://localhost:4096")
	}
	return base, nil
}

func newClient(server Server, base *url.URL, log *slog.Logger) *Client {
	pooled := http.DefaultTransport.(*http.Transport).Clone()
	pooled.MaxIdleConnsPerHost = 4
	// A POST is not repeated, and fails if OpenCode closes an idle connection just as it is used again.
	pooled.IdleConnTimeout = idleTimeout
	pooled.DisableCompression = true
	if isLocal(base.Hostname()) {
		pooled.Proxy = nil // a proxy would see the password
	}
	single := pooled.Clone()
	single.DisableKeepAlives = true
	client := &Client{
		server: server,
		base:   base,
		http:   &http.Client{Transport: pooled},
		fresh:  &http.Client{Transport: single},
		log:    cmp.Or(log, slog.New(slog.DiscardHandler)),
	}
	single.DialContext = paced(single.DialContext, &client.streaming)
	return client
}

// route is a request before it is sent.
type route struct {
	method, path, directory string
	query                   url.Values
	body                    any
	// anonymous leaves out the login.
	anonymous bool
}

func (c *Client) send(ctx context.Context, via *http.Client, r route) (*http.Response, error) {
	server, base, err := c.endpoint()
	if err != nil {
		return nil, err
	}
	target := base.JoinPath(r.path)
	query := url.Values{}
	if r.query != nil {
		query = r.query
	}
	if r.directory != "" {
		query.Set("directory", r.directory)
	}
	target.RawQuery = query.Encode()
	var body io.Reader
	if r.body != nil {
		encoded, err := json.Marshal(r.body)
		if err != nil {
			return nil, err
		}
		body = bytes.NewReader(encoded)
	}
	request, err := http.NewRequestWithContext(ctx, cmp.Or(r.method, http.MethodGet), target.String(), body)
	if err != nil {
		return nil, err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if server.Password != "" && !r.anonymous {
		request.SetBasicAuth(cmp.Or(server.Username, "opencode"), server.Password)
	}
	response, err := via.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode < 300 {
		return response, nil
	}
	// The body is left out of the error: it may quote the conversation.
	response.Body.Close()
	return nil, fmt.Errorf("%s %s: %w", request.Method, r.path, statusError(response.StatusCode))
}

func statusError(code int) error {
	switch code {
	case http.StatusBadRequest:
		return errBadRequest
	case http.StatusUnauthorized:
		return ErrUnauthorized
	case http.StatusNotFound:
		return ErrNotFound
	case http.StatusServiceUnavailable:
		return errNotReady
	}
	return fmt.Errorf("status %d", code)
}

// fetch sends r and decodes the answer.
func fetch[T any](ctx context.Context, c *Client, via *http.Client, r route) (result T, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	response, err := c.send(ctx, via, r)
	if err != nil {
		return result, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxPayload))
	if err != nil {
		return result, fmt.Errorf("%s: %w", r.path, err)
	}
	if len(data) > 0 && decode(data, &result) != nil {
		return result, fmt.Errorf("%s: %w", r.path, ErrUnknownAPI)
	}
	return result, nil
}

func get[T any](ctx context.Context, c *Client, r route) (T, error) {
	return fetch[T](ctx, c, c.http, r)
}

// Call makes one request for which there is no typed call, and returns the JSON
// of its answer, which may be empty. body is sent as JSON unless it is nil.
func (c *Client) Call(ctx context.Context, method, path string, query url.Values, body any) (json.RawMessage, error) {
	return get[json.RawMessage](ctx, c, route{method: method, path: path, query: query, body: body})
}

// decode skips a field of an unexpected type and keeps the rest: plugins put
// what they like into metadata.
func decode[T any](data []byte, into *T) error {
	err := json.Unmarshal(data, into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return nil
	}
	return err
}
