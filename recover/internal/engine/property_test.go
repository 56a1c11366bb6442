package engine

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/classify"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// TestProperties holds the promises against random histories of several sessions,
// with late events, gaps, crashes, changes of role, and commands that go wrong.
// A failure prints its seed, which -rapid.seed plays again.
func TestProperties(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := newHistory(t)
		t.Repeat(h.actions())
		h.checkThatFailuresAreRecovered()
	})
}

// history is one random run, with what its user knows that the engine may not.
type history struct {
	*world
	t    *rapid.T
	part Elected
	// stopped and claimed are about each session's newest prompt.
	stopped, claimed map[string]bool
	// continued has the positions whose continuation has arrived.
	continued map[string]bool
	// excused sessions met a fault that a recovery is not promised to survive.
	excused map[string]bool
}

func newHistory(t *rapid.T) *history {
	settings := config.Default()
	if rapid.Bool().Draw(t, "fallback") {
		settings.Fallback.Models = []api.Model{model("spare"), model("reserve")}
	}
	settings.Recover.MaxAttempts, settings.Recover.MaxDelay = 100, time.Minute
	settings.Recover.StallAfter = rapid.SampledFrom([]time.Duration{0, 5 * time.Minute}).Draw(t, "stallAfter")
	h := &history{
		world: newWorld(settings, t.Fatalf), t: t,
		stopped: map[string]bool{}, claimed: map[string]bool{}, continued: map[string]bool{}, excused: map[string]bool{},
	}
	h.switches = rapid.Bool().Draw(t, "switches")
	h.part = Elected{Joinable: true, ClaimsOnly: rapid.Bool().Draw(t, "claimsOnly")}
	h.performing = h.checkCommand
	h.saw = func(output Output) { t.Logf("    %+v", output) }
	h.step(h.part)
	h.connect()
	h.settle()
	return h
}

// checkCommand holds the promises of no harm against a command that is about to take effect.
func (h *history) checkCommand(command fact.Command) {
	s := h.sessions[command.SessionID]
	var fault string
	switch order := command.Do.(type) {
	case fact.Continue:
		switch {
		case h.stopped[s.id]:
			fault = "after the user's stop"
		case s.info.Undone:
			fault = "after an undo"
		case s.step != nil:
			fault = "while the turn runs"
		case s.end != nil && s.end.Outcome == fact.Answered:
			fault = "after a good end"
		case h.continued[order.After]:
			fault = "a second time"
		}
		h.continued[order.After] = true
	case fact.Interrupt:
		switch {
		case s.toolRuns():
			fault = "while a tool runs"
		case s.step == nil, s.wait == nil && h.engine.policy.Settings.Recover.StallAfter == 0:
			fault = "outside a retry wait"
		case h.part.Role != Leader:
			fault = "by a wrapper that does not lead"
		}
		if h.cut || h.mishaps["Interrupt"] == misreports {
			h.excused[s.id] = true
		}
	case fact.Switch:
	default:
		return
	}
	if h.part.ClaimsOnly && !h.claimed[s.id] {
		fault = "in a turn that was never claimed"
	}
	if fault != "" {
		h.t.Fatalf("%s in %s %s", kindOf(command.Do), s.id, fault)
	}
}

// checkThatFailuresAreRecovered mends everything, and then expects no turn to be left failed that nobody stopped.
func (h *history) checkThatFailuresAreRecovered() {
	clear(h.mishaps)
	h.release()
	if h.cut {
		h.connect()
	}
	h.delayed = false
	h.pass(3 * time.Hour)
	for _, s := range h.all() {
		shown := h.engine.Snapshot(h.now).Session(s.id)
		ours := !h.stopped[s.id] && !h.excused[s.id] && (h.claimed[s.id] || !h.part.ClaimsOnly)
		if s.end != nil && s.end.Outcome != fact.Answered && ours && h.engine.sessions[s.id].ending.Rule != "user-moved-on" {
			h.t.Fatalf("%s was left %s: %s", s.id, shown.State, shown.Cause)
		}
		if done := s.end != nil && s.end.Outcome == fact.Answered; done != (shown.State == status.Done) && !s.info.Undone {
			h.t.Fatalf("%s is shown as %s, and ended as %+v", s.id, shown.State, s.end)
		}
		if s.end != nil && s.models.Borrowed {
			h.t.Fatalf("%s has ended on a borrowed model", s.id)
		}
	}
}

