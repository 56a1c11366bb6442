package run

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/child"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/mode/launch"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/notify"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// stopPatience is how long a stop must last, for another wrapper's abort to be followed by its prompt.
	stopPatience = 3 * time.Second
	// silencePatience is how long a prompt may have been answered with no sign of a turn.
	silencePatience = 15 * time.Second
	// offlinePatience is how long the server may be out of reach.
	offlinePatience = 2 * time.Minute
	abortPatience   = 5 * time.Second
)

// outcome waits for the turn's real end, which `run --attach` does not report: it
// exits 0 on a failure, and leaves the turn running on Ctrl-C.
func (r *supervisedRun) outcome(ctx context.Context, client *child.Child) (code int, reason string) {
	var serverEnded <-chan struct{}
	if r.server != nil {
		serverEnded = r.server.Ended()
	}
	judging, stopJudging := context.WithCancel(ctx)
	defer stopJudging()
	failure := make(chan string, 1)
	go func() { failure <- r.awaitEnd(judging) }()

	select {
	case reason = <-failure:
		if ctx.Err() != nil {
			break
		}
		if !r.proxy.Answered() {
			r.abandon(strings.TrimPrefix(reason, "failed: "))
			return launch.ExitFailed, reason
		}
		go r.proxy.Finish(reason == "")
		select {
		case <-client.Ended():
		case <-ctx.Done():
			return launch.ExitFailed, ""
		}
		if reason != "" {
			return launch.ExitFailed, reason
		}
		return client.Code(), ""
	case <-serverEnded:
		reason = "OpenCode's server died in the middle of the run"
		r.abandon(reason)
		return launch.ExitFailed, reason
	case <-client.Ended():
		// Ctrl-C reaches the client too, and may end it before we are told.
		select {
		case <-ctx.Done():
		case <-time.After(50 * time.Millisecond):
		}
		if code = client.Code(); r.proxy.Session() == "" {
			return code, "" // it found fault with the arguments, and has said so
		}
	case <-ctx.Done():
	}
	if cause, ok := errors.AsType[interruption](context.Cause(ctx)); ok && cause.code == launch.ExitDeadline {
		r.abandon(cause.reason)
	}
	r.stopTurn()
	return cmp.Or(code, launch.ExitFailed), ""
}

func (r *supervisedRun) abandon(reason string) {
	r.Deliver(notify.Abandoned(r.Snapshot().Session(r.proxy.Session()), reason))
}

// awaitEnd returns why the turn did not finish, or "" if it did.
func (r *supervisedRun) awaitEnd(ctx context.Context) string {
	var lasting struct {
		link  status.Link
		state status.State
		since time.Time
	}
	for changes := r.Changes(ctx); ctx.Err() == nil; {
		snapshot := r.Snapshot()
		session := snapshot.Session(r.proxy.Session())
		if lasting.link != snapshot.Link || lasting.state != session.State {
			lasting.link, lasting.state, lasting.since = snapshot.Link, session.State, r.Now()
		}
		switch lasted := r.Now().Sub(lasting.since); {
		// The first try has to end, unless OpenCode means to wait for days.
		case !r.proxy.Answered() && (session.State != status.Failed || session.Next.IsZero()):
			lasting.since = r.Now()
		case snapshot.Link != status.Online:
			if snapshot.Link == status.Unsupported || lasted > offlinePatience {
				r.abandon(snapshot.LinkProblem)
				return "failed: " + snapshot.LinkProblem
			}
		case session.State == status.Done, session.Refused:
			return "" // plain `run` too exits 0 after it has refused a permission
		case session.State == status.Failed:
			return strings.TrimSuffix("failed: "+session.Cause+": "+session.Detail, ": ")
		case session.State == status.Stopped && lasted > stopPatience:
			return "the turn was stopped before it finished"
		case session.State == status.Ready && lasted > silencePatience:
			return "failed: the prompt started no turn"
		}
		time.Sleep(20 * time.Millisecond) // or each delta would cost a snapshot
		select {
		case <-changes:
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
	return "interrupted"
}

// stopTurn is the user's own stop. It also ends the turn's tools, which would outlive the server.
func (r *supervisedRun) stopTurn() {
	id := r.proxy.Session()
	if id == "" {
		return
	}
	r.Cancel(id)
	ctx, cancel := context.WithTimeout(context.Background(), abortPatience)
	defer cancel()
	if err := r.client.Abort(ctx, r.Snapshot().Session(id).Directory, id); err != nil {
		r.Log.Warn("request failed", "reason", err)
	}
}
