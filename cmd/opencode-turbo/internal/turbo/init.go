package turbo

import (
	"io"
	"os"
	"slices"
	"strings"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/mode"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/shell"
)

// initShell is `turbo init SHELL`. The script that it prints calls it again
// with --opencode at the first Tab, to get OpenCode's own completion.
func initShell(args []string) int {
	forOpenCode := len(args) == 2 && args[1] == "--opencode"
	if len(args) != 1 && !forOpenCode {
		mode.Say("init takes the name of a shell: %s", strings.Join(shell.Names, ", "))
		return exitUsage
	}
	name := args[0]
	if name == "pwsh" {
		name = "powershell"
	}
	if !slices.Contains(shell.Names, name) {
		mode.Say("init does not know the shell %q; it knows %s", name, strings.Join(shell.Names, ", "))
		return exitUsage
	}
	write := writeOwnScript
	if forOpenCode {
		write = shell.WriteOpenCodeCompletion
	}
	if err := write(os.Stdout, name); err != nil {
		mode.Say("init: %v", err)
		return 1
	}
	return 0
}

func writeOwnScript(w io.Writer, name string) error {
	var commands []shell.Command
	for _, command := range subcommands() {
		commands = append(commands, shell.Describe(command.name, command.arguments, command.summary))
	}
	return shell.WriteInit(w, name, commands)
}
