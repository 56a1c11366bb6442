package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/charmbracelet/x/vt"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// play runs the wrapper in an emulated terminal, and prints its row at each new state.
func play(ctx context.Context, command *exec.Cmd, picture string) error {
	command.Env = append(command.Env, "COLORTERM=truecolor")
	terminal, err := opencodetest.StartTUI(command, 3*time.Minute)
	if err != nil {
		return err
	}
	defer terminal.HangUp()

	state := regexp.MustCompile(`^\s*\S+ +(Connecting|Ready|Waiting|Thinking|Working|write|Auto-recovering · \d+|Done|Failed|Unfinished)`)
	var last, svg string
	err = terminal.Await(ctx, "the end of the story", func() bool {
		row := terminal.Row()
		if match := state.FindStringSubmatch(row); match != nil && match[1] != last {
			last = match[1]
			fmt.Println(strings.Join(strings.Fields(row), " "))
		}
		if strings.Contains(row, "in 3s") && strings.Contains(row, "F5") {
			terminal.Inspect(func(screen *vt.Emulator) { svg = drawSVG(screen, screen.Height()) })
		}
		return last == "Done" || last == "Failed" || last == "Unfinished"
	})
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted")
	case last != "Done":
		return errors.Join(err, fmt.Errorf("the story did not finish; the screen shows:\n%s", terminal.Screen()))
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