func (h *history) actions() map[string]func(*rapid.T) {
	when := func(possible func(*fakeSession) bool, happen func(*rapid.T, *fakeSession)) func(*rapid.T) {
		return func(t *rapid.T) {
			s := h.session(rapid.SampledFrom([]string{"A", "B", "C"}).Draw(t, "session"), "")
			if !possible(s) {
				t.Skip()
			}
			happen(t, s)
		}
	}
	always := func(*fakeSession) bool { return true }
	streams := func(s *fakeSession) bool { return s.step != nil && s.wait == nil }
	// No read can show an abort of an idle session, nor can a key name a failure that has not been heard of.
	heard := func(*fakeSession) bool { return !h.cut && !h.delayed }
	return map[string]func(*rapid.T){
		"prompt": when(func(s *fakeSession) bool { return heard(s) || !h.part.ClaimsOnly }, func(t *rapid.T, s *fakeSession) {
			joins := h.claimed[s.id] && h.engine.Snapshot(h.now).Session(s.id).State.InTurn()
			h.stopped[s.id], h.excused[s.id], s.info.Undone = false, false, false
			h.say(s, s.info)
			h.userPrompt(s, "build", model("main"))
			if h.claimed[s.id] = h.part.ClaimsOnly && rapid.Bool().Draw(t, "claimed"); h.claimed[s.id] {
				h.step(Claim{SessionID: s.id, PromptID: s.prompt.ID})
			}
			h.claimed[s.id] = h.claimed[s.id] || joins
		}),
		"fail": when(streams, func(t *rapid.T, s *fakeSession) {
			code := rapid.SampledFrom([]int{400, 429, 502}).Draw(t, "status")
			h.endTurn(s, fact.TurnEnded{Outcome: fact.Failed, Error: apiError(code, rapid.SampledFrom([]time.Duration{0, time.Minute}).Draw(t, "after"), "")})
		}),
		"retry": when(streams, func(t *rapid.T, s *fakeSession) {
			h.waitToRetry(s, rapid.SampledFrom([]time.Duration{2 * time.Second, 20 * time.Minute}).Draw(t, "wait"), classify.FromRetryWait("rate limit"))
		}),
		"again": when(func(s *fakeSession) bool { return s.wait != nil && !s.wait.Next.After(h.now) }, func(_ *rapid.T, s *fakeSession) { h.tryAgain(s) }),
		"tool": when(streams, func(_ *rapid.T, s *fakeSession) {
			h.setTools(s, []fact.Tool{{Tool: status.Tool{Name: "bash", Since: h.now}, Running: true}})
		}),
		"step": when(streams, func(_ *rapid.T, s *fakeSession) {
			h.endStep(s, fact.StepEnded{})
			h.beginStep(s)
		}),
		"finish": when(streams, func(_ *rapid.T, s *fakeSession) {
			h.endStep(s, fact.StepEnded{Last: true})
			h.endTurn(s, fact.TurnEnded{Outcome: fact.Answered, Reply: fact.Reply{Text: "Done."}})
		}),
		"abort": when(func(s *fakeSession) bool { return s.position != "" && (s.step != nil || heard(s)) }, func(_ *rapid.T, s *fakeSession) {
			h.stopped[s.id] = true
			h.interrupt(s)
		}),
		"escape": when(func(s *fakeSession) bool { return s.end != nil && heard(s) }, func(_ *rapid.T, s *fakeSession) {
			h.stopped[s.id] = true
			h.step(Cancel{s.id})
		}),
		"escape elsewhere": when(func(s *fakeSession) bool { return s.end != nil && s.end.Outcome == fact.Failed }, func(_ *rapid.T, s *fakeSession) {
			h.newID()
			h.stopped[s.id], s.info.Cancel = true, api.Cancel{MessageID: s.position, At: api.Millis(h.now.UnixMilli())}
			h.say(s, s.info)
		}),
		"undo": when(func(s *fakeSession) bool { return s.end != nil }, func(_ *rapid.T, s *fakeSession) {
			h.stopped[s.id], s.info.Undone = true, true
			h.say(s, s.info)
		}),
		"delay":   when(heard, func(*rapid.T, *fakeSession) { h.delayed = true }),
		"deliver": when(func(*fakeSession) bool { return !h.cut }, func(*rapid.T, *fakeSession) { h.delayed = false }),
		"cut":     when(func(*fakeSession) bool { return !h.cut }, func(*rapid.T, *fakeSession) { h.cutStream() }),
		"mend":    when(func(*fakeSession) bool { return h.cut }, func(*rapid.T, *fakeSession) { h.connect() }),
		"crash": when(always, func(*rapid.T, *fakeSession) {
			// A turn of which no event had come is not known to have run on this server.
			for _, told := range h.facts {
				h.excused[told.SessionID] = true
			}
			h.cutStream()
			h.crash()
			h.step(Crashed{})
		}),
		"role": when(always, func(t *rapid.T, _ *fakeSession) {
			h.part.Role = rapid.SampledFrom([]Role{Leader, Leader, Follower, Remote}).Draw(t, "role")
			h.step(h.part)
		}),
		"mishap": when(always, func(t *rapid.T, _ *fakeSession) {
			kind := rapid.SampledFrom([]string{"Check", "Continue", "Interrupt", "CatchUp", "ReadCatalog", "GiveBack", "Switch", "MarkCountdown"}).Draw(t, "kind")
			possible := []mishap{works, fails, misreports}
			if kind == "Continue" {
				possible = append(possible, vanishes, lags)
			}
			h.mishaps[kind] = rapid.SampledFrom(possible).Draw(t, "mishap")
		}),
		"release": when(always, func(*rapid.T, *fakeSession) { h.release() }),
		"wait": when(always, func(t *rapid.T, _ *fakeSession) {
			wait := rapid.SampledFrom([]time.Duration{time.Second, 20 * time.Second, 10 * time.Minute}).Draw(t, "for")
			// A continuation is sent only so often, and a newer message waits only so long for its event.
			if slices.Contains([]mishap{fails, vanishes}, h.mishaps["Continue"]) || h.delayed {
				for id := range h.sessions {
					h.excused[id] = true
				}
			}
			h.pass(wait)
		}),
		"": func(*rapid.T) { h.settle() },
	}
}

