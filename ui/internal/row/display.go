package row

import (
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// Display is the row under OpenCode, from one frame to the next.
type Display struct {
	Choice   Choice
	Renderer Renderer
	settler  Settler
}

// Frame is the row at one moment.
type Frame struct {
	Text string
	// SessionID is the session on the row, which is the one that keys act on.
	SessionID string
	// Retry means that F5 would act, and that the user can tell on which session.
	Retry bool
	// Again is how soon to draw again; 0 is not before something changes.
	Again time.Duration
}

// Draw returns a row of at most width cells.
func (d *Display) Draw(snapshot status.Snapshot, now time.Time, width int) Frame {
	session, name := d.Choice.session(snapshot)
	view, again := d.settler.Settle(NewView(snapshot, session, name), now)
	text, named := d.Renderer.Row(view, now, width)
	retry := snapshot.Link == status.Online && session.Resumable && (name == "" || named)
	return Frame{Text: text, SessionID: session.ID, Retry: retry, Again: again}
}
