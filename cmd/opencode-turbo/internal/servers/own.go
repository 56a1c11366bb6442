package servers

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os/exec"
	"strings"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/child"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1/plugin"
)

// Own is a server of either generation that only we can reach, and that ends when we do.
type Own struct {
	Client *opencode.Client
	// Ended is closed once the server has ended.
	Ended <-chan struct{}
	// Stop ends it, and waits for that.
	Stop func()
}

// StartOwnServer starts a server in folder, and waits until it answers. log may be nil.
func StartOwnServer(ctx context.Context, env process.Env, binary string, generation cmdline.Generation, folder string, log *slog.Logger) (Own, error) {
	if generation == cmdline.V1 {
		return startRelayed(ctx, env, binary, folder, log)
	}
	server, err := StartPrivate(ctx, env, binary, folder, nil, io.Discard)
	if err != nil {
		return Own{}, err
	}
	client, _ := opencode.NewClient(server.Server, log) // StartPrivate has used this address
	return Own{Client: client, Ended: server.Ended(), Stop: server.Stop}, nil
}

// startRelayed starts OpenCode 1 with no port. Its `serve` always opens one, but
// its `run` loads the folder and its plugins, and then waits for its input to end.
func startRelayed(ctx context.Context, env process.Env, binary, folder string, log *slog.Logger) (own Own, err error) {
	launch, err := plugin.NewLaunch(env.Get)
	if err != nil {
		return own, err
	}
	own.Stop = func() { launch.Close() }
	defer func() {
		if err != nil {
			own.Stop()
		}
	}()
	relay, err := launch.Relay(false)
	if err != nil {
		return own, err
	}
	command := exec.Command(binary, "run")
	command.Dir, command.Env = folder, env.WithAll(launch.Variables()).With("PWD", folder)
	if _, err := command.StdinPipe(); err != nil {
		return own, err
	}
	child.Isolate(command)
	server, err := child.Start(command)
	if err != nil {
		return own, err
	}
	own = Own{Client: relay.Client(log), Ended: server.Ended(), Stop: func() {
		server.Stop()
		launch.Close()
	}}
	select {
	case <-relay.Connected():
		return own, nil
	case <-server.Ended():
		return own, fmt.Errorf("OpenCode ended with code %d", server.Code())
	case <-ctx.Done():
		return own, opencode.ErrNoRelay
	}
}

// LoadsNoPlugins reports whether OpenCode 1 is told to leave out every plugin, and so ours too.
func LoadsNoPlugins(env process.Env, call cmdline.Call) bool {
	pure := strings.ToLower(env.Get("OPENCODE_PURE"))
	return call.On("pure") || pure == "1" || pure == "true"
}
