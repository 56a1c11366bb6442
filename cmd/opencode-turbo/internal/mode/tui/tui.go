// Package tui runs OpenCode's terminal interface in a pane, above the status row.
package tui

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/locate"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/mode/launch"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/pkg/pane"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
	"github.com/opencode-turbo/opencode-turbo/ui"
)

// tui is OpenCode's TUI with a server of its own, over as many launches as it takes.
type tui struct {
	*launch.Wrapper
	binary string
	call   cmdline.Call
	// resume is the session to start on, after a crash.
	resume string
}

// Main runs the TUI, and returns its exit code.
func Main(system launch.System, binary string, call cmdline.Call) int {
	folder, _ := launch.Resolve(strings.Join(call.Operands[:min(1, len(call.Operands))], ""))
	t := tui{Wrapper: launch.NewWrapper(system, "tui", folder), binary: binary, call: call}
	defer t.Close()
	var crashes crashCount
	for {
		result, err := t.start()
		if err != nil {
			return withoutPane(t.Wrapper, binary, call, err)
		}
		if t.resume = t.afterCrash(result, &crashes); t.resume == "" {
			return result.Code
		}
	}
}

// start runs OpenCode once, or again if it did not get as far as serving.
func (t *tui) start() (ui.Result, error) {
	host := cmp.Or(t.call.Value("hostname"), launch.Loopback)
	if t.call.On("mdns") && !t.call.On("hostname") {
		host = "0.0.0.0"
	}
	if t.call.On("port") {
		given := launch.Address{Host: host, Port: t.call.Value("port")}
		if given.Port == "0" || given.Port == "" {
			given.Port = "4096"
		}
		if given.Taken() {
			// Whatever answers there is not this OpenCode, and must not be supervised in its place.
			return t.unsupervised(status.Offline, "port "+given.Port+" is in use by another program")
		}
		return t.serving(given, recovery.Hosted)
	}
	for try := 1; ; try++ {
		free, err := launch.FreeAddress(t.Env, host)
		if err != nil {
			return t.unsupervised(status.Offline, "no port could be opened: "+err.Error())
		}
		sharing := recovery.Hosted
		if free.OwnPassword != "" {
			sharing = recovery.Private
		}
		result, err := t.serving(free, sharing, "--port", free.Port)
		if err != nil || result.Code != launch.ExitFailed || t.Snapshot().Connected {
			return result, err
		}
		if free.Taken() && try < launch.PortTries {
			t.Log.Warn("the port was taken; trying another")
			continue
		}
		// A later OpenCode may have refused --port.
		if version, err := locate.Version(t.binary); err == nil && !api.Understood(version) {
			return t.unsupervised(status.Unsupported, "OpenCode "+version+" is newer than this wrapper knows")
		}
		return result, nil
	}
}

func (t *tui) serving(at launch.Address, sharing recovery.Sharing, more ...string) (ui.Result, error) {
	client, err := opencode.NewClient(at.Server(t.Env), t.Log)
	if err != nil {
		return t.unsupervised(status.Offline, err.Error())
	}
	defer t.Supervise(client, sharing)()
	options := uiOptions(t.Wrapper, t.binary, t.args(more...))
	options.Pane.Env, options.EndToolsOnCrash = at.Environ(t.Env), t.Settings().Recover.RestartOnCrash
	if !t.call.On("port") {
		options.Pane.Filter = newExitDump().filter
	}
	return ui.Run(options)
}

func (t *tui) unsupervised(link status.Link, problem string) (ui.Result, error) {
	t.Log.Warn("recovery is off", "reason", problem)
	options := uiOptions(t.Wrapper, t.binary, t.args())
	options.Supervisor = unreachable{t.Supervisor, link, problem}
	return ui.Run(options)
}

func (t *tui) args(more ...string) []string {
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

// unreachable is a supervisor that was never given a server.
type unreachable struct {
	ui.Supervisor
	link    status.Link
	problem string
}

func (u unreachable) Snapshot() status.Snapshot {
	return status.Snapshot{Link: u.link, LinkProblem: u.problem}
}

// Attach runs the TUI against a server that is already running.
func Attach(system launch.System, binary string, call cmdline.Call) int {
	w := launch.NewWrapper(system, "attach", launch.RemoteFolder(call.Value("dir")))
	defer w.Close()
	client, err := opencode.NewClient(launch.RunningServer(system.Env, call.Operands[0], call), w.Log)
	if err != nil {
		w.Close()
		return system.HandThrough(binary, call.Args) // which reports the address in its own words
	}
	stop := w.Supervise(client, recovery.Joined)
	result, err := ui.Run(uiOptions(w, binary, call.Args))
	stop()
	if err != nil {
		return withoutPane(w, binary, call, err)
	}
	return result.Code
}

func uiOptions(w *launch.Wrapper, binary string, args []string) ui.Options {
	var warnings []string
	for _, problem := range w.Problems() {
		problem.File = filepath.Base(problem.File)
		warnings = append(warnings, problem.String())
	}
	return ui.Options{
		Pane:       pane.Options{Path: binary, Args: args, Env: w.Env, In: w.Stdin, Out: w.Stdout, NoRow: !w.Settings().Status.Enabled},
		Supervisor: w.Supervisor, ASCII: w.Settings().Status.ASCII, Warnings: warnings, Alerts: w.Alerts,
		Fault: func(err error) { w.Log.Error("internal error", "reason", err) },
	}
}

// withoutPane leaves the user with plain OpenCode when no pane could be opened.
func withoutPane(w *launch.Wrapper, binary string, call cmdline.Call, cause error) int {
	w.Log.Error("no pane", "reason", cause)
	w.Close()
	w.Say("running plain OpenCode, with no status row or recovery: %v", cause)
	return w.HandThrough(binary, call.Args)
}