func TestStateIsFreed(t *testing.T) {
	w := newWorld(config.Default(), t.Fatalf)
	w.connect()
	waiting, working := w.session("waiting", ""), w.session("working", "")
	w.userPrompt(working, "build", model("main"))
	w.userPrompt(waiting, "build", model("main"))
	w.endTurn(waiting, fact.TurnEnded{Outcome: fact.Failed, Error: apiError(503, time.Hour, "")})
	forgotten := 0
	w.performing = func(command fact.Command) {
		if kindOf(command.Do) == "Forget" {
			forgotten++
		}
	}
	for i := range 2 * keptSessions {
		w.session(fmt.Sprint(i), "")
		w.pass(time.Millisecond)
	}
	kept := w.engine.sessions
	if len(kept) != keptSessions || forgotten != keptSessions+2 || kept["waiting"] == nil || kept["working"] == nil || kept["0"] != nil {
		t.Fatalf("%d sessions are kept and %d forgotten", len(kept), forgotten)
	}
	for _, s := range w.all() {
		w.say(s, fact.Deleted{})
	}
	w.settle()
	if len(kept) != 0 || !w.engine.Deadline().IsZero() {
		t.Fatalf("%d sessions are left, and the deadline %v", len(kept), w.engine.Deadline())
	}
}
