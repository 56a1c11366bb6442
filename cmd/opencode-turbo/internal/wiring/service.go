package wiring

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/locate"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/monitor"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/servers"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// restartTimeout is how long it may take to start OpenCode 2's background service again.
	restartTimeout = 2 * time.Minute
	// maxServiceRestarts is how many there may be with no model step between them.
	maxServiceRestarts = 3
)

// ServiceRestarter returns a function for a mode with no TUI to call when OpenCode 2's background service has been
// out of reach for a while. If the service was killed during a job of ours, the function starts it again, as a TUI would.
// It returns nil once the supervisor is back on it, and otherwise says why it did not.
// prompted are sessions with a job of ours of which the service may have died too soon to tell.
func (w *Wrapper) ServiceRestarter() func(ctx context.Context, prompted ...string) error {
	var restarts, steps int
	return func(ctx context.Context, prompted ...string) error {
		snapshot := w.Snapshot()
		if snapshot.Steps > steps {
			restarts, steps = 0, snapshot.Steps
		}
		restarts++
		var err error
		switch {
		case len(monitor.OwnTurns(snapshot))+len(prompted) == 0:
			err = errors.New("no job needs it")
		case !w.Settings().Recover.RestartOnCrash:
			err = errors.New("recover.restartOnCrash is off")
		case restarts > maxServiceRestarts:
			err = fmt.Errorf("%d restarts brought no progress", maxServiceRestarts)
		default:
			err = w.restartService(ctx, snapshot, prompted)
		}
		if err != nil {
			w.Log.Warn("the service was not started again", "reason", err)
		}
		return err
	}
}

func (w *Wrapper) restartService(ctx context.Context, snapshot status.Snapshot, prompted []string) error {
	ctx, cancel := context.WithTimeout(ctx, restartTimeout)
	defer cancel()
	program, err := locate.Find()
	if err != nil {
		return err
	}
	ranThere := func(id string) bool {
		return slices.Contains(prompted, id) || slices.ContainsFunc(snapshot.Sessions, func(s status.Session) bool {
			return s.State.InTurn() && (s.ID == id || slices.Contains(s.SubagentIDs, id))
		})
	}
	if err := servers.RestartService(ctx, w.System, program.Path, ranThere); err != nil {
		return err
	}
	w.Log.Warn("the service was killed, and has been started again")
	if !w.awaitOnline(ctx) {
		return errors.New("it did not answer")
	}
	return nil
}
