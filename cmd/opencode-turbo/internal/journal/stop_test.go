package journal

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

func TestStop(t *testing.T) {
	for name, test := range map[string]struct {
		wrapper       Wrapper
		before, after status.State
		err           error
	}{
		"a countdown":                     {tui, status.Recovering, status.Stopped, nil},
		"a countdown that has just ended": {serve, status.Recovering, status.Working, ErrNothingPending},
		"a running turn in a terminal":    {tui2, status.Working, status.Working, ErrNothingPending},
		"OpenCode's own retry":            {tui, status.Retrying, status.Retrying, ErrNothingPending},
		"a turn that has stopped":         {tui, status.Stopped, status.Stopped, ErrNothingPending},
		"a running turn in no terminal":   {detached, status.Working, status.Stopped, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJournal(t)
			a := start(t, j, test.wrapper).is(0, test.before)
			a.run(t, func(method string) {
				if test.before == test.after || (method == "Stop") != (test.wrapper == detached) {
					t.Error("the supervisor was told to", method)
				}
				a.is(1, test.after)
			})
			other := start(t, j, tui)
			other.session.ID = "ses_other"
			other.is(0, status.Recovering).run(t, func(string) { t.Error("another session was stopped") })

			session, err := j.Stop(t.Context(), find(t, j))
			if !errors.Is(err, test.err) || session.State != stateOf(test.after) {
				t.Errorf("got %s, %v", session.State, err)
			}
		})
	}
}

func TestInterruptEndsATurnThatRunsInATerminal(t *testing.T) {
	j := newJournal(t)
	a := start(t, j, tui2).is(0, status.Working)
	a.run(t, func(method string) {
		want(t, "method", method, "Stop")
		a.is(1, status.Stopped)
	})
	session, err := j.Interrupt(t.Context(), find(t, j))
	want(t, "error", err, nil)
	want(t, "state", session.State, Stopped)
}

func TestARequestThatWasNotAnsweredDoesNotLinger(t *testing.T) {
	j := newJournal(t)
	start(t, j, tui).is(0, status.Recovering) // alive and not running, as after Ctrl+Z
	ctx, cancel := context.WithTimeout(t.Context(), 2*answerPollInterval)
	defer cancel()
	session, err := j.Stop(ctx, find(t, j))
	if err == nil || !strings.Contains(err.Error(), "(pid 10) has not answered") {
		t.Errorf("got %v", err)
	}
	want(t, "asked after the command ended", j.asked(stopRequest, session.Turn), false)

	os.WriteFile(j.requestPath(stopRequest, session.Turn), nil, 0o600)
	want(t, "asked", j.asked(stopRequest, session.Turn), true)
	os.Chtimes(j.requestPath(stopRequest, session.Turn), time.Time{}, time.Now().Add(-RequestTimeout))
	want(t, "asked long after the command was killed", j.asked(stopRequest, session.Turn), false)
}
