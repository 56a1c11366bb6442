package mode

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/locate"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/pkg/pane"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
	"github.com/opencode-turbo/opencode-turbo/ui"
)

// tui is OpenCode's TUI with a server of its own, over as many launches as it takes.
type tui struct {
	*wrapper
	binary string
	call   cmdline.Call
	// resume is the session to start on, after a crash.
	resume string
}

func runTUI(binary string, call cmdline.Call) int {
	folder, _ := resolve(strings.Join(call.Operands[:min(1, len(call.Operands))], ""))
	t := tui{wrapper: newWrapper("tui", folder), binary: binary, call: call}
	defer t.close()
	var crashes crashCount
	for {
		result, err := t.launch()
		if err != nil {
			return t.withoutPane(binary, call, err)
		}
		if t.resume = t.afterCrash(result, &crashes); t.resume == "" {
			return result.Code
		}
	}
}

// launch runs OpenCode once, or again if it did not get as far as serving.
func (t *tui) launch() (ui.Result, error) {
	host := cmp.Or(t.call.Value("hostname"), loopback)
	if t.call.On("mdns") && !t.call.On("hostname") {
		host = "0.0.0.0"
	}
	if t.call.On("port") {
		given := address{host: host, port: t.call.Value("port")}
		if given.port == "0" || given.port == "" {
			given.port = "4096"
		}
		if given.taken() {
			// Whatever answers there is not this OpenCode, and must not be supervised in its place.
			return t.unsupervised(status.Offline, "port "+given.port+" is in use by another program")
		}
		return t.serving(given, recovery.Hosted)
	}
	for try := 1; ; try++ {
		free, err := freeAddress(host)
		if err != nil {
			return t.unsupervised(status.Offline, "no port could be opened: "+err.Error())
		}
		sharing := recovery.Hosted
		if free.ownPassword != "" {
			sharing = recovery.Private
		}
		result, err := t.serving(free, sharing, "--port", free.port)
		if err != nil || result.Code != exitFailed || t.Snapshot().Connected {
			return result, err
		}
		if free.taken() && try < portTries {
			t.log.Warn("the port was taken; trying another")
			continue
		}
		// A later OpenCode may have refused --port.
		if version, err := locate.Version(t.binary); err == nil && !api.Understood(version) {
			return t.unsupervised(status.Unsupported, "OpenCode "+version+" is newer than this wrapper knows")
		}
		return result, nil
	}
}

func (t *tui) serving(at address, sharing recovery.Sharing, more ...string) (ui.Result, error) {
	client, err := opencode.NewClient(at.server(), t.log)
	if err != nil {
		return t.unsupervised(status.Offline, err.Error())
	}
	defer t.supervise(client, sharing)()
	options := t.uiOptions(t.binary, t.args(more...))
	options.Pane.Env, options.EndToolsOnCrash = at.environ(), t.Settings.Recover.RestartOnCrash
	if !t.call.On("port") {
		options.Pane.Filter = newExitDump().filter
	}
	return ui.Run(options)
}

func (t *tui) unsupervised(link status.Link, problem string) (ui.Result, error) {
	t.log.Warn("recovery is off", "reason", problem)
	options := t.uiOptions(t.binary, t.args())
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

func runAttach(binary string, call cmdline.Call) int {
	w := newWrapper("attach", remoteFolder(call.Value("dir")))
	defer w.close()
	client, err := opencode.NewClient(runningServer(call.Operands[0], call), w.log)
	if err != nil {
		w.close()
		return handThrough(binary, call.Args) // which reports the address in its own words
	}
	stop := w.supervise(client, recovery.Joined)
	result, err := ui.Run(w.uiOptions(binary, call.Args))
	stop()
	if err != nil {
		return w.withoutPane(binary, call, err)
	}
	return result.Code
}

func (w *wrapper) uiOptions(binary string, args []string) ui.Options {
	var warnings []string
	for _, problem := range w.Problems {
		problem.File = filepath.Base(problem.File)
		warnings = append(warnings, problem.String())
	}
	return ui.Options{
		Pane:       pane.Options{Path: binary, Args: args, Env: os.Environ(), In: os.Stdin, Out: os.Stdout, NoRow: !w.Settings.Status.Enabled},
		Supervisor: w.Supervisor, ASCII: w.Settings.Status.ASCII, Warnings: warnings, Alerts: w.alerts,
		Fault: func(err error) { w.log.Error("internal error", "reason", err) },
	}
}

// withoutPane leaves the user with plain OpenCode when no pane could be opened.
func (w *wrapper) withoutPane(binary string, call cmdline.Call, cause error) int {
	w.log.Error("no pane", "reason", cause)
	w.close()
	Say("running plain OpenCode, with no status row or recovery: %v", cause)
	return handThrough(binary, call.Args)
}
