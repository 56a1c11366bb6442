// Package shell writes the scripts of `turbo init`. Each makes opencode an alias
// of opencode-turbo, completes the words after "turbo" itself, and leaves every
// other word to OpenCode's own completion.
//
// A script loads OpenCode's completion at the first Tab. Loading it starts
// OpenCode, which would otherwise slow down every new shell.
package shell

import (
	"embed"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/locate"
)

// Names are the shells that have a script.
var Names = []string{"bash", "zsh", "fish", "powershell"}

//go:embed scripts
var scripts embed.FS

// tableLine is the line of each script that the table of subcommands replaces.
const tableLine = "#SUBCOMMANDS\n"

// Command is a subcommand of "turbo", as a shell completes it.
type Command struct {
	Name, Summary string
	// Words are the flags and the fixed values that may follow the name.
	Words []string
}

// Describe makes a Command of a subcommand's entry in the help. In arguments,
// such as "[--json] on|off FILE", words in capitals and numbers stand for values.
func Describe(name, arguments, summary string) Command {
	summary, _, _ = strings.Cut(summary, "\n")
	return Command{
		Name:    name,
		Summary: strings.TrimRight(summary, ";:,"),
		Words:   regexp.MustCompile(`-*\b[a-z][a-z-]*`).FindAllString(arguments, -1),
	}
}

// WriteInit writes the script for one of Names.
func WriteInit(w io.Writer, shell string, commands []Command) error {
	script, err := scripts.ReadFile("scripts/init." + shell)
	if err != nil {
		return err
	}
	// Every script holds the table as a list of strings, each "name:words:summary".
	var table strings.Builder
	for _, command := range commands {
		row := command.Name + ":" + strings.Join(command.Words, " ") + ":" + command.Summary
		table.WriteString("  " + quote(shell, row))
		if shell == "fish" {
			table.WriteString(` \`)
		}
		table.WriteString("\n")
	}
	_, err = io.WriteString(w, strings.Replace(string(script), tableLine, table.String(), 1))
	return err
}

// quote returns text as one literal word of the shell.
func quote(shell, text string) string {
	escape := strings.NewReplacer(`'`, `'\''`)
	switch shell {
	case "fish":
		escape = strings.NewReplacer(`'`, `\'`, `\`, `\\`)
	case "powershell":
		escape = strings.NewReplacer(`'`, `''`)
	}
	return "'" + escape.Replace(text) + "'"
}

// WriteOpenCodeCompletion writes the completion script of the installed
// OpenCode. OpenCode 1 has none for fish or PowerShell, so then nothing is written.
func WriteOpenCodeCompletion(w io.Writer, shell string) error {
	program, err := locate.Find()
	if err != nil {
		return err
	}
	version, err := program.Version()
	if err != nil {
		return err
	}
	command := exec.Command(program.Path, "--completions", shell)
	if version.Generation == cmdline.V1 {
		if shell != "bash" && shell != "zsh" {
			return nil
		}
		// OpenCode 1 takes the shell from the environment.
		command = exec.Command(program.Path, "completion")
		command.Env = append(os.Environ(), "SHELL="+shell, "ZSH_NAME=")
	}
	command.Stdout = w
	return command.Run()
}
