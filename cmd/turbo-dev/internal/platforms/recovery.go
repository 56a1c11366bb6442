//go:build linux

package platforms

import (
	"fmt"
	"os/exec"
	"strings"
	"time"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// runTimeout is generous, because an emulator is slow.
const runTimeout = 5 * time.Minute

// trickyText is what cmd.exe would cut, split and fill in if a prompt went through a batch file.
const trickyText = "first line\nsecond line & echo %PATH%"

const answer = "Finished after all."

// scriptRecovery has the model fail once, in a way that OpenCode does not retry, and then answer.
func scriptRecovery(model *oc.Model, name string) {
	model.Play(name, oc.GatewayFailure(), oc.Reply{Text: answer})
}

// checkRun plays a recovery in `run`. wrapper returns the command that starts the wrapper with args.
func checkRun(model *oc.Model, wrapper func(args ...string) *exec.Cmd) error {
	scriptRecovery(model, "headless")
	var output strings.Builder
	command := wrapper("run", "headless "+trickyText)
	command.Stdout, command.Stderr = &output, &output
	command.WaitDelay = time.Second
	if err := command.Start(); err != nil {
		return err
	}
	defer time.AfterFunc(runTimeout, func() { command.Process.Kill() }).Stop()
	command.Wait() // OpenCode 2's service may hold the output open, so only the exit code counts

	requests := model.Requests("headless")
	switch {
	case !command.ProcessState.Success() || !strings.Contains(output.String(), answer) || len(requests) != 2:
		return fmt.Errorf("want the answer after 2 requests, got %d and %s:\n%s", len(requests), command.ProcessState, &output)
	case !strings.Contains(requests[0].LastUser(), trickyText):
		return fmt.Errorf("the prompt reached the model as %q", requests[0].LastUser())
	}
	return nil
}

// checkTUI plays a recovery in the TUI, and reads it from the status row.
func checkTUI(model *oc.Model, wrapper *exec.Cmd) error {
	scriptRecovery(model, "typed")
	terminal, err := oc.StartTerminal(wrapper, 120, 30)
	if err != nil {
		return err
	}
	defer terminal.Close()
	for _, step := range []struct{ keys, shows string }{
		{"", `(?s)main test.*Ready`},
		{"typed", "typed"},
		{"\r", `(?s)` + answer + `.*Done.*1 recovery`},
		{"/exit", "/exit"},
	} {
		terminal.Type(step.keys)
		if !terminal.Shows(step.shows) {
			return fmt.Errorf("after %q, %q never matched the screen:\n%s", step.keys, step.shows, terminal.Screen())
		}
	}
	terminal.Type("\r")
	if !oc.Poll(func() bool { return terminal.Exit() != nil }) || !terminal.Exit().Success() {
		return fmt.Errorf("after /exit, the exit is %v:\n%s", terminal.Exit(), terminal.Screen())
	}
	return nil
}

// checkTUIWithNoRow plays a recovery in the TUI, and reads it from the model's requests.
func checkTUIWithNoRow(model *oc.Model, wrapper *exec.Cmd) error {
	scriptRecovery(model, "typed")
	terminal, err := oc.StartTerminal(wrapper, 120, 30)
	if err != nil {
		return err
	}
	defer terminal.Close()
	// Wine's console garbles the screen, so there is no telling from it when the prompt can be sent.
	terminal.Shows("anything|Build")
	terminal.Type("typed")
	oc.Poll(func() bool {
		time.Sleep(time.Second)
		terminal.Type("\r")
		return len(model.Requests("typed")) > 0
	})
	if !oc.Poll(func() bool { return len(model.Requests("typed")) == 2 }) {
		return fmt.Errorf("want 2 requests, got %d:\n%s", len(model.Requests("typed")), terminal.Screen())
	}
	return nil
}
