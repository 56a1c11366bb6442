package row

import (
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// settle is how long the old state stays after a new one has begun.
	settle = 300 * time.Millisecond
	// recoveryShown keeps a first attempt, which takes a few milliseconds, in view.
	recoveryShown = 1500 * time.Millisecond
	// Frame is the spinner's pace, and that of timers with tenths of a second.
	Frame = 100 * time.Millisecond
)

// View is what one row shows.
type View struct {
	Link                                      status.Link
	LinkProblem                               string
	Warnings                                  []string
	Session                                   status.Session
	OthersRunning, OthersFailed, OthersAsking int
}

// NewView returns the view of one of snapshot's sessions.
func NewView(snapshot status.Snapshot, shown status.Session) View {
	view := View{Link: snapshot.Link, LinkProblem: snapshot.LinkProblem, Warnings: snapshot.Warnings, Session: shown}
	for _, other := range snapshot.Sessions {
		switch {
		case other.ID == shown.ID:
		case other.State == status.NeedsYou:
			view.OthersAsking++
		case other.State == status.Failed:
			view.OthersFailed++
		case other.State.InTurn():
			view.OthersRunning++
		}
	}
	return view
}

// OnScreen returns the session that OpenCode shows under that window title: the
// only sign there is. For a subagent it returns the session above. Without a
// title, as on the home screen, it is the one that the user prompted last.
func OnScreen(snapshot status.Snapshot, windowTitle string) status.Session {
	sessions := snapshot.Sessions
	if title := ParseTitle(windowTitle); title.Text != "" {
		sessions = title.Sessions(snapshot)
	}
	if len(sessions) == 0 {
		return snapshot.Session("")
	}
	return sessions[0]
}

// Settler holds a state on the row until the next has settled. The wait runs
// from the first change, so a flurry of them neither flickers nor freezes it.
type Settler struct {
	shown   View
	changed time.Time
}

// Settle returns the view to draw now, and how soon to ask again; 0 is not
// before the snapshot changes.
func (s *Settler) Settle(latest View, now time.Time) (shown View, again time.Duration) {
	session := &latest.Session
	if writing := []status.State{status.Waiting, status.Thinking, status.Working}; slices.Contains(writing, session.State) &&
		now.Sub(session.Latest.Since) < recoveryShown {
		session.Activity, session.Next = session.Latest.Activity, time.Time{}
	}
	switch {
	case latest.sameState(s.shown), s.shown.Session.State == "", !s.changed.IsZero() && now.Sub(s.changed) >= settle:
		s.shown, s.changed = latest, time.Time{}
	case s.changed.IsZero():
		s.changed = now
	}
	switch shown := s.shown.Session; {
	case !s.changed.IsZero():
		return s.shown, Frame
	case s.shown.Link != status.Online || !shown.State.InTurn() || shown.State == status.NeedsYou:
		return s.shown, 0
	case shown.Next.Sub(now) > time.Second:
		return s.shown, shown.Next.Sub(now)%time.Second + time.Millisecond
	}
	return s.shown, Frame
}

func (v View) sameState(other View) bool {
	return v.Link == other.Link && v.Session.ID == other.Session.ID && sameActivity(v.Session.Activity, other.Session.Activity)
}

func sameActivity(a, b status.Activity) bool {
	return a.State == b.State && slices.EqualFunc(a.Tools, b.Tools, func(x, y status.Tool) bool {
		if x.Subagent == nil || y.Subagent == nil {
			return x.Name == y.Name && x.Subagent == y.Subagent
		}
		return sameActivity(*x.Subagent, *y.Subagent)
	})
}
