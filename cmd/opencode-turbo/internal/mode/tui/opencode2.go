package tui

import (
	"context"
	"io"
	"os/signal"
	"syscall"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/mode/detached"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/monitor"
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
func (t *tui) asClient() (ui.Result, error) {
	switch servers.ChooseServer(t.Env, t.call) {
	case servers.OwnServer:
		return t.onOwnServer()
	case servers.GivenServer:
		if t.call.Value("server") == "" {
			return t.unsupervised(status.Offline, "--server names no server")
		}
		return t.onSharedServer(servers.GivenServer2(t.Env, t.call))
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
	claims := t.newClaimer()
	stop := t.Supervise(client, recovery.Shared)
	stopClaiming := t.Background(func(ctx context.Context) { claims.run(ctx, t.Wrapper) })
	stopReporting := t.Background(t.ReportDeadServer)

	options := t.uiOptions(t.call.Args)
	options.Pane.KeepDescendants = true // the service may be the TUI's child
	options.OnPaneEvent = func(event pane.Event) { claims.see(event, t.Now()) }
	result, err := ui.Run(options)

	stopReporting()
	stopClaiming()
	stop()
	t.leaveRunning(result, t.handOver(server, t.Snapshot()))
	return result, err
}

func (t *tui) newClaimer() *claimer {
	claims := newClaimer(t.Directory, t.call.Mode == cmdline.Mini)
	if session := t.call.Value("session"); session != "" && !t.call.On("fork") {
		claims.ours = []string{session}
	}
	if t.call.Value("prompt") != "" {
		claims.expectPrompt(t.Now())
	}
	return claims
}

// handOver leaves the turns that go on in the server to a detached process, and
// returns the snapshot without them.
func (t *tui) handOver(server opencode.Server, snapshot status.Snapshot) status.Snapshot {
	goesOn := func(s status.Session) bool { return s.State.InTurn() && !s.Foreign && !s.Following }
	sessions, settings := filter(snapshot.Sessions, goesOn), t.Settings().Recover
	if len(sessions) == 0 || !monitor.ServerAnswers(snapshot) || !settings.AfterExit || !settings.Enabled {
		return snapshot
	}
	var turns []status.Turn
	for _, session := range sessions {
		turns = append(turns, session.Handover())
	}
	if err := detached.Start(t.Env, server, turns); err != nil {
		t.Log.Warn("no process took over", "reason", err)
		return snapshot
	}
	t.sayOfEach(sessions, "%s goes on in the background. Look: opencode-turbo turbo status. Stop: opencode-turbo turbo stop %s")
	snapshot.Sessions = filter(snapshot.Sessions, func(s status.Session) bool { return !goesOn(s) })
	return snapshot
}

// onOwnServer starts the private server that the TUI would start, whose password we
// could not learn otherwise, and points the TUI at it. The server ends with the TUI.
func (t *tui) onOwnServer() (ui.Result, error) {
	// Until there is a pane to pass them on to, these signals would be lost.
	signalled, stopWatching := signal.NotifyContext(context.Background(), syscall.SIGHUP, syscall.SIGTERM)
	defer stopWatching()
	ctx, cancel := context.WithTimeout(signalled, serverStartTimeout)
	defer cancel()
	logs := io.Discard
	if t.call.On("printlogs") {
		logs = t.Stderr
	}
	server, err := servers.StartPrivate(ctx, t.Env, t.binary, t.Directory, t.call.Only("printlogs", "loglevel"), logs)
	if err == nil {
		defer server.Stop()
	}
	switch {
	case signalled.Err() != nil:
		return ui.Result{Exited: pane.Exited{Code: process.ExitSignalBase + int((<-t.signals).(syscall.Signal))}}, nil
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
	result, err := ui.Run(options)

	stopReporting()
	stop()
	t.leaveEnded(result)
	return result, err
}
