package tui

import (
	"bytes"
	"context"
	"os"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/mode/detached"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/monitor"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/printed"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// This file leaves the jobs on a server that outlives the TUI to a detached process.

const (
	// informInterval is the least time between two looks at what a successor would have to do.
	informInterval = 50 * time.Millisecond
	// midwayTimeout is how long the wrapper's exit waits for a recovery that is midway.
	midwayTimeout = 15 * time.Second
	// midwayNoticeDelay is how long it does so in silence.
	midwayNoticeDelay = time.Second
)

func needsSuccessor(s status.Session) bool { return detached.GoesOn(s) && !s.Following }

// workLeft returns what a detached process would have to do if the wrapper ended now.
func (t *tui) workLeft(server opencode.Server, snapshot status.Snapshot) detached.Work {
	if settings := t.Settings().Recover; !settings.AfterExit || !settings.Enabled {
		return detached.Work{}
	}
	return detached.NewWork(server, filter(snapshot.Sessions, needsSuccessor), snapshot.Sent)
}

// informSuccessor sends the work that is left whenever it changes. A wrapper that is
// killed cannot hand its jobs over, so the pane then starts the process with the newest of these.
func (t *tui) informSuccessor(ctx context.Context, server opencode.Server, inputs chan<- []byte) {
	var last []byte
	for range t.States().Changes(ctx) {
		if input := t.workLeft(server, t.Snapshot()).Input(); !bytes.Equal(input, last) {
			select {
			case inputs <- input:
				last = input
			case <-ctx.Done():
			}
		}
		monitor.Pause(ctx, informInterval)
	}
}

// finishRecoveries waits until no turn stands stopped by a recovery that is about to continue it.
// Ctrl+C ends the wait only once the user has been told of it, since people press that several times to quit.
func finishRecoveries(source status.Source, interrupts <-chan os.Signal, tellUser func()) {
	ctx, cancel := context.WithTimeout(context.Background(), midwayTimeout)
	defer cancel()
	midway := func(s status.Session) bool { return needsSuccessor(s) && s.Memory.Midway != "" }
	changes, slow := source.Changes(ctx), time.After(midwayNoticeDelay)
	for told := false; ctx.Err() == nil; {
		if snapshot := source.Snapshot(); !monitor.ServerAnswers(snapshot) || !slices.ContainsFunc(snapshot.Sessions, midway) {
			return
		}
		select {
		case <-changes:
		case <-slow:
			tellUser()
			told = true
		case <-interrupts:
			if told {
				return
			}
		}
	}
}

// handOver starts the detached process if there is work left, and returns the snapshot without its jobs.
func (t *tui) handOver(server opencode.Server, snapshot status.Snapshot) status.Snapshot {
	work := t.workLeft(server, snapshot)
	if len(work.Turns) == 0 || !monitor.ServerAnswers(snapshot) {
		return snapshot
	}
	if _, err := work.Start(t.Env); err != nil {
		t.Log.Warn("no process took over", "reason", err)
		return snapshot
	}
	running := filter(snapshot.Sessions, func(s status.Session) bool { return needsSuccessor(s) && s.State.InTurn() })
	t.sayOfEach(running, func(s status.Session) string {
		return "goes on in the background. Look: opencode-turbo turbo status. Stop: opencode-turbo turbo stop " + printed.Quote(s.ID)
	})
	snapshot.Sessions = filter(snapshot.Sessions, func(s status.Session) bool { return !needsSuccessor(s) })
	return snapshot
}
