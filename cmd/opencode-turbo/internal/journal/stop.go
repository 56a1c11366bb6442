package journal

import (
	"context"
	"errors"
	"time"
)

// Detached is the mode of the process that keeps OpenCode 2's turns going after their terminal has closed.
const Detached = "detached"

// canStop reports whether `turbo stop` acts on the turn. It also ends a running
// turn of a detached process, which has no terminal in which to press Esc.
func (w Wrapper) canStop(turn Turn) bool {
	return turn.State == Recovering || w.Mode == Detached && turn.State.InTurn()
}

// ErrNothingPending is Stop's answer for a session that has no recovery to cancel.
var ErrNothingPending = errors.New("no recovery is pending")

var errSuspended = errors.New("a suspended wrapper cannot answer")

// Stop cancels the session's pending recovery, and returns the session as it then
// stands. Its error is nil only once the journal shows the turn as stopped.
func (j Journal) Stop(ctx context.Context, session Session) (Session, error) {
	return j.stop(ctx, stopRequest, session, func(s Session) bool { return s.Wrapper.canStop(s.Turn) })
}

// Interrupt is Stop, and also ends a turn that runs under any wrapper.
func (j Journal) Interrupt(ctx context.Context, session Session) (Session, error) {
	return j.stop(ctx, interruptRequest, session, func(s Session) bool { return s.State.InTurn() })
}

func (j Journal) stop(ctx context.Context, r request, session Session, canStop func(Session) bool) (Session, error) {
	if _, waits := session.leftByServe(""); waits {
		return j.stopAbandoned(ctx, session)
	}
	if session.State == Suspended {
		return session, errSuspended
	}
	if !canStop(session) {
		return session, ErrNothingPending
	}
	prompt := session.Prompt
	now, err := j.ask(ctx, r, session, func(s Session) bool { return s.Prompt != prompt || !canStop(s) })
	if err == nil && (now.Prompt != prompt || now.State != Stopped) {
		err = ErrNothingPending
	}
	return now, err
}

// stopAbandoned ends a turn in the journal, so that the next `serve` leaves it alone.
func (j Journal) stopAbandoned(ctx context.Context, session Session) (Session, error) {
	unlock, err := j.LockTakeOvers(ctx)
	if err != nil {
		return session, err
	}
	if session, err = j.Find(session.Session); err != nil {
		unlock()
		return session, err
	}
	if _, waits := session.leftByServe(""); !waits {
		unlock()
		return j.Stop(ctx, session)
	}
	defer unlock()
	writer := newWriter(j)
	defer writer.close()
	now := time.Now()
	session.Turn = session.end(Stopped, "recovery cancelled", now)
	return session, writer.append(Entry{At: now, Wrapper: session.Wrapper, Turn: session.Turn})
}
