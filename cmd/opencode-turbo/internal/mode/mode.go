// Package mode runs a call of OpenCode in the way that suits it. One supervisor
// serves every mode; a mode only wires it to a server, a program and a display.
package mode

import (
	"fmt"
	"os"

	"github.com/charmbracelet/x/term"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/child"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/locate"
	"github.com/opencode-turbo/opencode-turbo/ui"
)

// Exit codes of our own, as shells and timeout(1) use them.
const (
	exitFailed     = 1
	exitUsage      = 2
	exitDeadline   = 124
	exitCannotRun  = 126
	exitNoOpenCode = 127
	exitSignalBase = 128
)

// Main runs OpenCode with args and returns the exit code.
func Main(args []string) int {
	binary, err := locate.OpenCode()
	if err != nil {
		Say("%v", err)
		return exitNoOpenCode
	}
	switch call := cmdline.Parse(args, isTerminal(os.Stdin) && isTerminal(os.Stdout)); call.Mode {
	case cmdline.TUI:
		return runTUI(binary, call)
	case cmdline.Attach:
		return runAttach(binary, call)
	case cmdline.Run:
		code := runOnce(binary, call)
		if isTerminal(os.Stdin) || isTerminal(os.Stderr) {
			child.MimicCtrlC(code)
		}
		return code
	case cmdline.Serve, cmdline.Web:
		code := runServer(binary, call)
		child.Mimic(code)
		return code
	}
	return handThrough(binary, args)
}

func handThrough(binary string, args []string) int {
	code, err := child.Replace(binary, args)
	if err != nil {
		Say("cannot run %s: %v", binary, err)
	}
	return code
}

// Say writes one line of the wrapper's own to standard error.
func Say(format string, values ...any) {
	fmt.Fprintln(os.Stderr, "opencode-turbo:", ui.Clean(fmt.Sprintf(format, values...)))
}

func isTerminal(file *os.File) bool { return term.IsTerminal(file.Fd()) }
