package journal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// listedFor is how long Status lists a turn once its wrapper has ended.
const listedFor = 24 * time.Hour

// Session is a session's newest turn, as all the wrappers together tell it.
type Session struct {
	Turn
	// Wrapper has the session, if Live, or else had it last.
	Wrapper Wrapper
	Live    bool

	// lasts has each wrapper's last line about the turn, the newest first.
	lasts []Entry
	files []file
	// alive says which wrappers live.
	alive map[string]bool
}

// ChangedAfter reports whether a wrapper has had news of the session since that moment.
func (s Session) ChangedAfter(moment time.Time) bool { return s.lasts[0].At.After(moment) }

// Sessions returns every session in the journal, the most recently changed first.
func (j Journal) Sessions() ([]Session, error) { return j.sessionsSince(time.Time{}) }

// sessionsSince saves time by leaving out the sessions that no live wrapper has seen and none has written to since then.
func (j Journal) sessionsSince(since time.Time) ([]Session, error) {
	return j.sessionsWith(func(f file, alive bool) bool { return since.IsZero() || alive || f.writtenAfter(since) })
}

// sessionsWith reads the sessions of which some file is wanted. alive says whether that file's wrapper lives.
func (j Journal) sessionsWith(want func(f file, alive bool) bool) ([]Session, error) {
	// Locks are read before lines, so that the last line of a wrapper that is taken for dead has been seen.
	alive := j.alive()
	files, err := j.files()
	byKey, wanted := map[string][]file{}, map[string]bool{}
	for _, f := range files {
		byKey[f.key] = append(byKey[f.key], f)
		wanted[f.key] = wanted[f.key] || want(f, alive[f.wrapperID])
	}
	lasts := map[string][]Entry{}
	var read file
	for _, f := range slices.Backward(files) {
		if !wanted[f.key] || f.key == read.key && f.wrapperID == read.wrapperID {
			continue
		}
		if entry, ok := f.last(); ok {
			read = f
			lasts[entry.Session] = append(lasts[entry.Session], entry)
		}
	}
	// A wrapper may have written its first line meanwhile.
	for id, held := range j.alive() {
		alive[id] = alive[id] || held
	}
	sessions := make([]Session, 0, len(lasts))
	for id, entries := range lasts {
		session := sessionOf(entries, alive)
		session.files = byKey[keyOf(id)]
		sessions = append(sessions, session)
	}
	slices.SortFunc(sessions, func(a, b Session) int {
		return cmp.Or(b.lasts[0].At.Compare(a.lasts[0].At), cmp.Compare(a.Session, b.Session))
	})
	return sessions, err
}

// sessionOf judges a session by the last line that each wrapper wrote about it.
func sessionOf(lasts []Entry, alive map[string]bool) Session {
	slices.SortFunc(lasts, func(a, b Entry) int { return b.At.Compare(a.At) })
	newest := lasts[0]
	lasts = slices.DeleteFunc(lasts, func(e Entry) bool { return e.Prompt != newest.Prompt })
	session := Session{Turn: newest.Turn, Wrapper: newest.Wrapper, lasts: lasts, alive: alive}

	// The wrapper that acts speaks before one that follows.
	for _, following := range []bool{false, true} {
		for _, last := range lasts {
			if last.Following == following && alive[last.Wrapper.ID] && last.Left.IsZero() && last.State.InTurn() == newest.State.InTurn() {
				session.Wrapper, session.Live = last.Wrapper, true
				if newest.State.InTurn() && (!alive[newest.Wrapper.ID] || !newest.Left.IsZero()) {
					session.Turn = last.Turn
				}
				if session.State.InTurn() && isSuspended(last.Wrapper.PID) {
					session.Turn = session.end(Suspended, fmt.Sprintf("its wrapper (pid %d) waits for `fg`", last.Wrapper.PID), session.Since)
				}
				return session
			}
		}
	}
	if newest.State.InTurn() {
		session.Turn = abandoned(lasts, alive)
	}
	return session
}

// abandoned describes a turn that was going on when its last wrapper lost sight of it.
func abandoned(lasts []Entry, alive map[string]bool) Turn {
	last := slices.MaxFunc(lasts, func(a, b Entry) int { return a.seenUntil().Compare(b.seenUntil()) })
	what := "its wrapper was killed"
	if alive[last.Wrapper.ID] {
		what = "its wrapper lost the server"
	} else if !last.Left.IsZero() {
		what = "its wrapper ended"
	}
	ownServer := slices.ContainsFunc(lasts, func(e Entry) bool {
		return !alive[e.Wrapper.ID] && (e.Wrapper.Server.Kind == Private || e.Wrapper.Server.Kind == Hosted)
	})
	turn := lasts[0].Turn
	switch {
	case turn.State == Recovering:
		return turn.end(CutOff, what+" during a countdown", last.seenUntil())
	case ownServer:
		return turn.end(CutOff, what+" in the middle of the turn", last.seenUntil())
	}
	return turn.end(Unwatched, what+"; OpenCode may have gone on", last.seenUntil())
}

// urgency orders the states, from what needs the user most.
var urgency = []State{NeedsYou, Suspended, Failed, Unfinished, CutOff, Unwatched, Recovering, Retrying, Working, Done, Stopped, Replaced}

// Status is how things stand for the user.
type Status struct {
	// Sessions are those of live wrappers, and those that were lately left
	// undone or that finished with no terminal. What needs the user comes first.
	Sessions []Session
	Limits   []status.Limit
	// Unwritable says why wrappers cannot write to the journal, so that the rest may be out of date.
	// Journal.Status leaves it to the caller, since CheckWritable makes a file to find out.
	Unwritable error
}

// Status reads how things stand.
func (j Journal) Status(now time.Time) (Status, error) {
	sessions, err := j.sessionsSince(now.Add(-listedFor))
	sessions = slices.DeleteFunc(sessions, func(s Session) bool {
		isNews := s.State.NeedsUser() || s.State == Done && s.Wrapper.Mode == Detached
		return s.State == Replaced || !s.Live && (!isNews || now.Sub(s.Since) > listedFor)
	})
	rank := func(s Session) int {
		if s.Warning != "" && s.State == Working { // a stall or a loop
			return slices.Index(urgency, Unwatched)
		}
		return slices.Index(urgency, s.State)
	}
	slices.SortStableFunc(sessions, func(a, b Session) int { return cmp.Or(rank(a)-rank(b), b.Started.Compare(a.Started)) })
	return Status{Sessions: sessions, Limits: j.Limits(now)}, err
}

// Find returns the session that has this id, or the only one whose id begins or ends so.
func (j Journal) Find(id string) (Session, error) {
	key := keyOf(id)
	if exact, _ := j.sessionsWith(func(f file, _ bool) bool { return f.key == key }); len(exact) == 1 {
		return exact[0], nil
	}
	sessions, err := j.Sessions()
	if err != nil {
		return Session{}, err
	}
	sessions = slices.DeleteFunc(sessions, func(s Session) bool {
		return id == "" || !strings.HasPrefix(s.Session, id) && !strings.HasSuffix(s.Session, id)
	})
	switch len(sessions) {
	case 0:
		return Session{}, fmt.Errorf("the journal has no session %q; `opencode-turbo turbo status` shows ids", id)
	case 1:
		return sessions[0], nil
	}
	return Session{}, fmt.Errorf("%q fits %d sessions; give more of the id", id, len(sessions))
}
