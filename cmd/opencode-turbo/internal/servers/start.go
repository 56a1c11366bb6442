package servers

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/child"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/locate"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
)

// serviceAnswerTimeout is how long the background service may take to answer before OpenCode is asked about it.
const serviceAnswerTimeout = 2 * time.Second

// EnsureService starts OpenCode 2's background service unless it runs, as plain `run` would.
func EnsureService(ctx context.Context, system process.System, binary string) error {
	service := Service(system.Env)
	asking, cancel := context.WithTimeout(ctx, serviceAnswerTimeout)
	defer cancel()
	_, err := service.Client(nil).Version(asking)
	// A launcher may give OpenCode another home, and so a service with other logins than the one that we see.
	launcher := locate.IsLauncher(binary)
	if err == nil && !launcher {
		return nil
	}
	// `service start` replaces a running service of another version, which `run` leaves alone. So ask first.
	address := "stopped"
	if launcher || !errors.Is(err, v2.ErrNoService) {
		if address, err = askService(ctx, system.Env, binary, "status"); err != nil {
			return err
		}
	}
	if address == "stopped" {
		if address, err = askService(ctx, system.Env, binary, "start"); err != nil {
			return err
		}
	}
	if running, err := service.Server(); err != nil || running.URL != address {
		return fmt.Errorf("OpenCode's background service is not the one that %s names", service.File())
	}
	return nil
}

// RestartService starts the background service again if it was killed. An error says why it was not started.
// ranThere reports whether a session is known to have been running in the service when it died.
//
// A service that starts takes up every turn in OpenCode's database that has no end. One that
// another server is running would then run twice, so the service is not started while there may be one.
func RestartService(ctx context.Context, system process.System, binary string, ranThere func(sessionID string) bool) error {
	service := Service(system.Env)
	registered, err := os.Stat(service.File())
	if err != nil {
		return errors.New("it was stopped")
	}
	// Only a server can read the database. A private one takes up no turn.
	reader, err := StartPrivate(ctx, system.Env, binary, service.StateFolder, nil, io.Discard)
	if err != nil {
		return err
	}
	defer reader.Stop()
	client, err := opencode.NewClient(reader.Server, nil)
	if err != nil {
		return err
	}
	// The turns from before the dead service's start were taken up by it.
	open, err := v2.On(client).OpenTurns(ctx, registered.ModTime())
	if err != nil {
		return err
	}
	if slices.ContainsFunc(open, func(id string) bool { return !ranThere(id) }) {
		return errors.New("another OpenCode server may be running a turn, which the service would run a second time")
	}
	if _, err := os.Stat(service.File()); err != nil {
		return errors.New("it was stopped")
	}
	return EnsureService(ctx, system, binary)
}

// askService runs a subcommand of `opencode service`, and returns the last line that it printed.
func askService(ctx context.Context, env process.Env, binary, subcommand string) (string, error) {
	var output bytes.Buffer
	command := exec.Command(binary, "service", subcommand)
	command.Env, command.Stdout = env, &output
	asked, err := child.Start(command)
	if err != nil {
		return "", err
	}
	defer context.AfterFunc(ctx, asked.Stop)()
	if code := asked.Code(); code != 0 {
		return "", fmt.Errorf("`opencode service %s` ended with code %d", subcommand, code)
	}
	lines := strings.Split(strings.TrimSpace(output.String()), "\n")
	return lines[len(lines)-1], nil
}
