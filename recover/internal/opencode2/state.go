package opencode2

import (
	"log/slog"
	"sync"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/moment"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// gapMargin covers the events that were on their way when a connection was lost.
const gapMargin = 5 * time.Second

// State is what is known of a server's sessions. It outlives a connection, and a restart of the server.
type State struct {
	log    *slog.Logger
	report fact.Report

	// order is held for the whole of a read that yields facts, so that there is one at a time. It is taken before mu.
	order sync.Mutex

	// mu guards the rest.
	mu sync.Mutex
	// reading means that such a read is under way. heldBack has the handling of the events that have come during it.
	reading  bool
	heldBack []func()
	// started is the time before which whatever a read finds is Old.
	started  time.Time
	sessions map[string]*session
	// gapStart is when the events that may have been missed began, until a CatchUp has covered them. It is then zero.
	gapStart time.Time
	// lag is how long the newest event took to reach us, by the server's clock against ours.
	lag time.Duration
	// environment is nil unless SetEnvironment has been called.
	environment map[string]string
	// mcpServers has the status of the MCP servers of each folder in which a step has begun.
	mcpServers map[string]map[string]string
	// unusable says why the server's API cannot be used, or is "".
	unusable string
	// due has the next deadline of each session that has one, and rescheduled says that it has changed.
	due         map[string]time.Time
	rescheduled chan struct{}
	// turnRuns says that a turn has been seen to run.
	turnRuns chan struct{}
	// changed is closed and replaced whenever a turn has ended.
	changed chan struct{}
}

// New returns the state of an adapter for which whatever ended before started is Old.
func New(log *slog.Logger, started time.Time, report fact.Report) *State {
	return &State{
		log: log, started: started.Truncate(time.Millisecond), gapStart: started.Truncate(time.Millisecond), report: report,
		sessions: map[string]*session{}, due: map[string]time.Time{}, mcpServers: map[string]map[string]string{},
		rescheduled: make(chan struct{}, 1), turnRuns: make(chan struct{}, 1), changed: make(chan struct{}),
	}
}

// locked runs change under mu.
func (st *State) locked(change func()) {
	st.mu.Lock()
	defer st.mu.Unlock()
	change()
}

// inOrder is locked, once no read that yields facts is under way.
func (st *State) inOrder(change func()) {
	st.order.Lock()
	defer st.order.Unlock()
	st.locked(change)
}

// holdEvents keeps events back for a read, which would otherwise overwrite something newer. release handles
// all of them before the next read can begin. So events are late by one read at most, however many reads wait.
func (st *State) holdEvents() (release func()) {
	st.order.Lock()
	st.locked(func() { st.reading = true })
	return func() {
		defer st.order.Unlock()
		st.locked(func() {
			held := st.heldBack
			st.reading, st.heldBack = false, nil
			for _, handle := range held {
				handle()
			}
		})
	}
}

// afterRead is inOrder for an event. It does not wait, so that the events after it can pile up too.
func (st *State) afterRead(handle func()) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.reading {
		st.heldBack = append(st.heldBack, handle)
	} else {
		handle()
	}
}

// session returns a session's state, which is stale if it was not known.
func (st *State) session(id string) *session {
	if st.sessions[id] == nil {
		st.sessions[id] = newSession(id)
	}
	return st.sessions[id]
}

func (st *State) forget(id string) {
	delete(st.sessions, id)
	delete(st.due, id)
}

func (st *State) say(sessionID string, bodies ...fact.Body) {
	facts := make([]fact.Fact, len(bodies))
	for i, body := range bodies {
		facts[i] = fact.Fact{SessionID: sessionID, Body: body}
	}
	if len(facts) > 0 {
		st.report(facts...)
	}
}

// settle reports what has changed in a session, and notes its next deadline.
func (st *State) settle(s *session, now time.Time) {
	if s.knowledge != current {
		return
	}
	st.say(s.info.ID, s.changes(now)...)
	announced := s.announced
	s.announced = nil
	for _, id := range announced {
		if child := st.sessions[id]; child != nil {
			child.announceBy = time.Time{}
			st.settle(child, now)
		}
	}
	switch s.phase {
	case running:
		wake(st.turnRuns)
	case ended:
		close(st.changed)
		st.changed = make(chan struct{})
	}
	if due := s.due(now); due.IsZero() {
		delete(st.due, s.info.ID)
	} else if !due.Equal(st.due[s.info.ID]) {
		st.due[s.info.ID] = due
		wake(st.rescheduled)
	}
}

// wake leaves a token for the task that waits on a channel, unless one is there.
func wake(task chan<- struct{}) {
	select {
	case task <- struct{}{}:
	default:
	}
}

// askForRead has the engine Load a session. Its events are ignored until then, since the read covers them.
// From since on, the session is known to have been at work on this server.
func (st *State) askForRead(s *session, directory string, since time.Time) {
	s.liveSince = moment.Earliest(s.liveSince, since, st.gapStart)
	if s.knowledge != requested {
		s.knowledge = requested
		st.say(s.info.ID, fact.Unread{Directory: directory})
	}
}

// lose marks the start or the end of a gap in the events. OpenCode replays none,
// so no session is trusted again until it has been read.
func (st *State) lose() {
	for _, s := range st.sessions {
		s.knowledge, s.missed = stale, 0
	}
	clear(st.due)
}

// noteGap takes the time at which the last connection was last heard, which is zero if there was none.
func (st *State) noteGap(lastHeard time.Time) {
	if !lastHeard.IsZero() {
		st.gapStart = moment.Later(st.started, moment.Earliest(st.gapStart, lastHeard.Add(-st.lag-gapMargin)))
	}
}

// tick handles the deadlines that have passed, and returns the next one or the zero time.
func (st *State) tick(now time.Time) (next time.Time) {
	st.order.Lock()
	defer st.order.Unlock()
	st.mu.Lock()
	defer st.mu.Unlock()
	for id, due := range st.due {
		if due.After(now) {
			continue
		}
		delete(st.due, id)
		if s := st.sessions[id]; (s.phase == starting || s.phase == suspended) && !s.startBy.After(now) {
			// Only a read can tell a turn that will not start from a folder that is slow to load.
			st.askForRead(s, s.info.Location.Directory, s.since)
		} else {
			st.settle(s, now)
		}
	}
	for _, due := range st.due {
		next = moment.Earliest(next, due)
	}
	return next
}
