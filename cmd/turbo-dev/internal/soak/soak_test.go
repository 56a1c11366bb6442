//go:build unix

package soak

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

func TestASmallSlice(t *testing.T) {
	if testing.Short() {
		t.Skip("needs the real OpenCode")
	}
	// Each seed is one whose few episodes reach all of these checks.
	for _, slice := range []struct {
		generation oc.Generation
		seed       uint64
		checks     []string
	}{
		{oc.V1, 12810, []string{"stops", "good endings", "poor endings", "tool calls that had run"}},
		{oc.V2, 9717, []string{"stops", "good endings", "poor endings", "models given back", "unwrapped sessions"}},
	} {
		t.Run(slice.generation.String(), func(t *testing.T) {
			t.Parallel()
			var progress strings.Builder
			result, err := soak(t.Context(), plan{generation: slice.generation, seed: slice.seed, faults: 24, sessions: 8, timeout: 90 * time.Second}, &progress)
			if err != nil {
				t.Fatal(err)
			}
			for _, check := range slice.checks {
				if result.of(checked, check) == 0 {
					t.Errorf("it checked no %s", check)
				}
			}
			if t.Failed() || len(result.violations) > 0 || result.total(faults) < 24 {
				t.Errorf("%s%s", &progress, result)
			}
		})
	}
}

func TestTheCountdownFaultIsWaitedForAndMovesNoTurn(t *testing.T) {
	r := &rig{plan: plan{generation: oc.V2, sessions: 50}}
	failure, err := recovery.DecodeFailure(fmt.Appendf(nil, `{"type": "provider.invalid-request", "status": 400, "message": %q}`, r.countdownMessage()))
	if err != nil {
		t.Fatal(err)
	}
	if got := recovery.Explain(r.settings(part{fallback: true}), failure, time.Now()); got.FallsBack || got.Wait != r.countdownDelay() {
		t.Errorf("got %+v, want a wait of %s and no fallback", got, r.countdownDelay())
	}
}

func TestEachCheckCanFail(t *testing.T) {
	now := time.Now()
	before, after := now.Add(-time.Second), now.Add(time.Second)
	p, q := message{id: "p", role: oc.FromUser, text: "p"}, message{id: "q", role: oc.FromUser, text: "q", created: now}
	c, d := message{id: "c", role: oc.FromWrapper}, message{id: "d", role: oc.FromWrapper}
	failed := message{id: "failed", role: oc.FromModel, agent: "build", parent: "p", cutShort: true}
	answer := func(parent, text string) message {
		return message{id: "answer", role: oc.FromModel, agent: "build", parent: parent, finish: "stop", text: text, created: now, completed: now}
	}
	recovered, poor := []message{p, failed, c, answer("c", goodAnswer)}, []message{p, answer("p", "")}
	working := recovered[3]
	working.calls = `{"command": "echo work >> effects"}`
	nudged := append(poor[:2:2], c)
	done, unfinished := showing{At: after, State: status.Done}, showing{At: after, State: status.Unfinished}
	for _, test := range []struct {
		want string
		record
	}{
		{"[]", record{history: recovered, posts: []time.Time{before}, finished: true, shown: []showing{done}, model: ownModel}},
		{"[]", record{history: poor, finished: true, shown: []showing{unfinished}}},
		{"[]", record{history: nudged, nudges: true}},
		{"duplicate continuation c", record{history: nudged}},
		{"duplicate continuation c", record{history: []message{p, answer("p", goodAnswer), c}, nudges: true}},
		{"duplicate continuation d", record{history: []message{p, failed, c, d}}},
		{"duplicate continuation d", record{history: []message{p, c, d}, legs: []leg{{fault: loop}}}},
		{"duplicate answer to p", record{history: []message{p, failed, answer("p", goodAnswer)}}},
		{"1s after the stop", record{stopped: now, posts: []time.Time{before, after}}},
		{"[]", record{history: []message{p, failed, q, c, recovered[3]}, posts: []time.Time{now}, typed: []prompt{{text: "q", agent: "plan"}}}},
		{"ran as build, not plan", record{history: []message{p, failed, q, c, recovered[3]}, posts: []time.Time{after}, typed: []prompt{{text: "q", agent: "plan"}}}},
		{"[]", record{history: []message{p, failed, q, c, working}, posts: []time.Time{now}, typed: []prompt{{text: "q", agent: "plan"}}, effects: "other\n"}},
		{"ran as build, not plan", record{history: []message{p, failed, q, c, working}, posts: []time.Time{now}, typed: []prompt{{text: "q", agent: "plan"}}, effects: "work\n"}},
		{"ran as build, not plan", record{generation: oc.V2, history: []message{p, q, answer("q", "")}, typed: []prompt{{text: "q", agent: "plan"}}}},
		{`lost message "second"`, record{history: recovered, typed: []prompt{{text: "second"}}}},
		{`lost message "undone"`, record{history: recovered, undoneFrom: "undone"}},
		{`lost message "old"`, record{history: recovered, earlier: []string{"old"}}},
		{`from the hand-over: "ran"`, record{effects: "ran\n", legs: []leg{{effects: []string{"ran", "not"}}, {given: "nothing"}}}},
		{`from the hand-over: "words"`, record{legs: []leg{{text: "words"}, {given: "nothing"}}}},
		{"good ending answer was nudged", record{history: recovered, posts: []time.Time{after}}},
		{"flagged with no cause: unfinished", record{history: recovered, shown: []showing{unfinished, done}}},
		{"flagged with no cause: done", record{history: recovered, shown: []showing{{State: status.Done, Remarks: []string{"no final answer"}}}}},
		{"flagged with no cause: working", record{history: recovered, shown: []showing{{State: status.Working, Warning: "in a loop"}}}},
		{"a false Done", record{history: recovered, shown: []showing{{At: before, State: status.Done}}}},
		{"a false Done", record{history: poor, shown: []showing{done}}},
		{"a good ending was not shown", record{history: recovered, finished: true, shown: []showing{{State: status.Failed}}}},
		{"a poor ending was not shown", record{history: poor, finished: true}},
		{"left on spare#", record{model: "spare#"}},
		{"left on main#high (borrowed)", record{model: ownModel + " (borrowed)"}},
		{"unwrapped session was touched", record{unwrapped: true, writes: []string{"PATCH /api/session/s"}}},
	} {
		test.typed = append([]prompt{{text: "p", agent: "build"}}, test.typed...)
		if got := fmt.Sprint(test.check(newTally(io.Discard))); !strings.Contains(got, test.want) || test.want == "[]" && got != "[]" {
			t.Errorf("got %s, want %s", got, test.want)
		}
	}
}
