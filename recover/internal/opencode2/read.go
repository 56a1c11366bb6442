package opencode2

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/moment"
	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

const (
	// pageSize is small because a message holds the whole output of its tools.
	pageSize = 20
	// wholeTurn is the most pages that are read of one turn, and newestPage is enough to see how it stands.
	wholeTurn, newestPage = 10, 1
	// folderTimeout bounds the wait for a detail that the server gives only once it has loaded a folder.
	folderTimeout = 2 * time.Second
	// longestEventDelay is how far the handling of events may be behind a read.
	longestEventDelay = 30 * time.Second
)

// reading is one read of a session.
type reading struct {
	info v2.Session
	// messages are the newest ones, oldest first.
	messages []v2.Message
	inbox    []v2.InboxItem
	// active means that the server ran a turn in the session at some time during the read.
	active       bool
	newestSwitch string
	// goal is set by readGoal, and so is earlier, which has the goal's messages from before the others.
	goal    v2.Goal
	earlier []v2.Message
}

func (r reading) holds(id string) bool {
	return slices.ContainsFunc(r.messages, func(m v2.Message) bool { return m.ID == id })
}

// read reads a session back to a message that is farEnough, or to the limit on pages.
// It takes several requests, in an order in which nothing that moves meanwhile is missed.
func (a *adapter) read(ctx context.Context, id string, pages int, farEnough func(v2.Message) bool) (r reading, err error) {
	// This comes first too, because only its answer tells that the session is gone.
	before, err := a.api.Session(ctx, id)
	if err != nil {
		return r, err
	}
	if r.inbox, err = a.api.Inbox(ctx, id); err != nil {
		return r, err
	}
	if r.messages, err = a.readMessages(ctx, id, "", pages, farEnough); err != nil {
		return r, err
	}
	active, err := a.api.Active(ctx)
	if err != nil {
		return r, err
	}
	if r.info, err = a.api.Session(ctx, id); err != nil {
		return r, err
	}
	r.info.ID = id
	r.active = active[id] || r.info.Time.Idle != before.Time.Idle
	if loan := r.info.Metadata.Loan; loan.Version != 0 {
		newest, err := a.api.NewestMessage(ctx, id, "model-switched")
		r.newestSwitch = newest.ID
		// Another wrapper may have given the model back since the session was read.
		// The fallback beside a newer switch would then pass for the user's own choice.
		if loan.Switch != "" && newest.ID != loan.Switch && newest.Model.Same(loan.Own) {
			r.info.Model = newest.Model
		}
		return r, err
	}
	return r, nil
}

func isFromUser(m v2.Message) bool {
	return m.Type == "user" || roundOf(m.Type, m.Payload) == firstRound
}

// readMessages reads the messages of a type, or all if that is "", back to a page that holds one that is farEnough.
func (a *adapter) readMessages(ctx context.Context, id, kind string, pages int, farEnough func(v2.Message) bool) (messages []v2.Message, err error) {
	cursor := ""
	for range pages {
		var page []v2.Message
		if page, cursor, err = a.api.Messages(ctx, id, kind, cursor, pageSize); err != nil {
			return nil, err
		}
		messages = append(messages, page...)
		if len(page) < pageSize || slices.ContainsFunc(page, farEnough) {
			break
		}
	}
	slices.Reverse(messages)
	return messages, nil
}

// refresh is load, unless the session is current. What it did from since on, if that is not zero, is not Old.
func (a *adapter) refresh(ctx context.Context, id string, since time.Time) error {
	isCurrent := false
	a.locked(func() {
		s := a.session(id)
		if isCurrent = s.knowledge == current; !isCurrent {
			s.liveSince = moment.Earliest(s.liveSince, since)
		}
	})
	if isCurrent {
		return nil
	}
	return a.load(ctx, id)
}

