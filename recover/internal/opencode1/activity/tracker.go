// Package activity folds an OpenCode server's events into what each session is
// doing. It is pure: the time comes in as an argument. It knows OpenCode 1 only.
package activity

import (
	"iter"
	"maps"
	"time"

	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
)

// maxDepth ends a walk up the parents, should a server report a cycle.
const maxDepth = 32

// Tracker holds the sessions that events have named. Its zero value is ready to use.
type Tracker struct {
	sessions map[string]*Session
}

// Apply folds in one event and returns the session that it changed, or nil.
func (t *Tracker) Apply(now time.Time, event v1.Event) *Session {
	switch event.Body.(type) {
	case v1.Disconnected:
		for _, s := range t.sessions {
			s.Reply.tear()
		}
	case v1.SessionDeleted:
		t.Forget(event.SessionID)
		return nil
	}
	if event.SessionID == "" {
		return nil
	}
	s := t.sessions[event.SessionID]
	if s == nil {
		if t.sessions == nil {
			t.sessions = map[string]*Session{}
		}
		s = &Session{ID: event.SessionID}
		t.sessions[s.ID] = s
	}
	if event.Directory != "" {
		s.Directory = event.Directory
	}
	s.Touched = now
	s.apply(now, event.Body)
	return s
}

// Session returns the session with that id, or nil.
func (t *Tracker) Session(id string) *Session { return t.sessions[id] }

// All yields every session, in no order.
func (t *Tracker) All() iter.Seq[*Session] { return maps.Values(t.sessions) }

// Len returns the number of sessions.
func (t *Tracker) Len() int { return len(t.sessions) }

// Forget frees a session's state.
func (t *Tracker) Forget(id string) { delete(t.sessions, id) }

// Root returns the topmost known session above s, or s itself.
func (t *Tracker) Root(s *Session) *Session {
	for range maxDepth {
		parent := t.sessions[s.Info.ParentID]
		if parent == nil {
			break
		}
		s = parent
	}
	return s
}
