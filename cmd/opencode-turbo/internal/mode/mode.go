// Package mode runs a call of OpenCode in the way that suits it. One supervisor
// serves every mode; a mode only wires it to a server, a program and a display.
package mode

import (
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/child"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/locate"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/mode/launch"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/mode/run"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/mode/serve"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/mode/tui"
)

// Main runs OpenCode with args and returns the exit code.
func Main(system launch.System, args []string) int {
	binary, err := locate.OpenCode()
	if err != nil {
		system.Say("%v", err)
		return launch.ExitNoOpenCode
	}
	switch call := cmdline.Parse(args, launch.IsTerminal(system.Stdin) && launch.IsTerminal(system.Stdout)); call.Mode {
	case cmdline.TUI:
		return tui.Main(system, binary, call)
	case cmdline.Attach:
		return tui.Attach(system, binary, call)
	case cmdline.Run:
		code := run.Main(system, binary, call)
		if launch.IsTerminal(system.Stdin) || launch.IsTerminal(system.Stderr) {
			child.MimicCtrlC(code)
		}
		return code
	case cmdline.Serve, cmdline.Web:
		code := serve.Main(system, binary, call)
		child.Mimic(code)
		return code
	}
	return system.HandThrough(binary, args)
}

// Say writes one line of the wrapper's own to the process's standard error.
func Say(format string, values ...any) { launch.OS().Say(format, values...) }
