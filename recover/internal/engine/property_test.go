package engine

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

var (
	histories = flag.Uint64("histories", 3000, "how many random histories TestProperties plays")
	firstSeed = flag.Uint64("seed", 0, "the seed of the first of them")
)

// eventsInAHistory is enough for a job to fail, be recovered and fail again.
const eventsInAHistory = 30

// TestProperties holds the promises against random histories: several jobs with goals and subagents, one or two
// wrappers, late events, gaps, crashes, takeovers, F5, changes of role and settings, and commands that go wrong.
// A history is made of the lines of a scenario, and a failure prints them.
func TestProperties(t *testing.T) {
	reached := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*histories; seed++ {
		playHistory(t.Fatalf, seed, reached)
	}
	for _, kind := range []string{
		"Continue", "Continue of a subagent", "Continue of a goal", "Continue that names a subagent", "Continue by the second wrapper",
		"Compact", "Tell", "Tell that names a subagent", "Interrupt", "Interrupt of a subagent", "Switch", "Switch of a subagent",
		"GiveBack", "Withdraw", "MarkCancel", "MarkCountdown", "Hold", "Release", "AskHolder", "Load",
	} {
		if reached[kind] == 0 && *histories >= 3000 {
			t.Errorf("no history reached a %s", kind)
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(reached)) {
		t.Log(reached[kind], kind)
	}
}

func BenchmarkHistory(b *testing.B) {
	for seed := uint64(0); b.Loop(); seed++ {
		playHistory(b.Fatalf, seed, map[string]int{})
	}
}

// history is one random run, with what its user knows that the engine may not.
type history struct {
	*story
	random  *rand.Rand
	lines   []string
	jobs    map[string]*usersJob
	reached map[string]int
	// continued has the positions whose continuation has arrived.
	continued map[string]bool
	// ordersStop is set while a stop of the user's is carried out.
	ordersStop bool
}

// usersJob is the truth about a top-level session's job.
type usersJob struct {
	// ours means that the user has given it to some wrapper, and stopped that the user has stopped it since.
	ours, stopped bool
	// byHand means that F5 has been pressed in it.
	byHand bool
	// excused means that it met a fault which a recovery is not promised to survive.
	excused bool
}

func playHistory(fatalf func(string, ...any), seed uint64, reached map[string]int) {
	h := &history{random: rand.New(rand.NewPCG(seed, 0)), reached: reached, jobs: map[string]*usersJob{"A": {}, "B": {}}, continued: map[string]bool{}}
	settings := config.Default()
	settings.Recover.MaxAttempts, settings.Recover.MaxDelay = 100, time.Minute
	h.story = &story{focus: "A", world: newWorld(settings, func(format string, values ...any) {
		fatalf("seed %d: %s\nafter:\n%s", seed, fmt.Sprintf(format, values...), strings.Join(h.lines, "\n"))
	})}
	h.performing = func(command fact.Command) { h.checkCommand(h.world, command) }
	h.connect()
	h.setUp()
	for range eventsInAHistory {
		h.happen()
	}
	h.checkHowAllEnds()
}

func (h *history) do(lines ...string) {
	for _, line := range lines {
		h.lines = append(h.lines, line)
		verb, rest, _ := strings.Cut(line, " ")
		h.play(verb, rest)
		h.settle()
	}
}

func (h *history) oneOf(choices ...string) string { return choices[h.random.IntN(len(choices))] }

func (h *history) oneIn(n int) bool { return h.random.IntN(n) == 0 }

func (h *history) setUp() {
	role := h.oneOf("leader", "claims")
	h.do("role " + role)
	if h.oneIn(4) {
		h.do("peer " + map[string]string{"leader": h.oneOf("follower", "remote"), "claims": "claims"}[role])
		h.peer.performing = func(command fact.Command) { h.checkCommand(h.peer, command) }
	}
	if !h.oneIn(3) {
		h.do("server switches")
	}
	if !h.oneIn(3) {
		h.do("set chain spare reserve")
	}
}

// root returns the top-level session above s, or s.
func (h *history) root(s *fakeSession) *fakeSession {
	for s.info.ParentID != "" {
		s = h.sessions[s.info.ParentID]
	}
	return s
}

func (h *history) job(s *fakeSession) *usersJob { return h.jobs[h.root(s).id] }

// runs reports whether any session of the job is at work.
func (h *history) runs(root *fakeSession) bool {
	return slices.ContainsFunc(h.all(), func(member *fakeSession) bool { return member.step != nil && h.root(member) == root })
}

func (h *history) excuseAll() {
	for _, job := range h.jobs {
		job.excused = true
	}
}

// checkCommand holds the promises of no harm against a command that is about to take effect.
func (h *history) checkCommand(from *world, command fact.Command) {
	kind, s := kindOf(command.Do), h.sessions[command.SessionID]
	h.reached[kind]++
	if !movesAJob(command.Do) || h.ordersStop {
		return
	}
	job, isSubagent := h.job(s), s.info.ParentID != ""
	note := func(holds bool, how string) {
		if holds {
			h.reached[kind+how]++
		}
	}
	refuse := func(harms bool, how string) {
		if harms {
			h.failf("%s in %s %s", kind, s.id, how)
		}
	}
	note(isSubagent, " of a subagent")
	note(from == h.peer, " by the second wrapper")
	refuse(from.engine.part.ClaimsOnly && !job.ours, "in a job that was never ours")
	// No read can show a stop or an undo whose event is late, while the turn still seems to run.
	known := !from.delayed && !from.cut
	switch order := command.Do.(type) {
	case fact.Continue:
		note(order.GoalID != "", " of a goal")
		note(len(order.Subagents) > 0, " that names a subagent")
		goodEnd := s.end != nil && s.end.Outcome == fact.Answered && order.GoalID == "" && len(order.Subagents) == 0
		refuse(job.stopped, "after the user's stop")
		refuse(h.root(s).info.Undone, "after an undo")
		refuse(s.step != nil, "while the turn runs")
		refuse(goodEnd && !job.byHand && !isSubagent && s.goal.ID == "", "after a good end")
		refuse(h.continued[order.After], "a second time")
		refuse(order.GoalID != "" && (s.goal.State != fact.GoalPaused || s.goal.ID != order.GoalID), "for a goal that is not paused")
		refuse(order.GoalID != "" && s.goal.Pause <= fact.PausedByUser && !job.byHand, "for a goal that is blocked, or that the user has paused")
		h.continued[order.After] = true
	case fact.Compact:
		refuse(job.stopped || s.info.Undone || s.step != nil, "after a stop or an undo, or while the turn runs")
	case fact.Tell:
		note(len(order.Subagents) > 0, " that names a subagent")
		refuse(job.stopped && known, "after the user's stop")
	case fact.Switch:
		refuse(job.stopped && known, "after the user's stop")
	case fact.Interrupt:
		orphaned := isSubagent && !h.switches && s.prompt.By == fact.ByRecovery
		limits, goal := from.engine.limits(), h.root(s).goal
		mayStopAStream := limits.StallAfter > 0 || limits.MaxCost > 0 || limits.StopLoops || job.byHand || job.stopped || goal.Round > goal.MaxRounds
		waits := slices.ContainsFunc(h.all(), func(member *fakeSession) bool { return member.wait != nil && h.root(member) == h.root(s) })
		refuse(s.toolRuns() && !orphaned, "while a tool runs")
		refuse(!orphaned && (s.step == nil && !isSubagent || !waits && !mayStopAStream), "outside a retry wait")
		refuse(from.engine.part.Role != Leader && !job.byHand && !orphaned, "by a wrapper that does not lead")
		job.excused = job.excused || from.cut || from.mishaps["Interrupt"] == misreports || from.mishaps["Interrupt"] == fails
	}
}

// checkHowAllEnds mends everything, and then expects no job to be left failed that nobody stopped, and no false Done.
func (h *history) checkHowAllEnds() {
	clear(h.mishaps)
	h.do("release")
	if h.cut {
		h.do("mend")
	}
	h.do("deliver", "wait 20s")
	for waited := 0; waited < 60 && slices.ContainsFunc(h.engine.sortedSessions(), func(s *session) bool { return s.plan != nil }); waited++ {
		h.do("wait 1m")
	}
	h.do("wait 20s", "sleep 2h")
	snapshot := h.engine.Snapshot(h.now)
	for _, id := range []string{"A", "B"} {
		s, job, shown := h.sessions[id], h.jobs[id], snapshot.Session(id)
		if s == nil || s.end == nil || shown.ID == "" || s.info.Undone {
			continue
		}
		promised := (job.ours || !h.engine.part.ClaimsOnly) && !job.stopped && !job.excused && !shown.Foreign
		rule := h.engine.sessions[id].ending.Rule
		leftForGood := shown.ByUser || slices.Contains([]string{"user-moved-on", "recovery-off", "context-size"}, rule)
		if s.end.Outcome != fact.Answered && promised && !leftForGood && !h.runs(s) {
			h.failf("%s was left %s: %s (%s)", id, shown.State, shown.Cause, rule)
		}
		unfinishedGoal := shown.Goal.Round > 0 && s.goal.State != fact.GoalComplete
		if shown.State == status.Done && (s.end.Outcome != fact.Answered || unfinishedGoal) {
			h.failf("%s is shown as Done, and ended as %+v with the goal %+v", id, s.end, s.goal)
		}
		if s.models.Borrowed {
			h.failf("%s has ended on a borrowed model", id)
		}
	}
}

// event is something that can happen in a session.
type event struct {
	weight   int
	possible func(*history, *fakeSession) bool
	happen   func(*history, *fakeSession)
}

// happen picks a session, and then one of the events that are possible in it.
func (h *history) happen() {
	id := h.oneOf("A", "A", "A", "B")
	if all := h.all(); len(all) > 0 && h.oneIn(2) {
		id = all[h.random.IntN(len(all))].id
	}
	if id != h.focus {
		h.do("in " + id)
	}
	s, total := h.session(id, ""), 0
	var picked event
	for _, e := range events {
		if e.possible(h, s) {
			if total += e.weight; h.random.IntN(total) < e.weight {
				picked = e
			}
		}
	}
	picked.happen(h, s)
}

func always(*history, *fakeSession) bool { return true }

func streams(_ *history, s *fakeSession) bool {
	return s.step != nil && s.wait == nil && !slices.ContainsFunc(s.step.Tools, func(tool fact.Tool) bool { return tool.SessionID != "" })
}

// heard is what the user's keys need: no read shows a stop of an idle session, and no key names a failure that has not been heard of.
func heard(h *history, s *fakeSession) bool {
	return s.info.ParentID == "" && !h.cut && !h.delayed && !h.unknown[s.id]
}

func hasEnded(h *history, s *fakeSession) bool { return heard(h, s) && s.end != nil }

func inGoal(h *history, s *fakeSession) bool { return streams(h, s) && s.goal.State == fact.GoalActive }

func says(lines ...string) func(*history, *fakeSession) {
	return func(h *history, _ *fakeSession) { h.do(h.oneOf(lines...)) }
}

func stops(lines ...string) func(*history, *fakeSession) {
	return func(h *history, s *fakeSession) {
		h.job(s).stopped = true
		h.do(h.oneOf(lines...))
	}
}

// begin plays a prompt or a goal, and most often claims it.
func (h *history) begin(s *fakeSession, line string) {
	job := h.job(s)
	joins := job.ours && (h.runs(s) || h.engine.Snapshot(h.now).Session(s.id).State.InTurn() || h.peer != nil)
	claims := !h.oneIn(5)
	if s.info.Undone {
		h.do("redo")
	}
	*job = usersJob{ours: claims || joins, byHand: job.byHand && joins, excused: job.excused && joins}
	if claims {
		h.do("claim next")
	}
	h.do(line)
}

var events = []event{
	{40, func(h *history, s *fakeSession) bool {
		return heard(h, s) && s.step == nil && (s.end == nil || h.oneIn(6))
	},
		func(h *history, s *fakeSession) {
			if h.switches && s.goal.State != fact.GoalActive && h.oneIn(3) {
				h.begin(s, "goal 4")
			} else {
				h.begin(s, "prompt")
			}
		}},
	{1, func(h *history, s *fakeSession) bool { return heard(h, s) && streams(h, s) }, func(h *history, s *fakeSession) { h.begin(s, "prompt") }},
	{20, streams, says("fail 502", "fail 429", "fail 429 after=1m", "fail 503 after=1m")},
	{1, streams, says("fail 400 prompt is too long: 300000 tokens > 200000 maximum")},
	{14, streams, says("retry 2s rate limit", "retry 20m rate limit")},
	{10, func(h *history, s *fakeSession) bool { return s.wait != nil && !s.wait.Next.After(h.now) }, says("again")},
	{3, streams, says("tool runs")},
	{6, streams, says("step cost=1", "step the same")},
	{1, streams, func(h *history, _ *fakeSession) { h.do("set stopLoops", "step the same") }},
	{1, streams, func(h *history, s *fakeSession) {
		for range 5 {
			if streams(h, s) {
				h.do("step the same")
			}
		}
	}},
	{5, streams, says("finish")},
	{10, inGoal, says("round", "round", "review fails", "review complete", "review blocked", "restarts")},
	{8, func(h *history, s *fakeSession) bool {
		return s.step != nil && s.wait == nil && len(s.id) < 3 && !s.compacting
	}, func(h *history, s *fakeSession) {
		name := s.id + h.oneOf("1", "2")
		if child := h.sessions[name]; child != nil && child.step != nil {
			return
		}
		if h.switches && h.oneIn(2) {
			h.do("reporting " + name)
		} else {
			h.do("task " + name + h.oneOf("", " agent=pinned"))
		}
	}},

	{1, func(h *history, s *fakeSession) bool { return heard(h, s) && s.step != nil && !s.prompt.Queued }, stops("abort")},
	{2, func(h *history, s *fakeSession) bool {
		state := h.engine.sessions[s.id]
		return hasEnded(h, s) && state != nil && state.phase == countingDown
	}, func(h *history, s *fakeSession) {
		if h.peer != nil && h.oneIn(2) {
			stops("there escape")(h, s)
		} else {
			stops("escape", "escape elsewhere", "abort", "undo")(h, s)
		}
	}},
	{1, func(h *history, s *fakeSession) bool {
		return heard(h, s) && s.goal.State == fact.GoalActive && h.engine.sessions[s.id] != nil
	}, stops("goal pause", "goal clear")},
	{1, func(h *history, s *fakeSession) bool {
		return heard(h, s) && s.step != nil && !s.prompt.Queued && len(h.held) == 0
	}, func(h *history, s *fakeSession) {
		h.ordersStop = true
		clear(h.mishaps)
		stops("stop")(h, s)
		h.ordersStop = false
	}},
	{4, heard, func(h *history, s *fakeSession) {
		from, line := h.world, "F5"
		if h.peer != nil && h.oneIn(2) {
			from, line = h.peer, "there F5"
		}
		if shown := from.engine.Snapshot(h.now).Session(s.id); shown.Resumable {
			job := h.job(s)
			job.ours, job.byHand, job.stopped = true, true, job.stopped && shown.Unprotected && shown.State != status.Recovering
			h.do(line)
		}
	}},
	{3, always, func(h *history, _ *fakeSession) {
		if h.peer != nil && h.oneIn(2) {
			h.do("there show")
		} else {
			h.do("show")
		}
	}},
	{2, func(h *history, s *fakeSession) bool {
		job := h.job(s)
		return heard(h, s) && job.ours && !job.stopped && h.peer == nil && len(h.held) == 0 && h.engine.Snapshot(h.now).Session(s.id).State.InTurn()
	}, func(h *history, s *fakeSession) {
		// The other job is left behind, and a new wrapper knows of no earlier stop. The fake
		// server's read gives only the newest prompt, which does not name the job if it is OpenCode's.
		for id, job := range h.jobs {
			job.excused, job.stopped = job.excused || id != s.id || len(h.mishaps) > 0 || s.prompt.By == fact.ByOpenCode, false
		}
		h.do("hand-over")
	}},
	{2, always, says("set chain reserve", "set chain", "set stallAfter 1m", "set maxCost 2", "set off", "set back-on", "set back-on")},
	{1, func(h *history, _ *fakeSession) bool { return h.peer == nil && !h.engine.part.ClaimsOnly }, says("role leader", "role leader", "role follower", "role remote")},

	{1, func(h *history, _ *fakeSession) bool { return !h.cut && !h.delayed }, says("delay", "cut")},
	{20, func(h *history, _ *fakeSession) bool { return h.delayed && !h.cut }, says("deliver")},
	{20, func(h *history, _ *fakeSession) bool { return h.cut }, says("mend")},
	{1, always, func(h *history, _ *fakeSession) {
		// A turn of which no event had come is not known to have run on this server.
		if len(h.facts) > 0 {
			h.excuseAll()
		}
		h.do("crash")
	}},
	{2, always, func(h *history, _ *fakeSession) {
		kind := h.oneOf("Check", "Continue", "Interrupt", "CatchUp", "ReadCatalog", "GiveBack", "Switch", "Tell")
		possible := []string{"work", "fail", "misreport"}
		if kind == "Continue" {
			possible = append(possible, "vanish", "lag")
		}
		h.do("commands " + kind + " " + h.oneOf(possible...))
	}},
	{1, always, says("release")},
	{8, always, func(h *history, _ *fakeSession) {
		// A continuation is sent only so often, and a newer message waits only so long for its event.
		if mishap := h.mishaps["Continue"]; mishap == fails || mishap == vanishes || h.delayed {
			h.excuseAll()
		}
		h.do(h.oneOf("wait 1s", "wait 20s", "wait 70s", "wait 70s"))
	}},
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
