// Package mode runs a call of OpenCode in the way that suits it. One supervisor
// serves every mode; a mode only wires it to a server, a program and a display.
package mode

import (
	"os"
	"slices"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/child"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/locate"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/mode/run"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/mode/serve"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/mode/tui"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/wiring"
)

// mistakenCommands are those of `turbo` that people type without that word.
// Others, such as "resume", are left out since OpenCode may well come to use them.
var mistakenCommands = []string{"doctor", "selftest", "status"}

// Main runs OpenCode with args and returns the exit code.
func Main(system process.System, args []string) int {
	if locate.AnswerOwnQuestion(args, system.Stdin, system.Stdout) {
		return 0
	}
	if len(args) > 0 && slices.Contains(mistakenCommands, args[0]) {
		// OpenCode would take the word for a folder, and fail to enter it.
		if info, err := os.Stat(args[0]); err != nil || !info.IsDir() {
			system.Say("there is no folder %q here. Did you mean `opencode-turbo turbo %[1]s`?", args[0])
			return process.ExitUsage
		}
	}
	program, err := locate.Find()
	if err != nil {
		system.Say("%v", err)
		return process.ExitNoOpenCode
	}
	binary := program.Path
	if HandsThrough(system, args) {
		return system.HandThrough(binary, args)
	}
	showHerdrTheAgent(system, args)
	version, _ := program.Version() // if it cannot run, the launch says so in its own words
	call := version.Generation.Parse(args, onTerminal(system))
	system.Generation = version.Generation

	if call.Generation == cmdline.Later && call.Mode != cmdline.HandThrough {
		reason := "OpenCode " + version.Number + " is newer than this wrapper knows"
		if call.Mode == cmdline.TUI {
			return tui.Unsupported(wiring.UserInputs(system), binary, call, reason)
		}
		// Only `run` can keep a deadline over plain OpenCode.
		if call.Mode != cmdline.Run || system.Env.Get("OPENCODE_TURBO_DEADLINE") == "" {
			system.Say("recovery is off: %s", reason)
			return system.HandThrough(binary, args)
		}
	}
	switch call.Mode {
	case cmdline.TUI, cmdline.Mini, cmdline.Attach:
		return tui.Main(wiring.UserInputs(system), binary, version.Number, call)
	case cmdline.Run:
		code := run.Main(wiring.UserInputs(system), binary, call)
		if process.IsTerminal(system.Stdin) || process.IsTerminal(system.Stderr) {
			child.MimicCtrlC(code)
		}
		return code
	case cmdline.Serve, cmdline.Web:
		code := serve.Main(wiring.UserInputs(system), binary, call)
		child.Mimic(code)
		return code
	}
	return system.HandThrough(binary, args)
}

// HandsThrough reports whether the call is left to OpenCode on every generation, so that its version need not be asked for.
func HandsThrough(system process.System, args []string) bool {
	terminal := onTerminal(system)
	return cmdline.V1.Parse(args, terminal).Mode == cmdline.HandThrough && cmdline.V2.Parse(args, terminal).Mode == cmdline.HandThrough
}

func onTerminal(system process.System) bool {
	return process.IsTerminal(system.Stdin) && process.IsTerminal(system.Stdout)
}

// Say writes one line of the wrapper's own to the process's standard error.
func Say(format string, values ...any) { process.OS().Say(format, values...) }
