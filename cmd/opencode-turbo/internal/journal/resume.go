package journal

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// CanResume reports whether F5 could do anything for the turn: end a wait or a stall, or continue it.
func (t Turn) CanResume() bool {
	waits := t.State == Recovering || t.State == Retrying || t.State == Working && t.Warning != ""
	return waits || t.State == Stopped || t.State.LeftUndone()
}

// takesResume reports whether the wrapper whose last line this is obeys `turbo resume` for the turn.
func (e Entry) takesResume() bool { return e.CanResume() && e.Left.IsZero() }

// Resumption names the turn for a supervisor that is to do what F5 does.
func (t Turn) Resumption() status.Turn {
	return status.Turn{Directory: t.Folder, SessionID: t.Session, PromptID: t.Prompt, Resume: true}
}

// AwaitsResume reports whether `turbo resume --all` takes the turn: it was left undone
// in the last day, and not because the user stopped it or set a limit that it reached.
func (t Turn) AwaitsResume(now time.Time) bool {
	byUser := t.State == Unfinished && !t.BrokeOff
	return t.State.LeftUndone() && !byUser && now.Sub(t.Since) <= listedFor
}

// AwaitingResume returns the sessions whose turn AwaitsResume, the oldest first.
func (j Journal) AwaitingResume(now time.Time) ([]Session, error) {
	sessions, err := j.sessionsSince(now.Add(-listedFor))
	sessions = slices.DeleteFunc(sessions, func(s Session) bool { return !s.AwaitsResume(now) })
	slices.SortStableFunc(sessions, func(a, b Session) int { return a.Started.Compare(b.Started) })
	return sessions, err
}

// ErrNotResumable is about a turn that is done, at work, or waiting for the user's answer.
var ErrNotResumable = errors.New("there is nothing to resume")

// ErrNoWrapper is about a turn that no live wrapper has, so that the caller must start one.
var ErrNoWrapper = errors.New("no wrapper has the session")

// AskToResume hands the turn to the live wrapper that has it, and returns once that has taken the request.
func (j Journal) AskToResume(ctx context.Context, session Session) error {
	switch {
	case session.Live && isSuspended(session.Wrapper.PID):
		return errSuspended
	case !session.CanResume():
		return ErrNotResumable
	case !session.Live:
		return ErrNoWrapper
	}
	taken := false
	_, err := j.ask(ctx, resumeRequest, session, func(now Session) bool {
		_, err := os.Stat(j.requestPath(resumeRequest, session.Turn))
		taken = err != nil
		return taken || !now.Live
	})
	if err == nil && !taken {
		return ErrNoWrapper // it was about to end, as a `run` is after a failure
	}
	return err
}

// Outdated records that a session has had a newer prompt than the turn's, where no wrapper saw it.
func (r *Recorder) Outdated(turn status.Turn, now time.Time) {
	r.flush()
	session, err := r.writer.journal.Find(turn.SessionID)
	if err == nil && session.Prompt == turn.PromptID && session.State != Done && session.State != Replaced {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.write(Entry{At: now, Turn: session.replaced(now)})
	}
}
