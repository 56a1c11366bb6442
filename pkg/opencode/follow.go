package opencode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"
)

var errSilent = errors.New("the server's heartbeat has stopped")

// Feed is one generation's stream of the events of every folder.
type Feed struct {
	Generation int
	Path       string
	// SilenceTimeout is how long the server may send nothing, not even a heartbeat.
	SilenceTimeout time.Duration
}

// Connected describes a new connection. OpenCode replays nothing: what happened
// after LastHeard, which is zero the first time, has to be read.
type Connected struct {
	Version   string
	LastHeard time.Time
}

// Listener takes what a Feed gives. While one of its functions runs, later events wait in the connection.
type Listener struct {
	// Connected opens each connection.
	Connected func(Connected)
	// Disconnected, if set, follows a lost connection and each failed attempt at one.
	Disconnected func(error)
	// Event gets each event's JSON, which is valid until it returns. It reports whether
	// that was a piece of a streaming reply: such pieces are then read in batches.
	Event func(data []byte) (delta bool)
}

// Follow hands a feed's events to a listener, in order, until ctx ends. It reconnects by itself.
func (c *Client) Follow(ctx context.Context, from Feed, to Listener) {
	var lastHeard time.Time
	for redial := newRedialer(); ; {
		opened := time.Now()
		version, generation, err := redial.ask(ctx, c)
		if err == nil && generation != from.Generation {
			err = fmt.Errorf("OpenCode %s: %w", version, ErrUnknownAPI)
		}
		if err == nil {
			err = c.stream(ctx, from, to, version, &lastHeard)
		}
		if ctx.Err() != nil {
			return
		}
		if to.Disconnected != nil {
			to.Disconnected(err)
		}
		// A stream that is cut at once, again and again, is no reason to hurry.
		if lastHeard.After(opened) && time.Since(opened) > slowRedialInterval {
			redial.failingSince = time.Now()
		}
		if !redial.pause(ctx) {
			return
		}
	}
}

// stream reads one connection to its end.
func (c *Client) stream(ctx context.Context, from Feed, to Listener, version string, lastHeard *time.Time) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := &watchdog{bark: func() { cancel(errSilent) }}
	watchdog.start(lastAskTimeout)
	defer watchdog.stop()
	asked := time.Now()
	response, err := c.send(ctx, c.fresh, Request{Path: from.Path})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	c.compareClocks(response.Header, asked, time.Now())
	defer c.streaming.Store(false)

	connected, heardBefore := false, *lastHeard
	defer func() {
		if !connected {
			*lastHeard = heardBefore
		}
	}()
	dropped := func() { c.log.Warn("event dropped", "reason", "it is over 64 MiB") }
	for data, err := range eventData(watchedReader{response.Body, watchdog, from.SilenceTimeout, lastHeard}, maxPayload, dropped) {
		if err != nil {
			return err
		}
		// The server has subscribed us only once it sends its first event.
		if !connected {
			connected = true
			to.Connected(Connected{Version: version, LastHeard: heardBefore})
		}
		c.streaming.Store(to.Event(data))
	}
	return errors.New("the server closed the event stream")
}

// watchdogSteps is the number of steps in which a watchdog's time runs out. With so few,
// a step outlasts the time between two heartbeats, and does not wake an idle wrapper.
const watchdogSteps = 2

// watchdog is a timer that counts in steps, so that a suspension of this process,
// as by Ctrl+Z, counts as one step however long it lasts. The connection is sound after
// one, and dropping it would lose the events that wait in it.
type watchdog struct {
	bark func()

	mu        sync.Mutex
	timer     *time.Timer
	step      time.Duration
	stepsLeft int
}

func (w *watchdog) start(timeout time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.step, w.stepsLeft = timeout/watchdogSteps, watchdogSteps
	if w.timer == nil {
		w.timer = time.AfterFunc(w.step, w.count)
	} else {
		w.timer.Reset(w.step)
	}
}

func (w *watchdog) count() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stepsLeft--; w.stepsLeft > 0 {
		w.timer.Reset(w.step)
	} else if w.stepsLeft == 0 {
		w.bark()
	}
}

func (w *watchdog) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stepsLeft = 0
	w.timer.Stop()
}

// watchedReader runs a watchdog only while it waits for the server.
type watchedReader struct {
	io.Reader
	watchdog *watchdog
	timeout  time.Duration
	// heard is when anything last came. OpenCode 2's heartbeat is a comment, and no event.
	heard *time.Time
}

func (w watchedReader) Read(p []byte) (int, error) {
	w.watchdog.start(w.timeout)
	defer w.watchdog.stop()
	n, err := w.Reader.Read(p)
	if n > 0 {
		*w.heard = time.Now().Round(0)
	}
	return n, err
}
