package row

import (
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// settleDelay is how long the old state stays after a new one has begun.
	settleDelay = 300 * time.Millisecond
	// recoveryDelay keeps a first attempt, which takes a few milliseconds, in view.
	recoveryDelay = 1500 * time.Millisecond
	// FrameInterval is the pace of timers with tenths of a second.
	FrameInterval = 100 * time.Millisecond
	// StreamInterval is the slower pace while a model streams. Waking up for a
	// frame costs far more than drawing it, and OpenCode is busy then too.
	StreamInterval = 250 * time.Millisecond
	// dateInterval is how often an ended turn is checked for needing its date, and a limit for its end.
	// One timer set for midnight would be late after the machine has slept.
	dateInterval = time.Minute
)

// View is what one row shows.
type View struct {
	Link        status.Link
	LinkProblem string
	Warnings    []string
	Limits      []status.Limit
	Session     status.Session
	// Name is set if Session may not be the one on screen.
	Name string
	// others holds the names of this terminal's other sessions, by how they stand.
	others [len(standings)][]string
}

// standing is how another session is counted on the row.
type standing int

const (
	asking standing = iota
	failed
	unfinished
	stuck
	waiting
	running
)

// standings gives each count its words. Those that need the user are named.
var standings = [...]struct {
	words string
	tone  tone
	named bool
}{
	asking:     {"waiting for you", caution, true},
	failed:     {"failed", bad, true},
	unfinished: {"unfinished", caution, true},
	stuck:      {"stuck", bad, true},
	waiting:    {"waiting to retry", plain, false},
	running:    {"running", plain, false},
}

// NewView returns the view of one of snapshot's sessions.
func NewView(snapshot status.Snapshot, shown status.Session, name string) View {
	view := View{Link: snapshot.Link, LinkProblem: snapshot.LinkProblem, Warnings: snapshot.Warnings, Limits: snapshot.Limits, Session: shown, Name: name}
	for _, other := range snapshot.Sessions {
		if how, counts := standingOf(other); counts && other.ID != shown.ID {
			view.others[how] = append(view.others[how], nameOf(other))
		}
	}
	return view
}

func standingOf(s status.Session) (how standing, counts bool) {
	switch {
	case s.Foreign, s.Old:
		return 0, false
	case s.State == status.NeedsYou:
		return asking, true
	case s.State == status.Failed:
		return failed, true
	case s.State == status.Unfinished:
		return unfinished, true
	case !s.State.InTurn():
		return 0, false
	case s.Stalled, s.Looping:
		return stuck, true
	case onlyWaits(s.Activity):
		return waiting, true
	}
	return running, true
}

// onlyWaits reports whether a session waits for a provider, itself or through all of its tools.
func onlyWaits(a status.Activity) bool {
	if a.State != status.UsingTools {
		return a.State == status.Retrying || a.State == status.Recovering || !a.Next.IsZero()
	}
	works := func(tool status.Tool) bool { return tool.Subagent == nil || !onlyWaits(*tool.Subagent) }
	return len(a.Tools) > 0 && !slices.ContainsFunc(a.Tools, works)
}

// Settler holds a state on the row until the next has settled. The wait runs
// from the first change, so a flurry of them neither flickers nor freezes it.
// Another session is shown at once, because the keys act on the one shown.
type Settler struct {
	shown   View
	changed time.Time
}

// Settle returns the view to draw now, and how soon to ask again; 0 is not
// before the snapshot changes.
func (s *Settler) Settle(latest View, now time.Time) (shown View, again time.Duration) {
	session := &latest.Session
	if writing := []status.State{status.Waiting, status.Thinking, status.Working}; slices.Contains(writing, session.State) &&
		now.Sub(session.Latest.Since) < recoveryDelay {
		session.Activity = session.Latest.Activity
		session.Next, session.Resumable = time.Time{}, false
	}
	switch {
	case s.shown.Session.State == "", session.ID != s.shown.Session.ID, latest.sameState(s.shown),
		!s.changed.IsZero() && now.Sub(s.changed) >= settleDelay:
		s.shown, s.changed = latest, time.Time{}
	case s.changed.IsZero():
		s.changed = now
	}
	s.shown.Name = latest.Name
	return s.shown, s.again(now)
}

func (s *Settler) again(now time.Time) time.Duration {
	switch shown := s.shown.Session; {
	case !s.changed.IsZero():
		return FrameInterval
	case s.shown.Link != status.Online, shown.State == status.NeedsYou:
		return 0
	case !shown.State.InTurn() && sameDay(shown.Ended, now), shown.State == status.Ready && len(s.shown.Limits) > 0:
		return dateInterval
	case !shown.State.InTurn():
		return 0
	case shown.State == status.Thinking, shown.State == status.Working:
		return StreamInterval
	case shown.Next.Sub(now) > time.Second:
		return shown.Next.Sub(now)%time.Second + time.Millisecond
	}
	return FrameInterval
}

func (v View) sameState(other View) bool {
	return v.Link == other.Link && sameActivity(v.Session.Activity, other.Session.Activity)
}

func sameActivity(a, b status.Activity) bool {
	return a.State == b.State && slices.EqualFunc(a.Tools, b.Tools, func(x, y status.Tool) bool {
		if x.Subagent == nil || y.Subagent == nil {
			return x.Name == y.Name && x.Subagent == y.Subagent
		}
		return sameActivity(*x.Subagent, *y.Subagent)
	})
}