// load reads a session and reports its facts.
func (a *adapter) load(ctx context.Context, id string) error {
	defer a.holdEvents()()
	var linedUp map[string]bool
	a.locked(func() {
		if known := a.sessions[id]; known != nil {
			linedUp = maps.Clone(known.linedUp)
		}
	})
	// What became of the prompt before one from the queue is news too.
	r, err := a.read(ctx, id, wholeTurn, func(m v2.Message) bool { return isFromUser(m) && !linedUp[m.ID] })
	if err == nil {
		err = a.readGoal(ctx, &r)
	}
	if err == nil && len(r.messages) == wholeTurn*pageSize && !slices.ContainsFunc(r.messages, isFromUser) {
		var first v2.Message
		first, err = a.api.NewestMessage(ctx, id, "user")
		r.earlier = append(r.earlier, first)
		slices.SortStableFunc(r.earlier, func(a, b v2.Message) int { return cmp.Compare(a.Time.Created, b.Time.Created) })
	}
	var requests []request
	if err == nil && r.active {
		requests, err = a.readRequests(ctx, id)
	}
	if err != nil {
		return err
	}
	shells := a.readShells(ctx, r.info.Location.Directory)
	jobs, err := a.api.Jobs(ctx, id)
	if err != nil {
		a.log.Info("the background jobs were not read", "reason", err)
	}

	name, _ := a.client.Name()
	a.locked(func() {
		s, now := a.session(id), time.Now()
		// All of a user's OpenCode processes share one database. What no event and no gap accounts
		// for may be another's work, or a failure that was dealt with long ago, so it is Old.
		s.oldBefore = moment.Earliest(s.liveSince, now)
		// A prompt is in the inbox a moment before its turn runs, and the read may be ahead of its event.
		aboutToStart := slices.ContainsFunc(r.inbox, func(item v2.InboxItem) bool { return now.Sub(item.Time.Created.Time()) < startTimeout })
		if s.phase != ended || r.active || aboutToStart {
			s.oldBefore = moment.Earliest(s.oldBefore, a.started)
		}
		// On a busy machine a whole turn can pass before its events are handled. Only on the
		// shared service is it safe to allow for that, since there a wrapper acts only on claims.
		if name == v2.ServiceName {
			s.oldBefore = moment.Earliest(s.oldBefore, moment.Later(a.started, now.Add(-longestEventDelay)))
		}
		// A fork's copies of messages are older than the fork.
		s.oldBefore = moment.Later(s.oldBefore, r.info.Time.Created.Time())
		s.replay(r, now)
		s.knowledge, s.requests, s.oldBefore, s.liveSince = current, requests, time.Time{}, time.Time{}
		s.setShells(shells, now)
		for _, job := range jobs {
			s.noteJob(job, now)
		}
		s.missed = 0
		// Only the read of its parent, which comes next, shows whether that has been told of a subagent's answer.
		parent := a.sessions[s.info.ParentID]
		parentUnread := s.info.ParentID != "" && (parent == nil || parent.knowledge != current)
		if parentUnread && s.phase == ended && s.end.Outcome == fact.Answered {
			s.announceBy = s.end.At.Add(announceTimeout)
		}
		a.linkCalls(s)
		a.settle(s, now)
		if parent != nil {
			a.linkCalls(parent)
			a.settle(parent, now)
		}
	})
	return nil
}

func (a *adapter) readRequests(ctx context.Context, id string) (requests []request, err error) {
	permissions, err := a.api.Permissions(ctx, id)
	if err != nil {
		return nil, err
	}
	for _, p := range permissions {
		requests = append(requests, permissionRequest(p))
	}
	forms, err := a.api.Forms(ctx, id)
	for _, f := range forms {
		requests = append(requests, formRequest(f))
	}
	return requests, err
}

// readShells returns the shells that run in a folder. A session is of use without them, so a failure is only logged.
func (a *adapter) readShells(ctx context.Context, directory string) []v2.Shell {
	ctx, cancel := context.WithTimeout(ctx, folderTimeout)
	defer cancel()
	shells, err := a.api.Shells(ctx, directory)
	if err != nil {
		a.log.Info("the running shells were not read", "reason", err)
	}
	return shells
}

// setShells takes the shells that run in the session's folder. Background work that has gone in a gap
// counts as running a little longer, until the model is told: a service that has restarted does that late.
func (s *session) setShells(all []v2.Shell, now time.Time) {
	s.shells = slices.DeleteFunc(s.shells, func(sh shell) bool {
		return sh.kind != inBackground || slices.ContainsFunc(all, func(info v2.Shell) bool { return info.ID == sh.id })
	})
	for i := range s.shells {
		s.shells[i].announceBy = cmp.Or(s.shells[i].announceBy, now.Add(announceTimeout))
	}
	for _, info := range all {
		if info.Metadata.SessionID != s.info.ID {
			continue
		}
		s.addShell(info)
		added := s.shell(info.ID)
		runsIt := func(c *call) bool { return !c.ended && c.Command == added.tool.Command }
		if added.kind == inCall && (s.step == nil || !slices.ContainsFunc(s.step.calls, runsIt)) {
			added.kind = inBackground
		}
	}
}

// linkCalls finds the sessions of a parent's open subagent calls. OpenCode stores
// that only when a call ends, so a read has to go by the title that the call gave.
func (st *State) linkCalls(parent *session) {
	if parent.step == nil {
		return
	}
	for id, child := range st.sessions {
		calls := parent.step.calls
		if child.info.ParentID != parent.info.ID || child.phase == ended || slices.ContainsFunc(calls, func(c *call) bool { return c.SessionID == id }) {
			continue
		}
		if i := slices.IndexFunc(calls, func(c *call) bool { return !c.ended && c.SessionID == "" && c.title == child.info.Title }); i >= 0 {
			calls[i].SessionID = id
		}
	}
}
