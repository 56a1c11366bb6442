package opencode1

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/moment"
	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// inFlightMargin is how long before its arrival an event may have happened.
const inFlightMargin = 5 * time.Second

// translator turns events and reads into facts. It has no network, clock or
// goroutine: the time is passed in, and the facts pile up in out.
//
// It does not translate event by event. It folds each one into the session's
// state, and review then reports how that differs from what the engine was
// told. So a read after a gap takes the same path as live events do.
type translator struct {
	started time.Time
	// The stream was last down between gapStart and gapEnd.
	gapStart, gapEnd time.Time
	online           bool
	// seesEveryPrompt means that the server takes no prompt before we listen, and that its stream loses nothing.
	seesEveryPrompt bool
	// lag is how late the newest step was announced. A busy server's events can be many seconds behind.
	lag time.Duration

	sessions map[string]*session
	// wakes has the time at which each session that waits for one is to be reviewed.
	wakes map[string]time.Time
	out   []fact.Fact
}

func newTranslator(started time.Time) *translator {
	return &translator{started: started, gapStart: started, sessions: map[string]*session{}, wakes: map[string]time.Time{}}
}

func (t *translator) say(sessionID string, body fact.Body) {
	t.out = append(t.out, fact.Fact{SessionID: sessionID, Body: body})
}

// session returns the state of a session, which it creates if need be.
func (t *translator) session(directory, id string) *session {
	s := t.sessions[id]
	if s == nil {
		s = &session{id: id, doing: doing{state: status.Waiting}}
		t.sessions[id] = s
	}
	s.directory = cmp.Or(directory, s.directory)
	return s
}

func (t *translator) forget(id string) {
	delete(t.sessions, id)
	delete(t.wakes, id)
}

func (t *translator) deleted(id string) {
	t.forget(id)
	t.say(id, fact.Deleted{})
}

func (t *translator) connected(now time.Time, connected v1.Connected) {
	t.online, t.gapEnd = true, now
	t.setGapStart(connected.LastHeard.Add(-inFlightMargin))
	for _, s := range t.sessions {
		if s.unfinished() && s.activeSince.IsZero() {
			s.activeSince = t.gapStart
		}
		if s.knowledge == current {
			s.knowledge = stale
		}
	}
	t.say("", fact.Connected{Version: connected.Version, LastHeard: connected.LastHeard})
}

// setGapStart takes the time since which events have been missed, by our clock.
func (t *translator) setGapStart(since time.Time) {
	t.gapStart = moment.Later(t.started, since.Add(-t.lag))
}

// disconnected stops the timers, since the event that one waits for may be lost.
func (t *translator) disconnected() {
	t.online = false
	for _, s := range t.sessions {
		if s.step != nil {
			s.step.closeStreams()
		}
	}
	clear(t.wakes)
}

// event takes one event of a session.
func (t *translator) event(now time.Time, event v1.Event) {
	if _, gone := event.Body.(v1.SessionDeleted); gone {
		t.deleted(event.SessionID)
		return
	}
	s := t.session(event.Directory, event.SessionID)
	if delta, ok := event.Body.(v1.PartDelta); ok && s.knowledge == current && s.told.working != nil {
		// This is the frequent event, so it skips the review if it can.
		state := s.doing.state
		if s.takeDelta(now, delta); s.doing.state == state {
			s.told.working.Tokens = s.doing.written.Tokens()
			t.say(s.id, fact.Wrote{Tokens: s.told.working.Tokens})
		} else {
			t.review(now, s)
		}
		return
	}
	step := s.step
	if !s.take(now, event.Body) {
		event.Body = nil
	}
	if s.step != step && s.step != nil && s.step.witnessed {
		t.lag = max(now.Sub(s.step.Time.Created.Time()), 0)
	}

	if s.knowledge == stale || s.knowledge == current && s.lacksPast(event.Body) {
		t.unread(s)
	}
	if s.knowledge == unread && s.activeSince.IsZero() && showsActivity(event.Body) {
		s.activeSince = moment.Later(t.started, now.Add(-inFlightMargin))
	}
	if part, ok := event.Body.(v1.PartUpdated); !ok || !s.awaitsAuthor(part.Part) {
		t.review(now, s)
	}
}

// unread asks the engine for a Load.
func (t *translator) unread(s *session) {
	s.knowledge = unread
	t.say(s.id, fact.Unread{Directory: s.directory})
}

// showsActivity reports whether an event proves that a turn runs on this server.
func showsActivity(body v1.Body) bool {
	switch body := body.(type) {
	case v1.StatusChanged:
		return body.Status.Running()
	case v1.MessageUpdated:
		return !body.Message.FromUser()
	case v1.SessionFailed, v1.RequestAsked, v1.PartDelta:
		return true
	}
	return false
}

// tick reviews the sessions whose time has come.
func (t *translator) tick(now time.Time) {
	for id, at := range t.wakes {
		if !now.Before(at) {
			t.review(now, t.sessions[id])
		}
	}
}

// deadline returns when tick is next needed, or the zero time.
func (t *translator) deadline() time.Time {
	return moment.Earliest(slices.Collect(maps.Values(t.wakes))...)
}
