package tui

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/locate"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/monitor"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/servers"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
)

// serviceAskTimeout is how long OpenCode's own clients wait for the service to name its version.
const serviceAskTimeout = 2 * time.Second

// prepareService does what the TUI would do first: it starts the background service, or replaces one of
// another version. The TUI would pass the plugin's variable on to it, and so to the shells of other
// clients' sessions, for as long as the service lives. If this fails, the TUI tries and says why.
func (t *tui) prepareService(ctx context.Context, wanted string) {
	service, err := servers.NewClient(t.Env, opencode.Server{}, t.Log)
	if err != nil {
		return
	}
	version := func() string {
		ctx, cancel := context.WithTimeout(ctx, serviceAskTimeout)
		defer cancel()
		version, _ := service.Version(ctx)
		return version
	}
	// A launcher may give OpenCode another home, and so a service that we cannot see.
	direct := !locate.IsLauncher(t.binary)
	switch running := version(); {
	case running == "":
		if direct {
			fmt.Fprintln(t.Stderr, "Starting background server...")
		}
		if err := servers.EnsureService(ctx, t.System, t.binary); err != nil {
			t.Log.Warn("the service was not started", "reason", err)
		}
	case direct && running != wanted && isRelease(running) && isRelease(wanted):
		// Only a TUI hands the old service's terminals over to the new one: `service restart`
		// closes them. So one runs with no terminal of its own, until it has done that.
		fmt.Fprintln(t.Stderr, "Restarting background server (version mismatch)...")
		ctx, done := context.WithCancel(ctx)
		defer done()
		go func() {
			for ctx.Err() == nil && version() != wanted {
				monitor.Pause(ctx, lookInterval)
			}
			done()
		}()
		headless := exec.CommandContext(ctx, t.binary)
		headless.Dir, headless.Env = t.Directory, t.Env
		_ = headless.Run() // it ends by being killed
	}
}

// isRelease reports whether a version is such as "2.2.5". Other builds may write theirs in two ways.
func isRelease(version string) bool {
	return regexp.MustCompile(`^\d+\.\d+\.\d+$`).MatchString(version)
}
