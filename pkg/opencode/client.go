// Package opencode is the transport to the server inside OpenCode: its address
// and login, requests, and the event stream with reconnection. The routes and
// shapes of each generation are in the packages v1 and v2 below it.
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
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"time"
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
	// ErrNoRelay means that an OpenCode which opens no port has not connected to us.
	ErrNoRelay    = errors.New("OpenCode has not loaded the wrapper's plugin")
	ErrBadRequest = errors.New("bad request")
	ErrNotReady   = errors.New("the server is not ready (status 503)")
)

// Server says where an OpenCode server is and how to log in to it.
type Server struct {
	URL string
	// Username defaults to "opencode". Without a Password no login is sent.
	Username, Password string
}

// Client talks to one server. It is safe for concurrent use.
type Client struct {
	// locate gives the server for the next request.
	locate func() (Server, error)
	// name is set for a server that has no fixed address.
	name string
	// generation is the one that answered last, or 0.
	generation atomic.Int32
	pooled     http.RoundTripper
	// fresh opens a new connection for every request: one made in the first
	// 0.2 s after OpenCode opens its port may never be answered.
	fresh http.RoundTripper
	log   *slog.Logger
	// clockAhead is what ClockAhead returns.
	clockAhead atomic.Int64
	// streaming means that the last event was a delta.
	streaming atomic.Bool
}

// NewClient checks the address and opens no connection. log may be nil.
func NewClient(server Server, log *slog.Logger) (*Client, error) {
	base, err := parseAddress(server.URL)
	if err != nil {
		if log != nil {
			log.Error("no client can be made for the server", "reason", err)
		}
		return nil, err
	}
	if password, ok := base.User.Password(); ok && server.Password == "" {
		server.Username, server.Password = base.User.Username(), password
	}
	base.User = nil
	server.URL = base.String()
	return newClient("", func() (Server, error) { return server, nil }, isLocal(base.Hostname()), log), nil
}

// NewMovingClient returns a client for a server on this machine whose address and
// login may change. It calls locate for each request. name is what Name returns.
// generation is the one that the server is expected to have, or 0.
func NewMovingClient(name string, generation int, locate func() (Server, error), log *slog.Logger) *Client {
	client := newClient(name, locate, true, log)
	client.generation.Store(int32(generation))
	return client
}

// NewClientOver returns a client for a server on this machine that has no address
// and no login, and is reached through transport. name is what Name returns.
func NewClientOver(name string, transport http.RoundTripper, log *slog.Logger) *Client {
	client := NewMovingClient(name, 0, func() (Server, error) { return Server{URL: "http://opencode.internal"}, nil }, log)
	client.pooled, client.fresh = transport, transport
	return client
}

func parseAddress(address string) (*url.URL, error) {
	base, err := url.Parse(address)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("the server's address must look like http://localhost:4096")
	}
	return base, nil
}

func newClient(name string, locate func() (Server, error), local bool, log *slog.Logger) *Client {
	pooled := http.DefaultTransport.(*http.Transport).Clone()
	pooled.MaxIdleConnsPerHost = 4
	// A POST is not repeated, and fails if OpenCode closes an idle connection just as it is used again.
	pooled.IdleConnTimeout = idleTimeout
	pooled.DisableCompression = true
	if local {
		pooled.Proxy = nil // a proxy would see the password
	}
	fresh := pooled.Clone()
	fresh.DisableKeepAlives = true
	client := &Client{name: name, locate: locate, pooled: pooled, fresh: fresh, log: cmp.Or(log, slog.New(slog.DiscardHandler))}
	fresh.DialContext = paced(fresh.DialContext, &client.streaming)
	return client
}

// Log returns the client's log, which is never nil.
func (c *Client) Log() *slog.Logger { return c.log }

// endpoint returns the login and the address for the next request.
func (c *Client) endpoint() (Server, *url.URL, error) {
	server, err := c.locate()
	if err != nil {
		return server, nil, err
	}
	base, err := parseAddress(server.URL)
	return server, base, err
}

