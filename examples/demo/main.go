// Command demo opens the real wrapper around the real OpenCode, in a throwaway
// home and with a scripted model that fails in mid-sentence. It needs Go, npm
// and git, and no API key. Without a terminal it prints the rows as they change.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"

	"github.com/charmbracelet/x/term"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

func main() {
	wrapper := flag.String("wrapper", "", "use this opencode-turbo `binary`, and build none")
	picture := flag.String("picture", "", "save the screen during the recovery as an SVG `file`")
	flag.Parse()
	if err := run(*wrapper, *picture); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(wrapper, picture string) error {
	bed, err := opencodetest.NewBed(wrapper, os.Stderr)
	if err != nil {
		return err
	}
	defer bed.Close()
	bed.Model.Script(storyName, story)
	command := bed.Command(bed.Wrapper, "--prompt", storyPrompt)
	if picture != "" || !term.IsTerminal(os.Stdin.Fd()) || !term.IsTerminal(os.Stdout.Fd()) {
		return play(command, picture)
	}
	return open(command)
}

// open hands the user's terminal to the wrapper.
func open(command *exec.Cmd) error {
	for _, name := range []string{"TERM", "COLORTERM", "TERM_PROGRAM", "TMUX", "NO_COLOR", "TZ"} {
		if value, ok := os.LookupEnv(name); ok {
			command.Env = append(command.Env, name+"="+value)
		}
	}
	signal.Notify(make(chan os.Signal, 1), os.Interrupt) // so that the home is removed
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := command.Run(); err != nil {
		return errors.Join(errors.New("the wrapper ended badly"), err)
	}
	return nil
}
