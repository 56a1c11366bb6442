package opencode

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

const (
	// silenceLimit is three missed heartbeats.
	silenceLimit = 30 * time.Second
	// The first health check is short, since it may never be answered; later
	// ones grow, for a slow link or a server that is busy starting.
	firstPatience = 400 * time.Millisecond
	lastPatience  = 10 * time.Second
	// Attempts come quickly while a server may be starting, then slowly.
	quickRedial = 100 * time.Millisecond
	slowRedial  = 2 * time.Second
	quickPeriod = 15 * time.Second
)

var errSilent = errors.New("no heartbeat for 30 s")

// Follow hands the events of every folder to handle, in order, until ctx ends.
// It reconnects by itself, and says so with api.Connected and api.Disconnected.
// While handle runs, later events wait in the connection.
func (c *Client) Follow(ctx context.Context, handle func(api.Event)) {
	var lastHeard time.Time
	patience, failingSince := firstPatience, time.Now()
	for {
		opened := time.Now()
		healthCtx, cancel := context.WithTimeout(ctx, patience)
		version, err := c.Version(healthCtx)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			patience = min(2*patience, lastPatience)
		}
		if err == nil {
			err = c.stream(ctx, version, &lastHeard, handle)
		}
		if ctx.Err() != nil {
			return
		}
		handle(api.Event{Body: api.Disconnected{Err: err}})
		// A stream that is cut at once, again and again, is no reason to hurry.
		if lastHeard.After(opened) && time.Since(opened) > slowRedial {
			failingSince = time.Now()
		}
		pause := quickRedial
		if time.Since(failingSince) > quickPeriod {
			pause = slowRedial
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// stream reads one connection to its end. It uses /global/event because /event
// misses worktrees and other folders, and closes on a reload.
func (c *Client) stream(ctx context.Context, version string, lastHeard *time.Time, handle func(api.Event)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(lastPatience, func() { cancel(errSilent) })
	defer watchdog.Stop()
	response, err := c.send(ctx, c.fresh, route{path: "/global/event"})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	defer c.streaming.Store(false)

	connected := false
	dropped := func() { c.log.Warn("event dropped", "reason", "it is over 64 MiB") }
	for data, err := range eventData(watchedReader{response.Body, watchdog}, maxPayload, dropped) {
		if err != nil {
			return err
		}
		now := time.Now().Round(0)
		// The server has subscribed us only once it sends its first event.
		if !connected {
			connected = true
			if c.afterGap != nil {
				if err := c.afterGap(ctx); err != nil {
					c.log.Warn("the run's output may have a gap", "reason", err)
				}
			}
			handle(api.Event{Body: api.Connected{Version: version, LastHeard: *lastHeard}})
		}
		*lastHeard = now
		event, ok := decodeEvent(data)
		_, delta := event.Body.(api.PartDelta)
		c.streaming.Store(delta)
		if ok {
			if c.tap != nil {
				c.tap(data, event)
			}
			handle(event)
		}
	}
	return errors.New("the server closed the event stream")
}

// watchedReader runs a timer only while it waits for the server.
type watchedReader struct {
	io.Reader
	watchdog *time.Timer
}

func (w watchedReader) Read(p []byte) (int, error) {
	w.watchdog.Reset(silenceLimit)
	defer w.watchdog.Stop()
	return w.Reader.Read(p)
}
