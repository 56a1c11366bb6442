package tui

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/servers"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1/plugin"

	recovery "github.com/opencode-turbo/opencode-turbo/recover"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
	"github.com/opencode-turbo/opencode-turbo/ui"
)

const (
	// defaultPort is where OpenCode 1 listens if it is asked for a server and given no port.
	defaultPort = "4096"
	// leavingTimeout bounds what is written to the sessions while the TUI waits to end.
	leavingTimeout = 2 * time.Second
)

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

// launchOnce runs OpenCode once.
func (t *tui) launchOnce() (ui.Result, error) {
	at, asked := askedAddress(t.call)
	switch {
	case asked && at.Taken():
		// Whatever answers there is not this OpenCode, and must not be supervised in its place.
		return t.unsupervised(status.Offline, "port "+at.Port+" is in use by another program")
	case !asked && servers.LoadsNoPlugins(t.Env, t.call):
		return t.unsupervised(status.Unsupported, "--pure leaves out the wrapper's plugin; --port brings recovery back")
	}
	launch, err := plugin.NewLaunch(t.Env.Get)
	if err != nil {
		return t.unsupervised(status.Unsupported, err.Error())
	}
	defer launch.Close()

	options := t.uiOptions(t.args())
	var client *opencode.Client
	sharing := recovery.Private
	if asked {
		// The user means others to connect, so the port gets no password of ours.
		client, err = opencode.NewClient(at.Server(t.Env), t.Log)
		sharing, options.Pane.Env = recovery.Hosted, at.Environ(t.Env)
	} else if relay, failure := launch.Relay(false); failure == nil {
		client = relay.Client(t.Log)
	} else {
		err = failure
	}
	if err != nil {
		return t.unsupervised(status.Unsupported, err.Error())
	}
	stop := sync.OnceFunc(t.Supervise(client, sharing))
	defer stop()
	options.Pane.Env = t.watchScreen(launch, options.Pane.Env, func() {
		// What OpenCode does to its turns from now on is no stop of the user's, and nothing may be continued.
		stop()
		t.closeSessions(v1.On(client))
	})
	options.EndToolsOnCrash = t.Settings().Recover.RestartOnCrash
	return ui.Run(options)
}

// watchScreen has the TUI tell which session it shows, and returns env with what the launch needs.
func (t *tui) watchScreen(launch *plugin.Launch, env process.Env, leaving func()) process.Env {
	// No plugin would take the socket or remove our variables, so the agent would find both.
	if servers.LoadsNoPlugins(t.Env, t.call) {
		return env
	}
	if err := launch.Watch(plugin.Watcher{Shown: t.show, Leaving: leaving}); err != nil {
		t.Log.Warn("the TUI will not tell which session it shows", "reason", err)
	}
	return env.WithAll(launch.Variables())
}

// closeSessions prepares the sessions whose turns end with the TUI. They must not
// read as stopped when they are reopened, nor open on a fallback model.
func (t *tui) closeSessions(server *v1.Client) {
	ctx, cancel := context.WithTimeout(context.Background(), leavingTimeout)
	defer cancel()
	for _, session := range t.Snapshot().Sessions {
		if !session.State.InTurn() {
			continue
		}
		if err := server.CloseSession(ctx, session.Directory, session.ID, session.OwnModel); err != nil {
			t.Log.Warn("request failed", "session", session.ID, "reason", err)
		}
	}
}

// args returns the user's arguments, changed to open the session to resume if there is one.
func (t *tui) args() []string {
	if t.resume == "" {
		return t.call.Args
	}
	without, more := []string{"prompt", "fork", "continue", "session"}, []string{"--session", t.resume}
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
	options := t.uiOptions(t.call.Args)
	if launch, err := plugin.NewLaunch(t.Env.Get); err != nil {
		t.Log.Warn("the TUI will not tell which session it shows", "reason", err)
	} else {
		defer launch.Close()
		options.Pane.Env = t.watchScreen(launch, t.Env, nil)
	}
	stop := t.Supervise(client, recovery.Joined)
	stopReporting := t.Background(t.ReportDeadServer)
	result, err := ui.Run(options)
	stopReporting()
	snapshot := t.Snapshot()
	stop()
	t.leaveRunning(result, snapshot)
	return result, err
}
