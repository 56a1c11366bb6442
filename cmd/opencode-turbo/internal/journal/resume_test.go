package journal

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

func TestAskToResume(t *testing.T) {
	for state, wanted := range map[status.State]error{
		status.Failed: nil, status.Unfinished: nil, status.Stopped: nil, status.Recovering: nil, status.Retrying: nil,
		status.Done: ErrNotResumable, status.Working: ErrNotResumable, status.NeedsYou: ErrNotResumable,
	} {
		t.Run(string(state), func(t *testing.T) {
			t.Parallel()
			j, calls := newJournal(t), make(chan string, 10)
			for _, wrapper := range []Wrapper{serve, attach} {
				start(t, j, wrapper).is(0, state).run(t, func(method string) { calls <- method })
			}
			if err := j.AskToResume(t.Context(), find(t, j)); !errors.Is(err, wanted) {
				t.Fatalf("got %v, want %v", err, wanted)
			}
			if wanted == nil {
				want(t, "call", <-calls, "TakeOver msg_1")
			}
			time.Sleep(2 * requestPollInterval)
			want(t, "more calls", len(calls), 0)
		})
	}
}

func TestAWrapperThatEndsLeavesTheResumeToTheCaller(t *testing.T) {
	j := newJournal(t)
	a := start(t, j, tui2).is(0, status.Failed)
	session := find(t, j)
	a.leaves(1)
	want(t, "asked while it lived", j.AskToResume(t.Context(), session), ErrNoWrapper)
	want(t, "asked after", j.AskToResume(t.Context(), find(t, j)), ErrNoWrapper)
}

func TestWhatAwaitsResume(t *testing.T) {
	j := newJournal(t)
	a := start(t, j, tui2)
	play := func(id string, second float64, activity status.Activity) {
		a.session.ID, a.session.Started, a.session.Activity = id, at(second), activity
		a.emit(status.Event{At: at(second)})
	}
	play("long-ago", -25*3600, status.Activity{State: status.Failed})
	play("failed", 1, status.Activity{State: status.Failed})
	play("countdown", 2, status.Activity{State: status.Recovering})
	play("empty", 3, status.Activity{State: status.Unfinished})
	play("costly", 3, status.Activity{State: status.Unfinished, ByUser: true})
	play("stopped", 4, status.Activity{State: status.Stopped})
	play("done", 5, status.Activity{State: status.Done})
	a.leaves(9)
	sessions, err := j.AwaitingResume(at(10))
	var ids []string
	for _, session := range sessions {
		ids = append(ids, session.Session)
	}
	want(t, "error", err, nil)
	want(t, "sessions", strings.Join(ids, " "), "failed countdown empty")
}
