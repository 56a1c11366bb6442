// Package tui runs OpenCode's terminal interface in a pane, above the status row.
package tui

import (
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/wiring"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/workdir"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2/tuiplugin"
	"github.com/opencode-turbo/opencode-turbo/pkg/pane"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
	"github.com/opencode-turbo/opencode-turbo/ui"
)

// gcPercent halves the 4 MB of heap that Go fills before it collects. The wrapper stays for hours, and allocates little.
const gcPercent = 50

// tui is OpenCode's TUI, over as many launches as it takes.
type tui struct {
	*wiring.Wrapper
	binary string
	call   cmdline.Call
	// session is that of the first launch.
	session *pane.Session
	// screen says which session OpenCode shows.
	screen ui.Screen
	// plugin is the one in OpenCode 2's TUI, or nil.
	plugin *tuiplugin.Plugin
	// resume is the session to start on, in place of the user's arguments.
	resume string
	// signals has the first signal that told the wrapper to end.
	signals chan os.Signal
}

// Main runs the TUI, `attach` or `mini`, and returns its exit code. version is that of the binary.
func Main(inputs wiring.Inputs, binary, version string, call cmdline.Call) int {
	run := (*tui).withOwnPort
	if call.Generation == cmdline.V2 {
		run = func(t *tui) (ui.Result, error) { return t.asClient(version) }
	} else if call.Mode == cmdline.Attach {
		run = (*tui).attach
	}
	return start(inputs, binary, call, run)
}

// Unsupported runs the TUI with the user's arguments, and the reason why recovery is off on its row.
func Unsupported(inputs wiring.Inputs, binary string, call cmdline.Call, reason string) int {
	return start(inputs, binary, call, func(t *tui) (ui.Result, error) { return t.unsupervised(status.Unsupported, reason) })
}

func start(inputs wiring.Inputs, binary string, call cmdline.Call, run func(*tui) (ui.Result, error)) int {
	t := &tui{binary: binary, call: call, session: pane.NewSession(inputs.Stdout), signals: make(chan os.Signal, 1)}
	debug.SetGCPercent(gcPercent)
	if call.Generation == cmdline.V2 {
		inputs.Toast = t.toast
	}
	t.Wrapper = wiring.NewWrapper(inputs, string(call.Mode), folderOf(call))
	defer t.Close()
	// The pane passes these on to OpenCode. They are caught here too, because a closed
	// terminal sends SIGHUP more than once, and there is work to do after the pane.
	signal.Notify(t.signals, syscall.SIGHUP, syscall.SIGTERM)
	if session := call.Value("session"); session != "" && !call.On("fork") {
		t.suggest(session) // until a plugin says what is on screen
	}
	result, err := run(t)
	if err == nil {
		return result.Code
	}
	t.Log.Error("no pane", "reason", err)
	t.Close()
	t.Say("running plain OpenCode, with no status row or recovery: %v", err)
	return t.HandThrough(binary, call.Args)
}

// folderOf returns the folder that the TUI will work in.
func folderOf(call cmdline.Call) (folder string) {
	if call.Mode == cmdline.Attach {
		return workdir.Remote(call.Value("dir"))
	}
	if len(call.Operands) > 0 {
		folder = call.Operands[0]
	}
	folder, _ = workdir.Resolve(folder)
	return folder
}

// unsupervised runs the TUI as the user asked for it, with the problem on the row.
func (t *tui) unsupervised(link status.Link, problem string) (ui.Result, error) {
	t.Log.Warn("recovery is off", "reason", problem)
	options := t.uiOptions(t.args())
	options.Supervisor = unreachable{t.Supervisor, link, problem}
	options.Pane.KeepDescendants = t.call.Generation != cmdline.V1
	return ui.Run(options)
}

// unreachable is a supervisor that has no server.
type unreachable struct {
	ui.Supervisor
	link    status.Link
	problem string
}

func (u unreachable) Snapshot() status.Snapshot {
	return status.Snapshot{Link: u.link, LinkProblem: u.problem}
}
