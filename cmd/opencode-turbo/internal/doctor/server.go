package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/servers"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/workdir"
	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/folder"

	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	serverTimeout  = time.Minute
	serviceTimeout = 5 * time.Second
)

// server starts a private one. OpenCode 2's service is never started, since it
// would take up the turns that other servers are running.
func (c *checkup) server(binary string, generation cmdline.Generation, fallbacks []api.Model) {
	ctx, cancel := context.WithTimeout(context.Background(), serverTimeout)
	defer cancel()
	if generation == cmdline.V2 {
		c.service(ctx)
	}
	directory, _ := workdir.Resolve("")
	server, err := servers.StartOwnServer(ctx, c.env, binary, generation, directory, nil)
	client := server.Client
	if err == nil {
		defer server.Stop()
		err = connect(ctx, client)
	}
	switch {
	case errors.Is(err, servers.ErrOpenServer), errors.Is(err, servers.ErrOtherPassword), errors.Is(err, opencode.ErrNoRelay):
		c.report(broken, "server", "%v. Let it pass the OPENCODE_ variables on, or set OPENCODE_TURBO_BIN to the real executable", err)
	case err != nil:
		c.report(broken, "server", "%v. Run `opencode serve --print-logs` to see why", err)
	default:
		c.report(fine, "server", "it starts, it is closed to others, and its event stream answers")
		c.fallbacks(ctx, client, directory, fallbacks)
		c.plugins(ctx, client, directory)
	}
}

func (c *checkup) service(ctx context.Context) {
	if servers.ChooseServer(c.env, cmdline.Call{}) == servers.OwnServer {
		c.report(skipped, "service", "it is disabled, so each TUI gets a server of its own")
		return
	}
	ctx, cancel := context.WithTimeout(ctx, serviceTimeout)
	defer cancel()
	switch version, err := servers.Service(c.env).Client(nil).Version(ctx); {
	case errors.Is(err, v2.ErrNoService):
		c.report(skipped, "service", "it is not running. OpenCode starts it when it is needed")
	case err != nil:
		c.report(doubt, "service", "it does not answer: %v. Try `opencode service restart`", err)
	default:
		c.report(fine, "service", "it answers, as version %s", version)
	}
}

// connect follows the server as the wrapper would, with recovery off, until that has worked.
func connect(ctx context.Context, client *opencode.Client) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	settings := config.Default()
	settings.Recover.Enabled = false
	supervisor := recovery.New(recovery.Options{Settings: settings})
	go supervisor.Run(ctx, client, recovery.Private)
	for changes := supervisor.Changes(ctx); ctx.Err() == nil; <-changes {
		switch snapshot := supervisor.Snapshot(); snapshot.Link {
		case status.Online:
			return nil
		case status.Offline, status.Unsupported:
			return errors.New(snapshot.LinkProblem)
		}
	}
	return fmt.Errorf("it sent no event in %s", serverTimeout)
}

func (c *checkup) fallbacks(ctx context.Context, client *opencode.Client, directory string, models []api.Model) {
	if len(models) == 0 {
		c.report(skipped, "fallback", "off. To turn it on, run `opencode-turbo turbo setup`")
		return
	}
	catalog, err := folder.Catalog(ctx, client, directory)
	var own api.Model
	if err == nil {
		own, err = folder.DefaultModel(ctx, client, directory)
	}
	if err != nil {
		c.report(broken, "fallback", "%v. Run `opencode models` to see why", err)
		return
	}
	for _, model := range models {
		nearest, near := config.Nearest(model, catalog.Models)
		switch offered := slices.Contains(catalog.Models, model); {
		case !offered && near:
			c.report(broken, "fallback", "%s is not offered, and will be skipped. Did you mean %s?", model, nearest)
		case !offered:
			c.report(broken, "fallback", "%s is not offered, and will be skipped. Pick one from `opencode models`, or log in to its provider", model)
		case model == own:
			c.report(doubt, "fallback", "%s is your default model, and cannot take over from itself. Name another", model)
		default:
			c.report(fine, "fallback", "%s is offered", model)
		}
	}
}
