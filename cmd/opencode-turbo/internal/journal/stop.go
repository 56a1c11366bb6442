package journal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"
)

const (
	stopSuffix = ".stop"
	// stopPollInterval is how often a wrapper looks for a request to stop, and it looks only while it has something to stop.
	stopPollInterval = 500 * time.Millisecond
	// StopTimeout is how long a request to stop holds. It is short, so that one
	// whose command was killed cannot cancel a later recovery.
	StopTimeout = 5 * time.Second
	// answerPollInterval is how often Stop looks for the wrapper's answer.
	answerPollInterval = 100 * time.Millisecond
)

// A request to stop is an empty file. It needs no address, password or signal,
// so it reaches a wrapper in any mode and on any system, and can reach nothing else.
func (j Journal) stopPath(turn Turn) string {
	return j.path(keyOf(turn.Session+" "+turn.Prompt) + stopSuffix)
}

func (j Journal) stopAsked(turn Turn) bool {
	info, err := os.Stat(j.stopPath(turn))
	return err == nil && time.Since(info.ModTime()) < StopTimeout
}

// Detached is the mode of the process that keeps OpenCode 2's turns going after their terminal has closed.
const Detached = "detached"

// canStop reports whether `turbo stop` acts on the turn. It also ends a running
// turn of a detached process, which has no terminal in which to press Esc.
func (w Wrapper) canStop(turn Turn) bool {
	return turn.State == Recovering || w.Mode == Detached && turn.State.InTurn()
}

func (r *Recorder) obeyStops(supervisor Supervisor) {
	for _, last := range r.openTurns() {
		if !last.Wrapper.canStop(last.Turn) || !r.writer.journal.stopAsked(last.Turn) {
			continue
		}
		r.log.Info("turbo stop", "session", last.Session)
		if last.Wrapper.Mode == Detached {
			supervisor.Stop(last.Session)
		} else {
			supervisor.Cancel(last.Session)
		}
	}
}

// ErrNothingPending is Stop's answer for a session that has no recovery to cancel.
var ErrNothingPending = errors.New("no recovery is pending")

// Stop cancels the session's pending recovery, and returns the session as it then
// stands. Its error is nil only once the journal shows the turn as stopped.
func (j Journal) Stop(ctx context.Context, session Session) (Session, error) {
	if _, waits := session.leftByServe(""); waits {
		return j.stopAbandoned(ctx, session)
	}
	if !session.Wrapper.canStop(session.Turn) {
		return session, ErrNothingPending
	}
	asked := session.Turn
	if err := os.WriteFile(j.stopPath(asked), nil, 0o600); err != nil {
		return session, err
	}
	defer os.Remove(j.stopPath(asked))
	for {
		select {
		case <-ctx.Done():
			return session, fmt.Errorf("its wrapper (pid %d) has not answered, and may be suspended", session.Wrapper.PID)
		case <-time.After(answerPollInterval):
		}
		now, err := j.Find(asked.Session)
		switch {
		case err != nil:
			return session, err
		case now.Prompt == asked.Prompt && now.State == Stopped:
			return now, nil
		case now.Prompt != asked.Prompt || !now.Wrapper.canStop(now.Turn):
			return now, ErrNothingPending
		}
	}
}

// stopAbandoned ends a turn in the journal, so that the next `serve` leaves it alone.
func (j Journal) stopAbandoned(ctx context.Context, session Session) (Session, error) {
	unlock, err := j.lockTakeOvers(ctx)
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
