// Package folder reads what a server of either generation is set up with in a folder.
package folder

import (
	"context"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
)

// Paths returns the server's home folder, and the folder that it resolves
// directory to; "" is the one it was started in. OpenCode 2 does not state its
// home, which is "" there unless its config folder is in the usual place.
func Paths(ctx context.Context, c *opencode.Client, directory string) (home, resolved string, err error) {
	generation, err := c.Generation(ctx)
	if err != nil {
		return "", "", err
	}
	if generation == 1 {
		return v1.On(c).Paths(ctx, directory)
	}
	return v2.On(c).Paths(ctx, directory)
}

// Catalog reads the models and agents that the server offers.
func Catalog(ctx context.Context, c *opencode.Client, directory string) (api.Catalog, error) {
	generation, err := c.Generation(ctx)
	if err != nil {
		return api.Catalog{}, err
	}
	if generation == 1 {
		return v1.On(c).Catalog(ctx, directory)
	}
	return v2.On(c).Catalog(ctx, directory)
}

// DefaultModel returns the model that the user has for new sessions. On OpenCode 1
// it is zero unless the settings name one, since the TUI remembers its own.
func DefaultModel(ctx context.Context, c *opencode.Client, directory string) (api.Model, error) {
	generation, err := c.Generation(ctx)
	if err != nil {
		return api.Model{}, err
	}
	if generation == 1 {
		return v1.On(c).DefaultModel(ctx, directory)
	}
	return v2.On(c).DefaultModel(ctx, directory)
}

// Plugins lists the plugins in OpenCode's configuration.
func Plugins(ctx context.Context, c *opencode.Client, directory string) ([]string, error) {
	generation, err := c.Generation(ctx)
	if err != nil {
		return nil, err
	}
	if generation == 1 {
		return v1.On(c).Plugins(ctx, directory)
	}
	return v2.On(c).Plugins(ctx, directory)
}
