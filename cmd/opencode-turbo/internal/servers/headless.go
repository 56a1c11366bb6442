package servers

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os/exec"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/child"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
)

// ErrOpenServer is about a server of ours that anyone could use. It runs shell
// commands and gives out API keys, so it must be ended at once.
var ErrOpenServer = errors.New("OpenCode's launcher drops the password, so its server would be open to other users")

// ErrOtherPassword is about a server of ours that does not let us in.
var ErrOtherPassword = errors.New("OpenCode's launcher drops or changes the password of its server")

// Headless is an OpenCode 2 `serve` of our own, which ends when we do.
type Headless struct {
	*child.Child
	opencode.Server
	At Address
}

// StartPrivate starts the server that OpenCode 2 starts for --standalone, in the
// same way, and waits until it answers. It leaves the shared service alone.
func StartPrivate(ctx context.Context, env process.Env, binary, folder string, flags []string, stderr io.Writer) (*Headless, error) {
	password := rand.Text()
	command := exec.Command(binary, append([]string{"serve", "--stdio", "--port", "0"}, flags...)...)
	command.Dir, command.Env, command.Stderr = folder, env.With(PasswordVariable2, password).With("PWD", folder), stderr
	// The server ends when its input does.
	if _, err := command.StdinPipe(); err != nil {
		return nil, err
	}
	server, at, err := startServer(ctx, command)
	if err != nil {
		return nil, err
	}
	return checked(ctx, &Headless{Child: server, Server: opencode.Server{URL: at.URL(), Password: password}, At: at})
}

// startServer starts command and waits until it has announced its address.
func startServer(ctx context.Context, command *exec.Cmd) (*child.Child, Address, error) {
	reader := NewBannerReader(io.Discard)
	command.Stdout = reader
	child.Isolate(command)
	server, err := child.Start(command)
	if err != nil {
		return nil, Address{}, err
	}
	for {
		select {
		case banner := <-reader.Banners:
			if banner.Announced() {
				return server, banner.Address, nil
			}
		case <-ctx.Done():
			server.Stop()
			return nil, Address{}, errors.New("`opencode serve` did not start in time")
		case <-server.Ended():
			return nil, Address{}, fmt.Errorf("`opencode serve` ended with code %d", server.Code())
		}
	}
}

// checked stops the server unless it lets us in and nobody else.
func checked(ctx context.Context, server *Headless) (*Headless, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-server.Ended():
			cancel()
		case <-ctx.Done():
		}
	}()
	client, err := opencode.NewClient(server.Server, nil)
	if err == nil {
		err = CheckLogin(ctx, client)
	}
	if err != nil {
		server.Stop()
		return nil, err
	}
	return server, nil
}

// CheckLogin waits for a server to answer, and returns ErrOpenServer if it serves
// a request that has no login. A launcher that clears the environment, such as
// `env -i` or a sandbox, lets our --port through and not our password.
func CheckLogin(ctx context.Context, client *opencode.Client) error {
	_, err := client.Await(ctx, func(err error) bool {
		return !errors.Is(err, opencode.ErrUnauthorized) && !errors.Is(err, opencode.ErrUnknownAPI)
	})
	required := false
	if err == nil {
		required, err = client.RequiresLogin(ctx)
	}
	switch {
	case errors.Is(err, opencode.ErrUnauthorized):
		return ErrOtherPassword
	case err != nil:
		return fmt.Errorf("OpenCode's server did not answer: %w", err)
	case !required:
		return ErrOpenServer
	}
	return nil
}
