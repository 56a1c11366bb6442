package mode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/child"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
)

// Headless is an `opencode serve` of our own, which ends when we do.
type Headless struct {
	*child.Child
	opencode.Server
	at address
}

// StartHeadless starts one in folder and waits until it listens. What its
// plugins print after that goes to stdout.
func StartHeadless(ctx context.Context, binary, folder string, flags []string, stdout, stderr io.Writer) (*Headless, error) {
	for try := 1; ; try++ {
		at, err := freeAddress(loopback)
		if err != nil {
			return nil, err
		}
		// The host is named because `serve` would take one from OpenCode's config.
		command := exec.Command(binary, append([]string{"serve", "--hostname", at.host, "--port", at.port}, flags...)...)
		listening := make(chan address, 1)
		command.Dir, command.Env = folder, setenv(at.environ(), "PWD", folder)
		command.Stdout, command.Stderr = &addressReader{out: stdout, found: listening, hide: true}, stderr
		child.Isolate(command)
		server, err := child.Start(command)
		if err != nil {
			return nil, err
		}
		select {
		case <-listening:
			return &Headless{Child: server, Server: at.server(), at: at}, nil
		case <-ctx.Done():
			server.Stop()
			return nil, errors.New("`opencode serve` did not start in time")
		case <-server.Ended():
			if !at.taken() || try == portTries {
				return nil, fmt.Errorf("`opencode serve` ended with code %d", server.Code())
			}
		}
	}
}
