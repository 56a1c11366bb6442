// Package v1 holds the routes, events and shapes of OpenCode 1's server, cut
// down to the fields that this module reads.
package v1

import (
	"context"
	"maps"
	"net/url"
	"sync"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
)

// feed is /global/event, since /event misses worktrees and other folders, and
// closes on a reload. Its timeout is three missed heartbeats.
var feed = opencode.Feed{Generation: 1, Path: "/global/event", SilenceTimeout: 30 * time.Second}

// Client makes OpenCode 1's calls. The times that it gives and takes go by our clock. It is safe for concurrent use.
type Client struct {
	*opencode.Client
	// patching keeps one change of metadata from undoing another.
	patching sync.Mutex
}

// On returns the client that calls OpenCode 1 through transport.
func On(transport *opencode.Client) *Client { return &Client{Client: transport} }

// Follow hands the events of every folder to handle, in order, until ctx ends. It
// reconnects by itself, and says so with Connected and Disconnected.
// While handle runs, later events wait in the connection.
func (c *Client) Follow(ctx context.Context, handle func(Event)) {
	c.FollowRaw(ctx, func(event Event, _ []byte) { handle(event) })
}

// FollowRaw is Follow with each event's JSON, which is valid until handle returns.
func (c *Client) FollowRaw(ctx context.Context, handle func(event Event, data []byte)) {
	events := decoder{log: c.Log()}
	c.Client.Follow(ctx, feed, opencode.Listener{
		Connected:    func(connected opencode.Connected) { handle(Event{Body: Connected(connected)}, nil) },
		Disconnected: func(err error) { handle(Event{Body: Disconnected{Err: err}}, nil) },
		Event: func(data []byte) bool {
			event, ok := events.event(data)
			if ok {
				if c.ClockAhead() != 0 {
					converted := event // which keeps the usual event off the heap
					c.ToOurClock(&converted)
					event = converted
				}
				handle(event, data)
			}
			_, delta := event.Body.(PartDelta)
			return delta
		},
	})
}

// route is a request to the instance of OpenCode that serves a folder.
type route struct {
	method, path, directory string
	query                   url.Values
	body                    any
}

func (r route) request() opencode.Request {
	query := url.Values{}
	maps.Copy(query, r.query)
	if r.directory != "" {
		query.Set("directory", r.directory)
	}
	return opencode.Request{Method: r.method, Path: r.path, Query: query, Body: r.body}
}

func get[T any](ctx context.Context, c *Client, r route) (T, error) {
	answer, err := opencode.Fetch[T](ctx, c.Client, r.request())
	c.ToOurClock(&answer)
	return answer, err
}
