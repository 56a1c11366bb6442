package notify

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// steadyDelay is how long an occasion must last: --auto answers a permission by itself.
	steadyDelay = time.Second
	// lookInterval is the least time between two snapshots, so that a fast stream costs little.
	lookInterval = steadyDelay / 2
	// catchUpDelay is how long a supervisor may take to learn how a turn stands that it takes over.
	catchUpDelay = 3 * time.Second
)

// Watch calls deliver for each notice until ctx ends, and then for any that were still settling.
func Watch(ctx context.Context, source status.Source, deliver func(Notice)) {
	w := watcher{began: time.Now()}
	for changes := source.Changes(ctx); ; {
		delay := steadyDelay
		if ctx.Err() != nil {
			delay = 0
		}
		notices, settling := w.look(source.Snapshot(), time.Now().Round(0), delay)
		for _, notice := range notices {
			deliver(notice)
		}
		if delay == 0 {
			return
		}
		select {
		case <-ctx.Done():
		case <-time.After(lookInterval):
		}
		if !settling {
			select {
			case <-ctx.Done():
			case <-changes:
			}
		}
	}
}

// watcher remembers each session's newest turn.
type watcher struct {
	began time.Time
	turns map[string]turn
}

// turn is what has been noticed of one turn.
type turn struct {
	id string
	// newsFrom is set for a turn that began before the watcher. A wait or a fallback
	// seen before then is not news: the wrapper that had the turn has told of it.
	newsFrom time.Time
	// since holds the occasions that hold now, each with its start.
	since map[occasion]time.Time
	sent  map[occasion]bool
}

// look returns the notices whose occasions have lasted for delay, and whether others soon may have.
func (w *watcher) look(snapshot status.Snapshot, now time.Time, delay time.Duration) (notices []Notice, settling bool) {
	before := w.turns
	w.turns = map[string]turn{}
	for _, session := range snapshot.Sessions {
		if session.Foreign || session.Old {
			continue
		}
		t, holding := before[session.ID], occasions(session, now)
		if id := cmp.Or(session.PromptID, session.Started.String()); t.id != id {
			t = turn{id: id, sent: map[occasion]bool{}}
			if session.Started.Before(w.began) {
				t.newsFrom = now.Add(catchUpDelay)
			}
		}
		t.follow(holding, now)
		for _, o := range holding {
			switch {
			case t.sent[o]:
			case (o.event == Waiting || o.event == Fallback) && now.Before(t.newsFrom):
				t.sent[o] = true
			case now.Sub(t.since[o]) < delay && o.event != Fallback: // a fallback has happened, however briefly
				settling = true
			default:
				t.sent[o] = true
				notice := newNotice(o.event, message(o.event, session, now), session, now)
				notice.Echo = notice.Echo || snapshot.Following
				notice.Limit = limitBehind(o.event, session, snapshot.Limits, now)
				notices = append(notices, notice)
			}
		}
		w.turns[session.ID] = t
	}
	return notices, settling
}

// follow notes which occasions hold now.
func (t *turn) follow(holding []occasion, now time.Time) {
	since := map[occasion]time.Time{}
	for _, o := range holding {
		since[o] = cmp.Or(t.since[o], now)
	}
	t.since = since
	maps.DeleteFunc(t.sent, func(o occasion, _ bool) bool { return o.recurs() && since[o].IsZero() })
}
