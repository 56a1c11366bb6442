package wiring

import (
	"context"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/monitor"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/notify"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// Abandon sends the failed notice for turns that will now not finish. No
// snapshot would show that. A turn gets it once, whatever else then goes wrong.
func (w *Wrapper) Abandon(sessions []status.Session, reason string) {
	for _, session := range sessions {
		if _, sent := w.abandoned.LoadOrStore([2]string{session.ID, session.LastMessage}, true); !sent {
			notice := notify.Abandoned(session, reason)
			notice.Echo = w.Snapshot().Following || session.Following
			w.Deliver(notice)
		}
	}
}

// ReportDeadServer sends the failed notice whenever a server that is not ours
// dies in the middle of a turn, until ctx ends.
func (w *Wrapper) ReportDeadServer(ctx context.Context) {
	for monitor.AwaitDeadServer(ctx, w.States()) {
		w.Abandon(monitor.OwnTurns(w.Snapshot()), "OpenCode's server is gone")
	}
}
