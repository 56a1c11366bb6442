package run

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/child"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/locate"
	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
)

// serviceAnswerTimeout is how long the background service may take to answer before OpenCode is asked about it.
const serviceAnswerTimeout = 2 * time.Second

// ensureService starts OpenCode 2's background service unless it runs, as plain `run` would.
func (r *supervisedRun) ensureService(ctx context.Context) error {
	service := v2.FindService(r.Env.Get, "")
	asking, cancel := context.WithTimeout(ctx, serviceAnswerTimeout)
	defer cancel()
	_, err := service.Client(r.Log).Version(asking)
	// A launcher may give OpenCode another home, and so a service with other logins than the one that we see.
	launcher := locate.IsLauncher(r.binary)
	if err == nil && !launcher {
		return nil
	}
	// `service start` replaces a running service of another version, which `run` leaves alone. So ask first.
	address := "stopped"
	if launcher || !errors.Is(err, v2.ErrNoService) {
		if address, err = r.askService(ctx, "status"); err != nil {
			return err
		}
	}
	if address == "stopped" {
		if address, err = r.askService(ctx, "start"); err != nil {
			return err
		}
	}
	if running, err := service.Server(); err != nil || running.URL != address {
		return fmt.Errorf("OpenCode's background service is not the one that %s names", service.File())
	}
	return nil
}

// askService runs a subcommand of `opencode service`, and returns the last line that it printed.
func (r *supervisedRun) askService(ctx context.Context, subcommand string) (string, error) {
	var output bytes.Buffer
	command := r.command("service", subcommand)
	command.Stdout = &output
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
