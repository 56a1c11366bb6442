package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"

	"github.com/charmbracelet/x/vt"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// play runs the wrapper in an emulated terminal, and prints its row at each new state.
func play(command *exec.Cmd, picture string) error {
	command.Env = append(command.Env, "COLORTERM=truecolor")
	terminal, err := opencodetest.StartTerminal(command, 110, 30)
	if err != nil {
		return err
	}
	defer terminal.Close()

	state := regexp.MustCompile(`^\S+ +(Connecting|Ready|Waiting|Thinking|Working|bash|Auto-recovering · \d+|Done|Failed)`)
	var last, svg string
	opencodetest.Poll(func() bool {
		row := strings.TrimSpace(terminal.Row())
		if match := state.FindStringSubmatch(row); match != nil && match[1] != last {
			last = match[1]
			fmt.Println(strings.Join(strings.Fields(row), " "))
		}
		if strings.Contains(row, "F5 now") && strings.Contains(terminal.Screen(), "Auto-recovering · 1/10 ·") {
			terminal.Inspect(func(screen *vt.Emulator) { svg = drawSVG(screen) })
		}
		return last == "Done" || last == "Failed" || terminal.Exit() != nil
	})
	if last != "Done" {
		return fmt.Errorf("the story did not finish; the screen shows:\n%s", terminal.Screen())
	}
	switch {
	case picture == "":
		return nil
	case svg == "":
		return fmt.Errorf("the countdown was never on the screen")
	}
	return os.WriteFile(picture, []byte(svg), 0o644)
}
