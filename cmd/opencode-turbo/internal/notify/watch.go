// Package notify calls the user back: it finds the moments that are worth it in
// a supervisor's snapshots, and tells the terminal or runs the user's command.
package notify

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
	"github.com/opencode-turbo/opencode-turbo/ui"
)

const (
	// longTurn is the length of a turn that the user may have walked away from.
	longTurn = 30 * time.Second
	// steady is how long a state must last: --auto answers a permission by itself.
	steady = time.Second
)

// Notice is one call back. Its JSON is what the user's command reads.
type Notice struct {
	// Event is "done", "failed", "needs-you" or "looping".
	Event     string    `json:"event"`
	Message   string    `json:"message"`
	Title     string    `json:"title"`
	SessionID string    `json:"sessionID"`
	Directory string    `json:"directory"`
	Time      time.Time `json:"time"`
	// Echo means that another wrapper on this machine has the same notice, and runs the command.
	Echo bool `json:"-"`
}

func newNotice(event, message string, session status.Session, now time.Time) Notice {
	return Notice{
		Event: event, Message: ui.Clean(message), Title: ui.Clean(session.Title), SessionID: session.ID,
		Directory: session.Directory, Time: now.Truncate(time.Second),
	}
}

// Abandoned is the notice for a turn that the wrapper leaves unfinished, which no snapshot will show.
func Abandoned(session status.Session, reason string) Notice {
	return newNotice("failed", "Failed: "+reason, session, time.Now())
}

// Watch calls deliver for each notice until ctx ends, and then for one that was still settling.
func Watch(ctx context.Context, source status.Source, deliver func(Notice)) {
	var w watcher
	for changes := source.Changes(ctx); ; {
		patience := steady
		if ctx.Err() != nil {
			patience = 0
		}
		notices, settling := w.look(source.Snapshot(), time.Now().Round(0), patience)
		for _, notice := range notices {
			deliver(notice)
		}
		if patience == 0 {
			return
		}
		select {
		case <-ctx.Done():
		case <-time.After(steady / 2):
		}
		if !settling {
			select {
			case <-ctx.Done():
			case <-changes:
			}
		}
	}
}

type watcher struct{ seen map[string]occasion }

// occasion is a notice that a session has called for since a time.
type occasion struct {
	key   string
	since time.Time
	sent  bool
}

func (w *watcher) look(snapshot status.Snapshot, now time.Time, patience time.Duration) (notices []Notice, settling bool) {
	before := w.seen
	w.seen = map[string]occasion{}
	for _, session := range snapshot.Sessions {
		event, message := describe(session)
		if event == "" {
			continue
		}
		key := event + message + session.LastMessage
		if session.Looping {
			key = event // each empty reply is a new message
		}
		seen := before[session.ID]
		if seen.key != key {
			seen = occasion{key: key, since: now}
		}
		if !seen.sent && now.Sub(seen.since) >= patience {
			seen.sent = true
			notice := newNotice(event, message, session, now)
			notice.Echo = snapshot.Following
			notices = append(notices, notice)
		}
		w.seen[session.ID], settling = seen, settling || !seen.sent
	}
	return notices, settling
}

func describe(s status.Session) (event, message string) {
	took := s.Ended.Sub(s.Started)
	switch {
	case s.Looping:
		return "looping", "The model keeps sending empty replies, and OpenCode keeps asking"
	case s.State == status.NeedsYou:
		return "needs-you", "Needs you: " + s.Cause
	case s.State == status.Failed:
		return "failed", strings.TrimSuffix(fmt.Sprintf("Failed: %s: %s", cmp.Or(s.Cause, "error"), s.Detail), ": ")
	case s.State == status.Done && !s.Started.IsZero() && took > longTurn:
		return "done", fmt.Sprint("Done in ", took.Round(time.Second))
	}
	return "", ""
}
