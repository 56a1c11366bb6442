// Package turbo holds the wrapper's own subcommands, all under the first word "turbo".
package turbo

import (
	"fmt"
	"strings"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/doctor"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/mode"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/mode/serve"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/selftest"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/setup"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/wiring"
	"github.com/opencode-turbo/opencode-turbo/pkg/config"
)

const exitUsage = 2

// subcommand is one row of the table that Main, the help and shell completion all read.
type subcommand struct {
	name string
	// arguments are shown in the help. Their flags and lower-case words are what a shell completes.
	arguments string
	// summary may have several lines. Shells show the first.
	summary string
	// run gets the words after the name, and returns the exit code.
	run func(args []string) int
}

func subcommands() []subcommand {
	return []subcommand{
		{"status", statusArguments, "list sessions, with what needs you first", withJournal("status "+statusArguments, journalCommand.status)},
		{"report", reportArguments, "tell what happened in a job, or with --since in all;\nwith no arguments, the last in this folder", withJournal("report "+reportArguments, journalCommand.report)},
		{"resume", resumeArguments, "go on with a job that did not finish, as F5 does;\nwith --all, those of the last day", withJournal("resume "+resumeArguments, journalCommand.resume)},
		{"stop", stopArguments, "cancel a session's pending recovery", withJournal("stop "+stopArguments, journalCommand.stop)},

		{"doctor", "", "check the set-up", func(args []string) int { return doctor.Main(process.OS(), args) }},

		{"selftest", "", "play the main jobs in your OpenCode, with no API key", func(args []string) int {
			return selftest.Main(process.OS(), ownVersion(), args)
		}},

		{"setup", "[--fallback MODEL,MODEL]", "choose fallback models, overnight options and notices", func(args []string) int {
			return setup.Main(process.OS(), args)
		}},

		{"explain", "[--json] [--status N] [MESSAGE]", "say whether an error would be retried, and why;\nwith no MESSAGE, read one OpenCode error a line", explain},

		{"watch", "URL [--dir FOLDER] [--username NAME] [--password PASSWORD] [--verbose]", "supervise a running server, and print outcomes and\ndecisions; with --verbose, every phase", func(args []string) int {
			return serve.Watch(wiring.UserInputs(process.OS()), args)
		}},

		{"init", "bash|zsh|fish|powershell", "print the alias and completion for a shell", initShell},
		{"version", "", "print the wrapper's version", printVersion},
		{"help", "", "print this help", printHelp},
	}
}

const helpHead = `opencode-turbo runs OpenCode with a live status row, and resumes failed turns.

  opencode-turbo [ARGS]            as opencode: the TUI, run, serve, web, attach and
                                   mini are supervised, and the rest is handed through
`

const helpFoot = `
Keys: F5 ends a wait, or continues a turn that did not finish. Esc Esc cancels a countdown.

Environment:
  OPENCODE_TURBO_BIN               the real OpenCode, if not the one on PATH
  OPENCODE_TURBO_CONFIG            a settings file, in place of turbo.jsonc
  OPENCODE_TURBO_DEADLINE          a limit for a whole run, such as 45m
`

// Main runs the subcommand that args name and returns the exit code.
func Main(args []string) int {
	if len(args) == 0 || asksForHelp(args[0]) {
		return printHelp(nil)
	}
	if args[0] == "--version" {
		return printVersion(nil)
	}
	for _, command := range subcommands() {
		switch {
		case command.name != args[0]:
		case command.arguments == "" && len(args) > 1 && asksForHelp(args[1]):
			return printHelp(nil)
		default:
			return command.run(args[1:])
		}
	}
	mode.Say("unknown command %q; see `opencode-turbo turbo help`", args[0])
	return exitUsage
}

func asksForHelp(word string) bool { return word == "--help" || word == "-h" }

func printHelp([]string) int {
	const summaryColumn = 35
	newLine := "\n" + strings.Repeat(" ", summaryColumn)
	fmt.Print(helpHead)
	for _, command := range subcommands() {
		call := strings.TrimSuffix("  opencode-turbo turbo "+command.name+" "+command.arguments, " ")
		if len(call) >= summaryColumn {
			call += newLine
		}
		fmt.Printf("%-*s%s\n", summaryColumn, call, strings.ReplaceAll(command.summary, "\n", newLine))
	}
	fmt.Print(helpFoot)
	fmt.Printf("\nSettings: %s\n", config.File())
	return 0
}
