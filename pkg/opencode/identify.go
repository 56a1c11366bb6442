package opencode

import (
	"context"
	"errors"
	"time"
)

// versionPaths has the route at which each generation states its version.
// OpenCode 2 answers OpenCode 1's with a web page.
var versionPaths = map[int]string{1: "/global/health", 2: "/api/info"}

// Version asks the server for its version, on a connection of its own.
func (c *Client) Version(ctx context.Context) (string, error) {
	version, _, err := c.identify(ctx)
	return version, err
}

// Generation says whose API the server has: 1 for OpenCode 1's, and 2 for OpenCode 2's,
// which a later major version may have too. It asks the server only if that has not yet answered.
func (c *Client) Generation(ctx context.Context) (int, error) {
	if known := c.generation.Load(); known != 0 {
		return int(known), nil
	}
	_, generation, err := c.identify(ctx)
	return generation, err
}

// identify tries the route of the generation that answered last, and then the other's.
func (c *Client) identify(ctx context.Context) (version string, generation int, err error) {
	order := []int{1, 2}
	if c.generation.Load() == 2 {
		order = []int{2, 1}
	}
	for _, generation := range order {
		info, err := fetch[struct{ Version string }](ctx, c, c.fresh, Request{Path: versionPaths[generation]})
		if err == nil && info.Version != "" {
			c.generation.Store(int32(generation))
			return info.Version, generation, nil
		}
		if err != nil && !errors.Is(err, ErrNotFound) && !errors.Is(err, ErrUnknownAPI) {
			return "", 0, err
		}
	}
	return "", 0, ErrUnknownAPI
}

// RequiresLogin reports whether the server refuses a request that has no login.
// One that does not lets every user of the machine run commands and read API keys.
func (c *Client) RequiresLogin(ctx context.Context) (bool, error) {
	generation, err := c.Generation(ctx)
	if err != nil {
		return false, err
	}
	_, err = fetch[struct{}](ctx, c, c.fresh, Request{Path: versionPaths[generation], anonymous: true})
	if errors.Is(err, ErrUnauthorized) {
		return true, nil
	}
	return false, err
}

const (
	// The first question to a server has a short timeout, since one that is put just as its
	// port opens may never be answered. Later ones have longer, for a slow link or a busy start.
	firstAskTimeout, lastAskTimeout = 400 * time.Millisecond, 10 * time.Second
	// A server is asked often for quickRedialTimeout, while it may be starting, and seldom after that.
	quickRedialInterval, slowRedialInterval = 100 * time.Millisecond, 2 * time.Second
	quickRedialTimeout                      = 15 * time.Second
)

// redialer paces the attempts to reach a server that does not answer.
type redialer struct {
	askTimeout   time.Duration
	failingSince time.Time
}

func newRedialer() redialer { return redialer{firstAskTimeout, time.Now()} }

// ask makes one attempt.
func (r *redialer) ask(ctx context.Context, c *Client) (version string, generation int, err error) {
	ctx, cancel := context.WithTimeout(ctx, r.askTimeout)
	defer cancel()
	if version, generation, err = c.identify(ctx); errors.Is(err, context.DeadlineExceeded) {
		r.askTimeout = min(2*r.askTimeout, lastAskTimeout)
	}
	return version, generation, err
}

// pause waits for the next attempt, and returns false if ctx ends first.
func (r *redialer) pause(ctx context.Context) bool {
	interval := quickRedialInterval
	if time.Since(r.failingSince) > quickRedialTimeout {
		interval = slowRedialInterval
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(interval):
		return true
	}
}

// Await asks the server for its Generation until it answers. After each failure it calls
// tryAgain. It returns the last failure when that says no, or when ctx ends.
func (c *Client) Await(ctx context.Context, tryAgain func(error) bool) (generation int, err error) {
	if known := c.generation.Load(); known != 0 {
		return int(known), nil
	}
	for redial := newRedialer(); ; {
		_, generation, err = redial.ask(ctx, c)
		if err == nil || ctx.Err() != nil || !tryAgain(err) || !redial.pause(ctx) {
			return generation, err
		}
	}
}
