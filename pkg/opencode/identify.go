package opencode

import (
	"context"
	"errors"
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
		info, err := fetch[struct{ Version string }](ctx, c, c.fresh, route{path: versionPaths[generation]})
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
	_, err = fetch[struct{}](ctx, c, c.fresh, route{path: versionPaths[generation], anonymous: true})
	if errors.Is(err, ErrUnauthorized) {
		return true, nil
	}
	return false, err
}
