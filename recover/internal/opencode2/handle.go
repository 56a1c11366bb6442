package opencode2

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/moment"
	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// receive takes one event, and reports whether it was a delta. start runs a task in the background.
func (a *adapter) receive(data []byte, start func(task func(context.Context))) (delta bool) {
	e, err := a.api.DecodeEvent(data)
	// An event that is not read may give a field's name another meaning.
	if err != nil && (e.Type == "" || isRead(e.Type)) && !a.api.Tolerate(err, "event "+e.Type) {
		return false
	}
	a.afterRead(func() {
		if task := a.handle(&e, time.Now()); task != nil {
			start(task)
		}
	})
	return slices.Contains(deltaEvents, e.Type)
}

// handle applies an event, while the caller holds mu. It may return a task that the
// event calls for, which needs the server and so must not hold up the events after it.
func (a *adapter) handle(e *v2.Event, now time.Time) (task func(context.Context)) {
	st := a.State
	if st.unusable != "" {
		return nil
	}
	// On a server whose clock is behind ours, what we have seen happen is still not Old.
	if e.Created != 0 {
		st.started, st.lag = moment.Earliest(st.started, e.Created.Time()), max(now.Sub(e.Created.Time()), 0)
	}
	id := cmp.Or(e.Data.SessionID, e.Data.Form.SessionID, e.Data.Info.Metadata.SessionID, e.Data.Info.SessionID)
	readMCPServers := func(ctx context.Context) { a.readMCPServers(ctx, e.Location.Directory) }
	if e.Type == "session.step.started" && st.mcpServers[e.Location.Directory] == nil {
		st.mcpServers[e.Location.Directory], task = map[string]string{}, readMCPServers
	}
	switch {
	case strings.HasPrefix(e.Type, "session.") && id == "":
		a.api.WarnOnce("an event of OpenCode's names no session", e.Type)
	case slices.Contains(deltaEvents, e.Type):
		st.wrote(st.session(id), e)
	case serverEvents[e.Type] != nil:
		serverEvents[e.Type](st, e, now)
	case e.Type == "mcp.status.changed":
		return readMCPServers
	case isRead(e.Type):
		if repair := st.apply(id, e, now); repair != nil {
			return func(ctx context.Context) {
				err := a.Perform(ctx, *repair).Err
				a.log.Info("a message of ours outlasted its turn and was taken back", "session", id, "error", err)
			}
		}
	case strings.HasPrefix(e.Type, "session.") && !slices.Contains(unusedEvents, e.Type):
		a.api.WarnOnce("an event of OpenCode's is not known", e.Type)
	}
	return task
}

// apply takes one of sessionEvents or turnEvents. If the event shows that a message
// of ours is undoing a stop, it returns what to do about that.
func (st *State) apply(id string, e *v2.Event, now time.Time) (repair *fact.Command) {
	change, isStored := turnEvents[e.Type]
	if !isStored {
		change = sessionEvents[e.Type]
	}
	// A form or a shell may belong to no session.
	if !strings.HasPrefix(id, "ses") {
		return nil
	}
	s := st.session(id)
	if s.knowledge != current {
		st.askForRead(s, e.Location.Directory, e.Created.Time())
		return nil
	}
	if isStored && (s.covers(e) || e.MessageID() == s.end.Position) {
		return nil
	}
	wasRunning := s.phase == running
	change(s, e)
	s.missed = 0
	if wasRunning && s.phase == ended && st.inBackground(s) {
		s.announceBy = now.Add(announceTimeout)
	}
	st.settle(s, now)
	return s.upholdStop(e)
}

// covers reports whether a read has already counted what the event says.
func (s *session) covers(e *v2.Event) bool {
	return e.Created != 0 && e.Created.Time().Before(s.readUpTo)
}

// inBackground reports whether s is a subagent's session whose end OpenCode will tell its parent in a message, since no
// call waits for it. A parent that is still writing its answer may end before that message, just like one that has ended.
func (st *State) inBackground(s *session) bool {
	parent := st.sessions[s.info.ParentID]
	if parent == nil || s.end.Outcome == fact.Stopped {
		return false
	}
	return parent.step == nil || !slices.ContainsFunc(parent.step.calls, func(c *call) bool { return !c.ended })
}

func (st *State) created(e *v2.Event, now time.Time) {
	s, data := st.session(e.Data.SessionID), &e.Data
	if s.knowledge == current {
		return
	}
	s.info = v2.Session{
		ID: data.SessionID, ParentID: data.ParentID, Title: data.Title, Agent: data.Agent,
		Location: data.Location, Model: data.Model, Metadata: readMarks(data.Metadata),
	}
	s.knowledge = current
	st.settle(s, now)
}

// wrote is the frequent path, so it does not work out the session's other facts.
func (st *State) wrote(s *session, e *v2.Event) {
	if s.knowledge != current {
		st.askForRead(s, e.Location.Directory, e.Created.Time())
		return
	}
	working, isWorking := s.told.progress.(fact.Working)
	if s.step == nil || s.step.done || !isWorking {
		return
	}
	s.step.written.Add(e.Data.Delta + e.Data.Text)
	working.Tokens = s.step.written.Tokens()
	s.told.progress = working
	st.say(s.info.ID, fact.Wrote{Tokens: working.Tokens})
}

func (st *State) deleted(e *v2.Event, _ time.Time) {
	st.forget(e.Data.SessionID)
	st.say(e.Data.SessionID, fact.Deleted{})
}

func (st *State) reloaded(e *v2.Event, _ time.Time) {
	st.say("", fact.Reloaded{Directory: e.Location.Directory})
}

func (st *State) shellEnded(e *v2.Event, now time.Time) {
	for _, s := range st.sessions {
		if sh := s.shell(e.Data.ID); sh != nil && sh.announceBy.IsZero() {
			sh.announceBy = now
			if sh.kind == inBackground {
				sh.announceBy = now.Add(announceTimeout)
			}
			st.settle(s, now)
		}
	}
}
