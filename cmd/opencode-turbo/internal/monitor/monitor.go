// Package monitor answers the questions that several modes ask of a supervisor's snapshots.
package monitor

import (
	"context"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// DeadServerDelay is how long a server must be out of reach to count as dead.
// It allows for a restart: a TUI takes about 10 s to bring OpenCode 2's service back.
const DeadServerDelay = 15 * time.Second

// OwnTurns returns the sessions whose turn is yet to end, less those of other programs.
func OwnTurns(snapshot status.Snapshot) []status.Session {
	return slices.DeleteFunc(slices.Clone(snapshot.Sessions), func(s status.Session) bool { return s.Foreign || !s.State.InTurn() })
}

// ServerAnswers reports whether the server is alive, which it is also while the supervisor reads what it missed in a gap.
func ServerAnswers(snapshot status.Snapshot) bool {
	return snapshot.Link == status.Online || snapshot.Link == status.Connecting && snapshot.Connected
}

// AwaitDeadServer returns true once the server has been out of reach for DeadServerDelay, or false when ctx ends.
func AwaitDeadServer(ctx context.Context, source status.Source) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var dead <-chan time.Time
	for changes := source.Changes(ctx); ctx.Err() == nil; Pause(ctx, time.Second) {
		select {
		case <-changes:
		case <-dead:
			return true
		case <-ctx.Done():
		}
		if ServerAnswers(source.Snapshot()) {
			dead = nil
		} else if dead == nil {
			dead = time.After(DeadServerDelay)
		}
	}
	return false
}

// Pause waits, or less if ctx ends. A loop over Changes calls it so as not to
// take a snapshot for each event of a busy server.
func Pause(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}
