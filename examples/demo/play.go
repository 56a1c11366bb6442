package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"

	"github.com/charmbracelet/x/vt"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// play runs the wrapper in an emulated terminal, and prints its row at each new state.
func play(command *exec.Cmd, picture string, signals <-chan os.Signal) error {
	command.Env = append(command.Env, "COLORTERM=truecolor")
	terminal, err := opencodetest.StartTerminal(command, 110, 30)
	if err != nil {
		return err
	}
	defer terminal.Close()

	state := regexp.MustCompile(`^\s*\S+ +(Connecting|Ready|Waiting|Thinking|Working|write|Auto-recovering · \d+|Done|Failed)`)
	var last, svg string
	opencodetest.Poll(func() bool {
		row := terminal.Row()
		if match := state.FindStringSubmatch(row); match != nil && match[1] != last {
			last = match[1]
			fmt.Println(strings.Join(strings.Fields(row), " "))
		}
		if strings.Contains(row, "in 3s") && strings.Contains(row, "F5") {
			terminal.Inspect(func(screen *vt.Emulator) { svg = drawSVG(screen, screen.Height()) })
		}
		return last == "Done" || last == "Failed" || terminal.Exit() != nil || len(signals) > 0
	})
	switch {
	case len(signals) > 0:
		return errors.New("interrupted")
	case last != "Done":
		return fmt.Errorf("the story did not finish; the screen shows:\n%s", terminal.Screen())
	case picture == "":
		return nil
	case svg == "":
		return errors.New("the countdown was never on the screen")
	}
	return os.WriteFile(picture, []byte(svg), 0o644)
}

// drawReport saves what `turbo report` prints on a terminal.
func drawReport(command *exec.Cmd, picture string) error {
	terminal, err := opencodetest.StartTerminal(command, 80, 40)
	if err != nil {
		return err
	}
	defer terminal.Close()
	if !terminal.Shows(`-s ses_\w+`) {
		return fmt.Errorf("there is no report; the screen shows:\n%s", terminal.Screen())
	}
	rows := strings.Count(strings.TrimSpace(terminal.Screen()), "\n") + 1
	var svg string
	terminal.Inspect(func(screen *vt.Emulator) { svg = drawSVG(screen, rows) })
	return os.WriteFile(picture, []byte(svg), 0o644)
}
