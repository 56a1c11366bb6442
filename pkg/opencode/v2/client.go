// Package v2 is OpenCode 2's API: its routes, the shapes of its answers and events,
// and the files of its background service. Package opencode carries the requests.
//
// The shapes have only the fields that are read. docs/maintainers/opencode2.md has the
// behaviour behind them, and a test compares them with the server's own API document.
package v2

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
)

// Client makes the calls of OpenCode 2's API. The times in its answers and events are
// on our clock, also if the server's differs. It is safe for concurrent use.
type Client struct {
	transport *opencode.Client
	log       *slog.Logger
	// warned has the warnings that were given.
	warned sync.Map
}

// On returns a client that talks through transport, and writes to its log.
func On(transport *opencode.Client) *Client {
	return &Client{transport: transport, log: transport.Log()}
}

// Follow hands the events of every folder to a listener, as opencode.Client.Follow does.
func (c *Client) Follow(ctx context.Context, to opencode.Listener) {
	const threeHeartbeats = 45 * time.Second
	_, path := getEvents.split()
	c.transport.Follow(ctx, opencode.Feed{Generation: 2, Path: path, SilenceTimeout: threeHeartbeats}, to)
}

// WarnOnce logs the first time that something of OpenCode's is not understood,
// so that a change in OpenCode never shows as silence.
func (c *Client) WarnOnce(problem, subject string) {
	if _, again := c.warned.LoadOrStore(problem+subject, true); !again {
		c.log.Warn(problem, "what", subject)
	}
}

// Tolerate logs an error in decoding something from the server, and reports whether
// the result can still be used. A field of an unexpected type is skipped and the rest is kept.
func (c *Client) Tolerate(err error, subject string) bool {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		c.WarnOnce("a field of OpenCode's has an unexpected type", subject+": "+mismatch.Field)
		return true
	}
	c.WarnOnce("something from OpenCode cannot be decoded", subject)
	return false
}

// request is one call of a route.
type request struct {
	route Route
	// ids fill the route's placeholders, in order.
	ids   []string
	query url.Values
	body  any
}

// page is the usual answer. Only lists that come in pages have a cursor.
type page[T any] struct {
	Data   T `json:"data"`
	Cursor struct {
		Next string `json:"next"`
	} `json:"cursor"`
}

// ask makes a request and decodes its whole answer.
func ask[T any](ctx context.Context, c *Client, r request) (answer T, err error) {
	method, path := r.route.split()
	for _, id := range r.ids {
		before, placeholder, _ := strings.Cut(path, "{")
		_, after, _ := strings.Cut(placeholder, "}")
		path = before + url.PathEscape(id) + after
	}
	data, err := c.transport.Call(ctx, method, path, r.query, r.body)
	if err != nil || len(data) == 0 {
		return answer, err
	}
	// Unlike an event, an answer is what a write rests on, so its data must have the right shape.
	if err := json.Unmarshal(data, &answer); err != nil {
		mismatch, _ := errors.AsType[*json.UnmarshalTypeError](err)
		if !c.Tolerate(err, string(r.route)) || mismatch.Field == "data" {
			return answer, fmt.Errorf("%s: %w", r.route, opencode.ErrUnknownAPI)
		}
	}
	c.transport.ToOurClock(&answer)
	return answer, nil
}

// get reads the data of a route.
func get[T any](ctx context.Context, c *Client, route Route, query url.Values, ids ...string) (T, error) {
	answer, err := ask[page[T]](ctx, c, request{route: route, ids: ids, query: query})
	return answer.Data, err
}

// send makes a request whose answer is of no interest.
func (c *Client) send(ctx context.Context, route Route, body any, ids ...string) error {
	_, err := ask[json.RawMessage](ctx, c, request{route: route, ids: ids, body: body})
	return err
}
