// Package turbo holds the wrapper's own subcommands, all under the first word "turbo".
package turbo

import (
	"cmp"
	"fmt"
	"runtime/debug"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/mode"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/mode/launch"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/mode/serve"
)

const exitUsage = 2

// version is stamped into a release by the linker.
var version string

const usage = `opencode-turbo runs OpenCode with a live status row, and resumes failed turns.

  opencode-turbo [ARGS]            as opencode: the TUI, run, serve, web and attach
                                   are supervised, and the rest is handed through
  opencode-turbo turbo doctor      check the set-up
  opencode-turbo turbo explain [--json] [--status N] [MESSAGE]
                                   say whether an error would be retried, and why;
                                   with no MESSAGE, read one OpenCode error a line
  opencode-turbo turbo watch URL [--dir FOLDER] [--username NAME] [--password PASSWORD]
                                   supervise a running server, and print each change
  opencode-turbo turbo version
  opencode-turbo turbo help

Keys: F5 retries now, in a countdown or on a Failed row. Esc Esc cancels a countdown.

Environment:
  OPENCODE_TURBO_BIN               the real OpenCode, if not the one on PATH
  OPENCODE_TURBO_CONFIG            a settings file, in place of turbo.jsonc
  OPENCODE_TURBO_DEADLINE          a limit for a whole run, such as 45m
`

// Main runs the subcommand that args name and returns the exit code.
func Main(args []string) int {
	if len(args) == 0 {
		args = []string{"help"}
	}
	switch args[0] {
	case "help", "--help", "-h":
		fmt.Print(usage)
	case "version", "--version":
		fmt.Println("opencode-turbo", ownVersion())
	case "explain":
		return explain(args[1:])
	case "watch":
		return serve.Watch(launch.OS(), args[1:])
	case "doctor":
		if len(args) > 1 {
			mode.Say("doctor takes no arguments")
			return exitUsage
		}
		return doctor()
	default:
		mode.Say("unknown command %q; see `opencode-turbo turbo help`", args[0])
		return exitUsage
	}
	return 0
}

func ownVersion() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(version, build.Main.Version)
	}
	return version
}
