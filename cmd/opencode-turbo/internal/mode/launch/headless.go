package launch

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
	At Address
}

// StartHeadless starts one in folder and waits until it listens. What its
// plugins print after that goes to stdout.
func StartHeadless(ctx context.Context, env Env, binary, folder string, flags []string, stdout, stderr io.Writer) (*Headless, error) {
	for try := 1; ; try++ {
		at, err := FreeAddress(env, Loopback)
		if err != nil {
			return nil, err
		}
		// The host is named because `serve` would take one from OpenCode's config.
		command := exec.Command(binary, append([]string{"serve", "--hostname", at.Host, "--port", at.Port}, flags...)...)
		listening := make(chan Address, 1)
		command.Dir, command.Env = folder, at.Environ(env).With("PWD", folder)
		command.Stdout, command.Stderr = &AddressReader{Out: stdout, Found: listening, hide: true}, stderr
		child.Isolate(command)
		server, err := child.Start(command)
		if err != nil {
			return nil, err
		}
		select {
		case <-listening:
			return &Headless{Child: server, Server: at.Server(env), At: at}, nil
		case <-ctx.Done():
			server.Stop()
			return nil, errors.New("`opencode serve` did not start in time")
		case <-server.Ended():
			if !at.Taken() || try == PortTries {
				return nil, fmt.Errorf("`opencode serve` ended with code %d", server.Code())
			}
		}
	}
}
