package opencode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

const (
	// The first health check is short, since it may never be answered. Later
	// ones grow, for a slow link or a server that is busy starting.
	firstHealthTimeout = 400 * time.Millisecond
	lastHealthTimeout  = 10 * time.Second
	// Attempts come quickly for quickRedialTimeout, while a server may be starting, and then slowly.
	quickRedialInterval = 100 * time.Millisecond
	slowRedialInterval  = 2 * time.Second
	quickRedialTimeout  = 15 * time.Second
)

var errSilent = errors.New("the server's heartbeat has stopped")

// feed is one generation's stream of the events of every folder.
type feed struct {
	generation int
	path       string
	// silenceTimeout is three missed heartbeats.
	silenceTimeout time.Duration
}

var (
	// OpenCode 1's /event misses worktrees and other folders, and closes on a reload.
	feed1 = feed{1, "/global/event", 30 * time.Second}
	feed2 = feed{2, "/api/event", 45 * time.Second}
)

// listener takes what a feed gives.
type listener struct {
	// link gets api.Connected and api.Disconnected.
	link func(api.Event)
	// event reports whether the event was a delta, after which reading is paced.
	event func(data []byte) (delta bool)
}

// Follow hands OpenCode 1's events of every folder to handle, in order, until ctx ends.
// It reconnects by itself, and says so with api.Connected and api.Disconnected.
// While handle runs, later events wait in the connection.
func (c *Client) Follow(ctx context.Context, handle func(api.Event)) {
	events := decoder{log: c.log}
	c.follow(ctx, feed1, listener{handle, func(data []byte) bool {
		event, ok := events.event(data)
		if ok {
			if c.tap != nil {
				c.tap(data, event)
			}
			handle(event)
		}
		_, delta := event.Body.(api.PartDelta)
		return delta
	}})
}

// FollowJSON is Follow for OpenCode 2. link gets only api.Connected and api.Disconnected.
// handle gets each event's JSON, which is valid until it returns. It reports whether
// that was a piece of a streaming reply: such pieces are then read in batches.
func (c *Client) FollowJSON(ctx context.Context, link func(api.Event), handle func(data []byte) (delta bool)) {
	c.follow(ctx, feed2, listener{link, handle})
}

func (c *Client) follow(ctx context.Context, from feed, to listener) {
	var lastHeard time.Time
	healthTimeout, failingSince := firstHealthTimeout, time.Now()
	for {
		opened := time.Now()
		healthCtx, cancel := context.WithTimeout(ctx, healthTimeout)
		version, generation, err := c.identify(healthCtx)
		cancel()
		switch {
		case errors.Is(err, context.DeadlineExceeded):
			healthTimeout = min(2*healthTimeout, lastHealthTimeout)
		case err != nil:
		case generation != from.generation:
			err = fmt.Errorf("OpenCode %s: %w", version, ErrUnknownAPI)
		default:
			err = c.stream(ctx, from, to, version, &lastHeard)
		}
		if ctx.Err() != nil {
			return
		}
		to.link(api.Event{Body: api.Disconnected{Err: err}})
		// A stream that is cut at once, again and again, is no reason to hurry.
		if lastHeard.After(opened) && time.Since(opened) > slowRedialInterval {
			failingSince = time.Now()
		}
		pause := quickRedialInterval
		if time.Since(failingSince) > quickRedialTimeout {
			pause = slowRedialInterval
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// stream reads one connection to its end.
func (c *Client) stream(ctx context.Context, from feed, to listener, version string, lastHeard *time.Time) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(lastHealthTimeout, func() { cancel(errSilent) })
	defer watchdog.Stop()
	response, err := c.send(ctx, c.fresh, route{path: from.path})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	defer c.streaming.Store(false)

	connected, heardBefore := false, *lastHeard
	defer func() {
		if !connected {
			*lastHeard = heardBefore
		}
	}()
	dropped := func() { c.log.Warn("event dropped", "reason", "it is over 64 MiB") }
	for data, err := range eventData(watchedReader{response.Body, watchdog, from.silenceTimeout, lastHeard}, maxPayload, dropped) {
		if err != nil {
			return err
		}
		// The server has subscribed us only once it sends its first event.
		if !connected {
			connected = true
			if c.afterGap != nil {
				if err := c.afterGap(ctx); err != nil {
					c.log.Warn("the run's output may have a gap", "reason", err)
				}
			}
			to.link(api.Event{Body: api.Connected{Version: version, LastHeard: heardBefore}})
		}
		c.streaming.Store(to.event(data))
	}
	return errors.New("the server closed the event stream")
}

// watchedReader runs a timer only while it waits for the server.
type watchedReader struct {
	io.Reader
	watchdog *time.Timer
	timeout  time.Duration
	// heard is when anything last came. OpenCode 2's heartbeat is a comment, and no event.
	heard *time.Time
}

func (w watchedReader) Read(p []byte) (int, error) {
	w.watchdog.Reset(w.timeout)
	defer w.watchdog.Stop()
	n, err := w.Reader.Read(p)
	if n > 0 {
		*w.heard = time.Now().Round(0)
	}
	return n, err
}
