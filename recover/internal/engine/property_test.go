package engine

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// TestProperties holds the promises against random histories. A failure prints
// its seed, which -rapid.seed plays again.
func TestProperties(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		settings := config.Default()
		if rapid.Bool().Draw(t, "fallback") {
			settings.Fallback.Models = []api.Model{model("spare"), model("reserve")}
		}
		settings.Recover.MaxDelay = 2 * time.Second // low enough for a short history to reach
		w := newWorld(settings)
		s := w.session("A", "")
		continued := map[string]bool{}
		stopped, agent := false, ""
		when := func(possible func() bool, happen func(*rapid.T)) func(*rapid.T) {
			return func(t *rapid.T) {
				if !possible() {
					t.Skip()
				}
				happen(t)
			}
		}
		always, busy := func() bool { return true }, func() bool { return s.status.Type == api.Busy }
		online := func() bool { return w.cutAt.IsZero() }
		t.Repeat(map[string]func(*rapid.T){
			"prompt": when(always, func(t *rapid.T) {
				agent, stopped = rapid.SampledFrom([]string{"build", "plan"}).Draw(t, "agent"), false
				w.store(s, prompt("agent="+agent), api.Part{Type: api.PartText})
				w.startIfIdle(s)
			}),
			"fail": when(busy, func(t *rapid.T) {
				w.halt(s, api.Error{Name: "APIError", Data: api.ErrorData{StatusCode: rapid.SampledFrom([]int{400, 429, 502}).Draw(t, "status")}})
				w.windUp(s)
			}),
			"park": when(busy, func(*rapid.T) {
				w.setStatus(s, api.Status{Type: api.Retry, Attempt: 1, Message: "rate limit", Next: api.Millis(w.now.Add(20 * time.Minute).UnixMilli())})
			}),
			"step": when(busy, func(*rapid.T) {
				w.complete(s, "tool-calls")
				w.answer(s)
			}),
			// An abort of an idle session leaves no trace that a catch-up could read.
			"abort": when(func() bool { return s.reply != nil && (online() || busy()) }, func(*rapid.T) {
				stopped = true
				w.abort(s)
			}),
			"escape": when(func() bool { return online() && s.reply != nil && !s.status.Running() }, func(*rapid.T) {
				stopped = true
				w.step(Cancel{"A"})
			}),
			"cut": when(online, func(*rapid.T) { w.cut() }),
			"mend": when(func() bool { return !online() }, func(*rapid.T) {
				w.pass(3 * time.Second)
				w.mend()
			}),
			"wait": when(always, func(t *rapid.T) {
				w.pass(rapid.SampledFrom([]time.Duration{time.Second, time.Minute, time.Hour}).Draw(t, "for"))
			}),
			"": func(t *rapid.T) {
				w.settle()
				for _, action := range w.done {
					post, ok := action.(Post)
					switch {
					case !ok:
					case stopped:
						t.Fatal("a continuation after a stop")
					case continued[post.Prompt.MessageID]:
						t.Fatal("two continuations of one failure")
					case post.Prompt.Agent != agent:
						t.Fatalf("the agent became %s", post.Prompt.Agent)
					default:
						continued[post.Prompt.MessageID] = true
					}
				}
				w.done = nil
				session := w.engine.Snapshot(w.now).Session("A")
				backsOff := session.State == status.Recovering && len(settings.Fallback.Models) == 0
				if wait := session.Next.Sub(w.now); backsOff && wait > settings.Recover.MaxDelay {
					t.Fatalf("a wait of %s", wait)
				}
				failed := s.reply != nil && s.reply.Info.Error != nil && !s.reply.Info.Error.Aborted()
				if failed && online() && !stopped && session.State != status.Recovering && len(continued) < settings.Recover.MaxAttempts {
					t.Fatalf("a failure was left %s", session.State)
				}
			},
		})
	})
}

func TestStateIsFreed(t *testing.T) {
	w := newWorld(config.Default())
	waiting := w.session("waiting", "")
	w.store(waiting, prompt(""), api.Part{Type: api.PartText})
	w.answer(waiting)
	w.halt(waiting, api.Error{Name: "APIError", Data: api.ErrorData{StatusCode: 503, ResponseHeaders: map[string]string{"retry-after": "3600"}}})
	w.windUp(waiting)
	for i := range 2 * keptSessions {
		w.pass(time.Millisecond)
		w.session(fmt.Sprint(i), "")
	}
	if kept := len(w.engine.turns); kept != keptSessions || w.engine.turns["waiting"] == nil {
		t.Fatalf("%d sessions are kept; the one in a countdown: %v", kept, w.engine.turns["waiting"])
	}
	for _, s := range w.sessions {
		w.emit(s, api.SessionDeleted{})
	}
	if left := len(w.engine.turns) + w.engine.sessions.Len(); left != 0 || !w.engine.Deadline().IsZero() {
		t.Fatalf("%d entries are left, and the deadline %v", left, w.engine.Deadline())
	}
}
