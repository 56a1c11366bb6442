package opencode1

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// countdownHorizon is how far back a session with a countdown is looked for.
const countdownHorizon = 8 * 24 * time.Hour

// fetch reads a session's history.
func (a *adapter) fetch(ctx context.Context, directory, id string) (h history, err error) {
	h.directory = directory
	if h.Reading, err = a.client.Read(ctx, directory, id); err != nil {
		return h, err
	}
	if h.Session.ID != id {
		return h, opencode.ErrUnknownAPI
	}
	if h.Status.Running() {
		if h.requests, err = a.client.Requests(ctx, directory); err != nil {
			return h, err
		}
	}
	h.todos, err = a.client.Todos(ctx, directory, id)
	return h, err
}

// load reads a session. If the read has overtaken a prompt's events, it waits for
// them and reads again, since only they show that the turn is this server's.
func (a *adapter) load(ctx context.Context, directory, id string) error {
	for awaited := ""; ; {
		unheard, err := a.loadUnlessAhead(ctx, directory, id, awaited)
		if unheard == "" {
			return err
		}
		awaited = unheard
		if err := a.awaitEvents(ctx, directory); err != nil {
			a.log.Warn("a session is read without its events", "session", id, "reason", err)
		}
	}
}

// loadUnlessAhead reports nothing if the read shows a prompt whose events are yet to be awaited, and returns that prompt's id.
func (a *adapter) loadUnlessAhead(ctx context.Context, directory, id, awaited string) (unheard string, err error) {
	a.order.Lock()
	defer a.order.Unlock()
	h, err := a.fetch(ctx, directory, id)
	gone := a.isGone(ctx, directory, id, err)
	a.with(func(t *translator, now time.Time) {
		switch {
		case gone:
			t.deleted(id)
		case err != nil:
		case t.unheardPrompt(h.Reading) == "", t.unheardPrompt(h.Reading) == awaited:
			t.read(now, h)
		default:
			unheard = t.unheardPrompt(h.Reading)
		}
	})
	return unheard, err
}

// reason says why a catch-up reads a session.
type reason int

const (
	// changed is a session that may belong to another OpenCode process.
	changed reason = iota
	wanted
	running
)

// catchUp reads the sessions of a folder that may have changed while the stream was down.
func (a *adapter) catchUp(ctx context.Context, directory string, order fact.CatchUp) error {
	a.order.Lock()
	defer a.order.Unlock()
	reasons, err := a.candidates(ctx, directory, order)
	if err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(reasons)) {
		h, err := a.fetch(ctx, directory, id)
		gone := a.isGone(ctx, directory, id, err)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		a.with(func(t *translator, now time.Time) {
			switch {
			case gone:
				t.deleted(id)
				return
			case err == nil && reasons[id] == changed && t.sessions[id] == nil && !t.promptedInGap(h.Reading):
				return
			}
			s := t.session(cmp.Or(directory, h.Session.Directory), id)
			s.crashed = s.crashed || order.AfterCrash
			if reasons[id] == running {
				s.activeSince = t.gapStart
			}
			switch {
			case err != nil:
				a.log.Warn("a session could not be read", "session", id, "reason", err)
				t.unread(s)
			case t.unheardPrompt(h.Reading) != "":
				t.unread(s) // a Load can wait for its events
			default:
				t.read(now, h)
			}
		})
	}
	return nil
}

// candidates lists the sessions that a catch-up reads.
func (a *adapter) candidates(ctx context.Context, directory string, order fact.CatchUp) (map[string]reason, error) {
	var since time.Time
	var searched bool
	named := slices.Clone(order.Sessions)
	a.with(func(t *translator, _ time.Time) {
		t.setGapStart(order.Since)
		since, searched = t.gapStart, a.searched[directory]
		for id, s := range t.sessions {
			if s.directory == directory && (s.unfinished() || s.knowledge == unread) {
				named = append(named, id)
			}
		}
	})
	statuses, err := a.client.Running(ctx, directory)
	if err != nil {
		return nil, err
	}
	sessions, err := a.client.SessionsSince(ctx, directory, since)
	if err != nil {
		return nil, err
	}
	reasons := map[string]reason{}
	for _, session := range sessions {
		reasons[session.ID] = changed
	}
	if !searched {
		// Later catch-ups need not look back, since a new mark changes its session.
		if sessions, err = a.client.SessionsSince(ctx, directory, since.Add(-countdownHorizon)); err != nil {
			return nil, err
		}
	}
	a.with(func(_ *translator, now time.Time) {
		a.searched[directory] = true
		for _, session := range sessions {
			if session.Metadata.Countdown.Due.Time().After(now) {
				named = append(named, session.ID)
			}
		}
	})
	for _, id := range named {
		reasons[id] = wanted
	}
	for id := range statuses {
		reasons[id] = running
	}
	return reasons, nil
}
