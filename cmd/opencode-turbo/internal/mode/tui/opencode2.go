package tui

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/mode/detached"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/servers"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/pane"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
	"github.com/opencode-turbo/opencode-turbo/ui"
)

const serverStartTimeout = time.Minute

// asClient runs OpenCode 2's TUI or `mini`, which are clients of a server in another process.
func (t *tui) asClient(version string) (ui.Result, error) {
	if t.plugin = t.newPlugin(); t.plugin != nil {
		defer t.plugin.Close()
	}
	switch servers.ChooseServer(t.Env, t.call) {
	case servers.OwnServer:
		return t.onOwnServer()
	case servers.GivenServer:
		if t.call.Value("server") == "" {
			return t.unsupervised(status.Offline, "--server names no server")
		}
		return t.onSharedServer(servers.GivenServer2(t.Env, t.call))
	}
	if t.plugin != nil {
		if result, signalled := t.beforePane(func(ctx context.Context) { t.prepareService(ctx, version) }); signalled {
			return result, nil
		}
	}
	return t.onSharedServer(opencode.Server{})
}

// onSharedServer follows the server that the TUI finds by itself; with no URL, that
// is the background service. The arguments stay as they are: with --server, the TUI
// would neither give its environment to its sessions nor restart the service.
func (t *tui) onSharedServer(server opencode.Server) (ui.Result, error) {
	client, err := servers.NewClient(t.Env, server, t.Log)
	if err != nil {
		return t.unsupervised(status.Offline, err.Error())
	}
	detached.HoldExecutable()
	if server.URL == "" {
		t.SetEnvironment(t.Env)
	}
	stop := t.Supervise(client, recovery.Shared)
	stopReporting := t.Background(t.ReportDeadServer)

	options := t.uiOptions(t.call.Args)
	options.Pane.KeepDescendants = true // the service may be the TUI's child
	// A Ctrl+C just after the TUI's end must not end the wrapper before it has handed its jobs over.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)
	inputs := make(chan []byte)
	options.Pane.Successor = pane.Successor{Args: detached.Args, Env: t.Env, Inputs: inputs}
	stopInforming := t.Background(func(ctx context.Context) { t.informSuccessor(ctx, server, inputs) })
	result, err := t.runClient(client, options)
	stopInforming()
	finishRecoveries(t, interrupts, func() { t.Say("finishing a recovery. Ctrl+C leaves its job unfinished.") })

	stopReporting()
	stop()
	t.leaveRunning(result, t.handOver(server, t.Snapshot()))
	return result, err
}

// onOwnServer starts the private server that the TUI would start, whose password we
// could not learn otherwise, and points the TUI at it. The server ends with the TUI.
func (t *tui) onOwnServer() (ui.Result, error) {
	logs := io.Discard
	if t.call.On("printlogs") {
		logs = t.Stderr
	}
	var server *servers.Headless
	var err error
	result, signalled := t.beforePane(func(ctx context.Context) {
		server, err = servers.StartPrivate(ctx, t.Env, t.binary, t.Directory, t.call.Only("printlogs", "loglevel"), logs)
	})
	if err == nil {
		defer server.Stop()
	}
	switch {
	case signalled:
		return result, nil
	case err != nil:
		return t.unsupervised(status.Unsupported, err.Error())
	}
	client, err := opencode.NewClient(server.Server, t.Log)
	if err != nil {
		return ui.Result{}, err
	}
	stop := t.Supervise(client, recovery.Private)
	stopReporting := t.Background(t.ReportDeadServer)

	options := t.uiOptions(t.call.Rewrite([]string{"standalone"}, "--server", server.URL))
	options.Pane.Env = server.At.Environ(t.Env).With(servers.PasswordVariable2, server.Password)
	result, err = t.runClient(client, options)

	stopReporting()
	stop()
	t.leaveEnded(result)
	return result, err
}

// beforePane runs the start of a server. Until there is a pane to pass them on to,
// the signals that end the wrapper would be lost, so they end the start and give a result.
func (t *tui) beforePane(start func(context.Context)) (result ui.Result, signalled bool) {
	watching, stopWatching := signal.NotifyContext(context.Background(), syscall.SIGHUP, syscall.SIGTERM)
	defer stopWatching()
	ctx, cancel := context.WithTimeout(watching, serverStartTimeout)
	defer cancel()
	if start(ctx); watching.Err() == nil {
		return ui.Result{}, false
	}
	return ui.Result{Exited: pane.Exited{Code: process.ExitSignalBase + int((<-t.signals).(syscall.Signal))}}, true
}