func (s Server) logIn(request *http.Request) {
	if s.Password != "" {
		request.SetBasicAuth(cmp.Or(s.Username, "opencode"), s.Password)
	}
}

// Forwarder returns a handler that passes requests on to the server, with the server's
// login in place of the caller's. It answers 502 if the server cannot be reached.
func (c *Client) Forwarder() *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Transport: c.pooled,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.Header.Del("Authorization")
			r.Out.URL.Scheme, r.Out.URL.Host = "", "" // which fails the request, unless the server is found
			if server, base, err := c.endpoint(); err == nil {
				r.SetURL(base)
				server.logIn(r.Out)
			}
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		ErrorLog:     slog.NewLogLogger(c.log.Handler(), slog.LevelWarn),
	}
}

// Request is one call of the server's API.
type Request struct {
	// Method is GET if it is empty.
	Method, Path string
	Query        url.Values
	// Body is sent as JSON unless it is nil.
	Body any
	// anonymous leaves out the login.
	anonymous bool
}

// Send makes a request that only ctx bounds. A status of 300 or more is an error.
// The caller closes the answer's body.
func (c *Client) Send(ctx context.Context, r Request) (*http.Response, error) {
	return c.send(ctx, c.pooled, r)
}

func (c *Client) send(ctx context.Context, via http.RoundTripper, r Request) (*http.Response, error) {
	server, base, err := c.endpoint()
	if err != nil {
		return nil, err
	}
	target := base.JoinPath(r.Path)
	target.RawQuery = r.Query.Encode()
	var body io.Reader
	if r.Body != nil {
		encoded, err := json.Marshal(r.Body)
		if err != nil {
			return nil, err
		}
		body = bytes.NewReader(encoded)
	}
	request, err := http.NewRequestWithContext(ctx, cmp.Or(r.Method, http.MethodGet), target.String(), body)
	if err != nil {
		return nil, err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if !r.anonymous {
		server.logIn(request)
	}
	response, err := (&http.Client{Transport: via}).Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode < 300 {
		return response, nil
	}
	// The body is left out of the error: it may quote the conversation.
	response.Body.Close()
	return nil, fmt.Errorf("%s %s: %w", request.Method, r.Path, statusError(response.StatusCode))
}

func statusError(code int) error {
	switch code {
	case http.StatusBadRequest:
		return ErrBadRequest
	case http.StatusUnauthorized:
		return ErrUnauthorized
	case http.StatusNotFound:
		return ErrNotFound
	case http.StatusServiceUnavailable:
		return ErrNotReady
	}
	return fmt.Errorf("status %d", code)
}

// Fetch makes a request and decodes its answer. An empty answer gives the zero value.
func Fetch[T any](ctx context.Context, c *Client, r Request) (T, error) {
	return fetch[T](ctx, c, c.pooled, r)
}

func fetch[T any](ctx context.Context, c *Client, via http.RoundTripper, r Request) (result T, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	response, err := c.send(ctx, via, r)
	if err != nil {
		return result, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxPayload))
	if err != nil {
		return result, fmt.Errorf("%s: %w", r.Path, err)
	}
	if len(data) > 0 && Decode(data, &result) != nil {
		return result, fmt.Errorf("%s: %w", r.Path, ErrUnknownAPI)
	}
	return result, nil
}

// Call is Fetch for an answer that is wanted as JSON, which may be empty.
func (c *Client) Call(ctx context.Context, method, path string, query url.Values, body any) (json.RawMessage, error) {
	return Fetch[json.RawMessage](ctx, c, Request{Method: method, Path: path, Query: query, Body: body})
}

// Decode reads JSON from the server. It skips a field of an unexpected type and
// keeps the rest, since plugins put what they like into metadata.
func Decode[T any](data []byte, into *T) error {
	err := json.Unmarshal(data, into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return nil
	}
	return err
}
