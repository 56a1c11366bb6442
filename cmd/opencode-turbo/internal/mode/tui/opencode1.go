package tui

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/servers"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
	"github.com/opencode-turbo/opencode-turbo/ui"
)

// defaultPort is where OpenCode 1 listens if it is asked for a server and given no port.
const defaultPort = "4096"

// withOwnPort runs OpenCode 1's TUI, which is its own server, and starts it again after a crash.
func (t *tui) withOwnPort() (ui.Result, error) {
	var crashes crashCount
	for {
		result, err := t.launchOnce()
		if err != nil {
			return result, err
		}
		if !result.Crashed {
			t.leaveEnded(result)
			return result, nil
		}
		if t.resume = t.afterCrash(result, &crashes); t.resume == "" {
			return result, nil
		}
	}
}

// askedAddress returns where plain OpenCode would listen, if the arguments ask for a server.
func askedAddress(call cmdline.Call) (at servers.Address, asked bool) {
	at = servers.Address{Host: call.Value("hostname"), Port: call.Value("port")}
	if call.On("mdns") {
		at.Host = cmp.Or(at.Host, "0.0.0.0")
	}
	if at.Port == "" || at.Port == "0" {
		at.Port = defaultPort
	}
	at.Host = cmp.Or(at.Host, servers.Loopback)
	return at, call.On("port") || call.On("hostname") || call.On("mdns")
}

// launchOnce runs OpenCode once, or again if it did not get as far as serving.
func (t *tui) launchOnce() (ui.Result, error) {
	if at, asked := askedAddress(t.call); asked {
		return t.onAskedAddress(at)
	}
	for try := 1; ; try++ {
		free, err := servers.FreeAddress(t.Env)
		if err != nil {
			return t.unsupervised(status.Offline, "no port could be opened: "+err.Error())
		}
		result, err := t.onAddedPort(free)
		if errors.Is(err, servers.ErrOpenServer) {
			t.Say("starting OpenCode again with no port, and so with no recovery: %v", err)
			return t.unsupervised(status.Unsupported, err.Error())
		}
		if err != nil || result.Code != process.ExitFailed || t.Snapshot().Connected || try == servers.PortTries || !free.Taken() {
			return result, err
		}
		t.Log.Warn("the port was taken; trying another")
	}
}

// onAskedAddress adds neither a port nor a password: the user means others to connect.
func (t *tui) onAskedAddress(at servers.Address) (ui.Result, error) {
	if at.Taken() {
		// Whatever answers there is not this OpenCode, and must not be supervised in its place.
		return t.unsupervised(status.Offline, "port "+at.Port+" is in use by another program")
	}
	client, err := opencode.NewClient(at.Server(t.Env), t.Log)
	if err != nil {
		return t.unsupervised(status.Offline, err.Error())
	}
	defer t.Supervise(client, recovery.Hosted)()
	return ui.Run(t.servingOptions(at))
}

// onAddedPort ends OpenCode and returns servers.ErrOpenServer if the port turns out to have no password.
func (t *tui) onAddedPort(at servers.Address) (ui.Result, error) {
	client, err := opencode.NewClient(at.Server(t.Env), t.Log)
	if err != nil {
		return ui.Result{}, err
	}
	sharing := recovery.Hosted
	if at.OwnPassword != "" {
		sharing = recovery.Private
	}
	defer t.Supervise(client, sharing)()

	open := make(chan struct{})
	var begun string
	defer t.Background(func(ctx context.Context) {
		if errors.Is(servers.CheckLogin(ctx, client), servers.ErrOpenServer) {
			begun = sessionWithWork(t.Snapshot())
			close(open)
		}
	})()
	options := t.servingOptions(at, "--port", at.Port)
	options.Pane.Filter, options.Pane.End = newExitDump().filter, open
	result, err := ui.Run(options)
	select {
	case <-open:
		t.resume = cmp.Or(begun, t.resume)
		return result, servers.ErrOpenServer
	default:
		return result, err
	}
}

// sessionWithWork returns the session in which --prompt may already have run a
// tool, and so must not be sent again, or "".
func sessionWithWork(snapshot status.Snapshot) string {
	if len(snapshot.Sessions) > 0 && (snapshot.Steps > 0 || len(snapshot.Sessions[0].Tools) > 0) {
		return snapshot.Sessions[0].ID
	}
	return ""
}

func (t *tui) servingOptions(at servers.Address, more ...string) ui.Options {
	options := t.uiOptions(t.args(more...))
	options.Pane.Env, options.EndToolsOnCrash = at.Environ(t.Env), t.Settings().Recover.RestartOnCrash
	return options
}

// args returns the user's arguments with more, changed to open the session to resume if there is one.
func (t *tui) args(more ...string) []string {
	if t.resume == "" && len(more) == 0 {
		return t.call.Args
	}
	if t.resume == "" {
		return t.call.Rewrite(nil, more...)
	}
	without := []string{"prompt", "fork", "continue", "session"}
	more = slices.Concat(more, []string{"--session", t.resume})
	// --agent wins over the session's own, which the user may have changed since.
	if agent := t.Snapshot().Session(t.resume).Agent; agent != "" && t.call.On("agent") {
		without, more = append(without, "agent"), append(more, "--agent="+agent)
	}
	return t.call.Rewrite(without, more...)
}

// attach runs OpenCode 1's TUI against a server that is already running.
func (t *tui) attach() (ui.Result, error) {
	client, err := opencode.NewClient(servers.RunningServer(t.Env, t.call.Operands[0], t.call), t.Log)
	if err != nil {
		return t.unsupervised(status.Offline, err.Error())
	}
	stop := t.Supervise(client, recovery.Joined)
	stopReporting := t.Background(t.ReportDeadServer)
	result, err := ui.Run(t.uiOptions(t.call.Args))
	stopReporting()
	snapshot := t.Snapshot()
	stop()
	t.leaveRunning(result, snapshot)
	return result, err
}
