package journal

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// maxRestarts is how many restarts may take up a turn with no model step between them.
	maxRestarts = 3
	// lockRetryInterval is how often the lock on take-overs is tried.
	lockRetryInterval = 50 * time.Millisecond
)

// Serves reports whether the mode is one that takes up its turns after a restart.
func Serves(mode string) bool { return mode == "serve" || mode == "web" }

// LockTakeOvers keeps two processes from deciding about one turn at the same time.
func (j Journal) LockTakeOvers(ctx context.Context) (unlock func(), err error) {
	lock := flock.New(j.path("takeover"))
	if _, err := lock.TryLockContext(ctx, lockRetryInterval); err != nil {
		return nil, err
	}
	return func() { lock.Close() }, nil
}

// leftByServe returns the last line of a `serve` that ended during the turn, if
// nobody has ended the turn or taken it over since. A wrapper that has joined the
// server at ownURL does not count: the wrappers of one server agree on who acts.
func (s Session) leftByServe(ownURL string) (Entry, bool) {
	at := slices.IndexFunc(s.lasts, func(e Entry) bool { return Serves(e.Wrapper.Mode) })
	if at < 0 {
		return Entry{}, false
	}
	last := s.lasts[at]
	for i, line := range s.lasts {
		server := line.Wrapper.Server
		changed := i <= at && (!line.State.InTurn() || server.URL != last.Wrapper.Server.URL)
		watches := s.alive[line.Wrapper.ID] && line.Left.IsZero() && line.State.InTurn() && (server.Kind != Joined || server.URL != ownURL)
		if changed || watches {
			return last, false
		}
	}
	// OpenCode 2's service resumes a running turn by itself.
	return last, !s.alive[last.Wrapper.ID] && (last.Wrapper.Server.Kind == Hosted || last.State == Recovering)
}

// TakeOvers returns the turns that an earlier run of this `serve` left unfinished,
// and records them as this wrapper's, so that no other takes them too. A turn
// that has reached a bound is recorded as failed instead. mayRunElsewhere
// reports whether some server that the journal does not know may have resumed a turn.
func (r *Recorder) TakeOvers(ctx context.Context, settings config.Recover, now time.Time, mayRunElsewhere func(Turn) bool) ([]recovery.Turn, error) {
	journal, self := r.writer.journal, r.self()
	if _, err := os.Stat(string(journal)); err != nil || !settings.Enabled {
		return nil, nil
	}
	unlock, err := journal.LockTakeOvers(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	sessions, err := journal.Sessions()
	if err != nil {
		return nil, err
	}
	var taken []recovery.Turn
	for _, session := range sessions {
		last, left := session.leftByServe(self.Server.URL)
		if !left || !self.succeeds(last.Wrapper) {
			continue
		}
		cutOff := last.State != Recovering
		// A countdown counts from when it was due, so that a long one is not too old before its end.
		recent := now.Sub(last.seenUntil()) <= settings.MaxWait || !cutOff && now.Sub(last.Next) <= settings.MaxWait
		if !recent || cutOff && (!settings.RestartOnCrash || mayRunElsewhere(last.Turn)) {
			continue
		}
		if takeOver, ok := r.takeOver(session.Story(now), last, settings, now); ok {
			taken = append(taken, takeOver)
		}
	}
	r.wakeUp()
	return taken, nil
}

// succeeds reports whether w is a new run of the same `serve`. Another one may have other settings and keys.
func (w Wrapper) succeeds(earlier Wrapper) bool {
	return w.Server.Generation == earlier.Server.Generation && (w.Folder == earlier.Folder || w.Server.URL == earlier.Server.URL)
}

// takeOver records that the turn is taken up, or why it is not. A turn whose line
// cannot be written is not taken, since nothing would then end a loop of crashes.
func (r *Recorder) takeOver(story Story, last Entry, settings config.Recover, now time.Time) (recovery.Turn, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	entry := Entry{At: now, Turn: last.Turn}
	entry.Recoveries = max(story.Recoveries, story.restarts)
	takeOver := recovery.Turn{Directory: last.Folder, SessionID: last.Session, PromptID: last.Prompt, Used: status.Used{Attempts: story.inARow, Recoveries: entry.Recoveries}}
	// A countdown that is not yet due has sent nothing, so it cannot be what ended the server.
	if last.State == Recovering && last.Next.After(now) {
		return takeOver, r.writeNow(entry)
	}

	const cause = "serve ended"
	var bound string
	switch {
	case story.fruitlessRestarts >= min(maxRestarts, settings.MaxAttempts):
		bound = fmt.Sprintf("%d restarts brought no progress", story.fruitlessRestarts)
	case entry.Recoveries >= settings.MaxPerPrompt && last.State != Recovering, story.restarts >= settings.MaxPerPrompt:
		bound = fmt.Sprintf("%d recoveries for one prompt", entry.Recoveries)
	}
	if bound != "" {
		r.log.Warn("not taken up after the restart", "session", last.Session, "reason", bound)
		entry.Turn, entry.Failure = entry.end(Failed, bound, now), &Failure{Model: last.Model, Cause: cause, Response: "gave up: " + bound}
		r.write(entry)
		return takeOver, false
	}
	entry.Restart = true
	if last.State != Recovering {
		entry.Turn = entry.end(Recovering, cause, now)
	}
	return takeOver, r.writeNow(entry)
}

// writeNow is write for a line that is untrue unless it is written at once.
func (r *Recorder) writeNow(entry Entry) bool {
	written := r.write(entry)
	if !written {
		r.unwritten = r.unwritten[:len(r.unwritten)-1]
		delete(r.last, entry.Session)
	}
	return written
}

// StopRunningTurns records that the user has ended the turns that run, so that no restart continues them.
func (r *Recorder) StopRunningTurns(cause string, now time.Time) {
	r.flush()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, entry := range r.open() {
		if entry.State != Recovering {
			r.write(Entry{At: now, Turn: entry.end(Stopped, cause, now)})
		}
	}
}
