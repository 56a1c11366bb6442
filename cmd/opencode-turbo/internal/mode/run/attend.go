package run

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// lookInterval is the least time between two snapshots, or each streamed word would cost one.
	lookInterval = 20 * time.Millisecond
	// clockInterval is the most, since the judge has timeouts.
	clockInterval = 250 * time.Millisecond
	// signalDelay is how long after the client's end a Ctrl-C that reached us both may still arrive.
	signalDelay = 50 * time.Millisecond
	stopTimeout = 5 * time.Second
)

var serverDied = ending{lost, process.ExitFailed, "OpenCode's server died in the middle of the run"}

// proxy stands between OpenCode's client and its server, and keeps the client alive until Finish.
type proxy interface {
	// Session returns the id of the session that the client has prompted, or "".
	Session() string
	// Answered reports whether the first try has ended.
	Answered() bool
	Finish(succeeded bool)
}

// program is a running program, such as a child.Child.
type program interface {
	Ended() <-chan struct{}
	Code() int
	Stop()
}

// turn is the one turn of a run, with all that it takes to see it to its end.
type turn struct {
	source status.Source
	proxy  proxy
	client program
	// clientIsServer means that the turn ends with the client.
	clientIsServer bool
	// serverEnded is nil unless the server is our own.
	serverEnded <-chan struct{}
	judge       judge
	now         func() time.Time

	// cancel drops the supervisor's pending recovery, and interrupt stops what runs in the server.
	cancel    func(sessionID string)
	interrupt func(context.Context) error
	// giveUp takes the place of cancel when the stop is the wrapper's and not the user's.
	giveUp func(sessionID, cause string)
	// endSupervision returns once the supervisor's last requests have been answered.
	endSupervision func()
	// abandon sends the notice for a failure that no snapshot shows. flushNotices
	// sends those that the present snapshot calls for, and no more after that.
	abandon      func(session status.Session, reason string)
	flushNotices func()
}

// attend waits for the turn's real end, which OpenCode's client does not report
// truthfully. It stops a turn that the run gives up on, so that the agent never
// works on after the caller was told of a failure. It returns the session as it stood before that.
func (t *turn) attend(ctx context.Context) (ending, status.Session, error) {
	end := t.await(ctx)
	session := t.source.Snapshot().Session(t.proxy.Session())
	reason := strings.TrimPrefix(end.reason, "failed: ")
	callOff := t.cancel
	if end.outcome == waitsTooLong || end.outcome == outOfTime {
		callOff = func(id string) { t.giveUp(id, reason) }
	}
	switch end.outcome {
	case finished, failed:
		return t.letClientEnd(ctx, end), session, nil
	case waitsTooLong:
		t.flushNotices() // the snapshot says Failed, but only until the stop
	case outOfTime, lost:
		t.abandon(session, reason)
	}
	return end, session, t.stop(callOff)
}

func (t *turn) await(ctx context.Context) ending {
	watching, stopWatching := context.WithCancel(context.Background())
	defer stopWatching()
	// The end of a short run is seen sooner, since the pause would be much of its time.
	began := time.Now()
	for changes := t.source.Changes(watching); ; time.Sleep(min(lookInterval, time.Since(began)/100+time.Millisecond)) {
		select {
		case <-ctx.Done():
			return endingOf(ctx)
		case <-t.serverEnded:
			return serverDied
		case <-t.client.Ended():
			return t.clientEnded(ctx)
		case <-changes:
		case <-time.After(t.lookAgainIn()):
		}
		if end := t.judge.look(t.now(), t.source.Snapshot(), t.proxy.Session(), t.proxy.Answered()); end.outcome != undecided {
			return end
		}
	}
}

// lookAgainIn is short while the snapshot shows an end and the prompt is not yet
// answered, because that answer is no change of the snapshot.
func (t *turn) lookAgainIn() time.Duration {
	if standing := t.judge.standing; !standing.answered && standing.state != status.Ready && !standing.state.InTurn() {
		return 0
	}
	return clockInterval
}

// clientEnded is for a client that has ended before Finish.
func (t *turn) clientEnded(ctx context.Context) ending {
	select {
	case <-ctx.Done():
		return endingOf(ctx)
	case <-time.After(signalDelay):
	}
	if t.proxy.Session() == "" {
		return ending{outcome: interrupted, code: t.client.Code()} // it found fault with its arguments, and has said so
	}
	if t.clientIsServer {
		return serverDied
	}
	return ending{interrupted, cmp.Or(t.client.Code(), process.ExitFailed), "`opencode run` ended before its turn did"}
}

// letClientEnd waits until the client has printed everything, however slowly its output is read.
func (t *turn) letClientEnd(ctx context.Context, end ending) ending {
	go t.proxy.Finish(end.outcome == finished)
	select {
	case <-t.client.Ended():
		end.code = cmp.Or(end.code, t.client.Code())
		return end
	case <-ctx.Done():
		return endingOf(ctx)
	}
}

// stop ends the turn as the user's own stop would. That also ends its tools,
// which would outlive a server of ours.
func (t *turn) stop(callOff func(sessionID string)) error {
	id := t.proxy.Session()
	if id == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	callOff(id)
	if err := t.interrupt(ctx); err != nil {
		return err
	}
	// The supervisor gives the user's model back once it has seen the turn end.
	for waiting := time.Now(); goesOn(t.source.Snapshot().Session(id)) && time.Since(waiting) < stopTimeout/2; {
		time.Sleep(lookInterval)
	}
	t.endSupervision()
	// A continuation that was on its way may have started the turn again.
	last, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	return t.interrupt(last)
}

func goesOn(session status.Session) bool { return session.State.InTurn() || !session.Next.IsZero() }

// endingOf returns the ending that is the cause of a context's end.
func endingOf(ctx context.Context) ending {
	end, _ := errors.AsType[ending](context.Cause(ctx))
	return end
}

// Error lets a signal's ending, or the deadline's, be the cause of a context's end.
func (e ending) Error() string { return e.reason }
