package detached

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/monitor"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// timeline is a source whose snapshot depends on the seconds since it was made.
type timeline struct {
	start time.Time
	at    func(seconds int) status.Snapshot
}

func (l timeline) Snapshot() status.Snapshot { return l.at(int(time.Since(l.start).Seconds())) }

func (timeline) Changes(context.Context) <-chan struct{} {
	always := make(chan struct{})
	close(always)
	return always
}

func session(state status.State, foreign bool) status.Snapshot {
	return status.Snapshot{Link: status.Online, Sessions: []status.Session{{ID: "a", Foreign: foreign, Activity: status.Activity{State: state}}}}
}

// endsAfter checks that wait returns soon after that many seconds.
func endsAfter(t *testing.T, seconds int, wait func(status.Source), at func(int) status.Snapshot) {
	synctest.Test(t, func(t *testing.T) {
		source := timeline{time.Now(), at}
		wait(source)
		if took := int(time.Since(source.start).Seconds()); took < seconds || took > seconds+40 {
			t.Errorf("it ended after %d s, want %d s", took, seconds)
		}
	})
}

func TestItStaysUntilTheTurnHasEnded(t *testing.T) {
	wait := func(source status.Source) {
		awaitEnd(context.Background(), source, newUnreadJobs(Work{Turns: []status.Turn{{SessionID: "a"}}}))
	}
	for name, last := range map[string]status.Snapshot{
		"done": session(status.Done, false), "another client's prompt": session(status.Working, true), "deleted": {},
	} {
		t.Run(name, func(t *testing.T) {
			endsAfter(t, 3600, wait, func(seconds int) status.Snapshot {
				switch {
				case seconds < 20:
					return status.Snapshot{} // a slow first read
				case seconds == 100:
					return session(status.Failed, false) // before the recovery is planned
				case seconds < 3600:
					return session(status.Recovering, false)
				}
				return last
			})
		})
	}
	t.Run("a command runs on", func(t *testing.T) {
		endsAfter(t, 600, wait, func(seconds int) status.Snapshot {
			done := session(status.Done, false)
			if seconds < 600 {
				done.Sessions[0].Tools = []status.Tool{{Name: "shell", Background: true}}
			}
			return done
		})
	})
	t.Run("never read", func(t *testing.T) {
		endsAfter(t, 120+45, wait, func(seconds int) status.Snapshot {
			if seconds < 120 {
				return status.Snapshot{Link: status.Offline} // the service is being started again
			}
			return status.Snapshot{Link: status.Online}
		})
	})
}

func TestARestartIsNoDeadServer(t *testing.T) {
	wait := func(source status.Source) { monitor.AwaitDeadServer(context.Background(), source) }
	endsAfter(t, 1015, wait, func(seconds int) status.Snapshot {
		if seconds%100 < 10 || seconds >= 1000 {
			return status.Snapshot{Link: status.Offline}
		}
		return status.Snapshot{Link: status.Online}
	})
}
