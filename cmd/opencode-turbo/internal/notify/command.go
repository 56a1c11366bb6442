package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"os/exec"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/child"
)

const commandTimeout = 10 * time.Second

// RunCommand gives the notice to the user's command, as one line of JSON on its
// standard input. No shell is involved, and its output is dropped.
func (n Notice) RunCommand(argv []string) error {
	line, err := json.Marshal(n)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Stdin = bytes.NewReader(append(line, '\n'))
	command.Cancel = func() error { return child.KillGroup(command.Process) }
	command.WaitDelay = time.Second
	child.Isolate(command)
	return command.Run()
}
