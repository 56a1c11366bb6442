//go:build unix

package soak

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencodetest/job"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// It plays one job of each shape in two terminals. They stay open, so that no result depends on the speed of the machine.
func TestASliceOfTheNight(t *testing.T) {
	if testing.Short() {
		t.Skip("needs the real OpenCode")
	}
	t.Parallel()
	ordered := func(name string, kind job.Kind, by client, trouble trouble, from int) order {
		return order{shape: shape{kind, by}, name: name + "-job", agent: "build", trouble: trouble, from: from, reaction: slowestReaction}
	}
	stopped := ordered("stopped", job.Goal, typed, usageLimit, 1)
	stopped.stopped = true
	plan := shiftPlan{
		terminals: []desk{
			{fate: staysOpen, orders: []order{
				ordered("untitled", job.Prompt, typed, gatewayError, 0),
				ordered("queue", job.Queue, typed, usageLimit, 1),
				ordered("locked", job.Prompt, typed, expiredLogin, 1),
				stopped,
			}},
			{fate: staysOpen, orders: []order{
				ordered("delegated", job.BackgroundSubagent, typed, usageLimit, 3),
				ordered("goal", job.Goal, typed, usageLimit, 4),
			}},
		},
		runs: desk{orders: []order{ordered("script", job.Prompt, run, usageLimit, 1), ordered("bystander", job.Prompt, plainRun, gatewayError, 1)}},
	}
	var progress strings.Builder
	n := night{shifts: []shiftPlan{plan}, ways: []way{wrapped}, atOnce: 1, patience: 90 * time.Second, silence: 90 * time.Second, progress: &progress}
	result, err := n.play(t.Context())
	if err == nil {
		err = result.missedTargets()
	}
	if got := finishedOf(result[wrapped]); err != nil || got != "5 of 5" {
		t.Errorf("%s finished: %v\n%s", got, err, &progress)
	}
}

func TestTheNightHasTheMixThatTheDocsState(t *testing.T) {
	shifts, got := planNight(7, 300), map[string]int{}
	for _, shift := range shifts {
		got[fmt.Sprint("crash ", shift.crashAfter > 0)]++
		for _, at := range append(shift.terminals, shift.runs) {
			got[string(at.fate)]++
			for _, o := range at.orders {
				got[o.shape.String()]++
				got[string(o.trouble)]++
			}
		}
	}
	got["limits"] = got[string(usageLimit)] + got[string(rateLimit)] + got[string(bothLimited)]
	for name, want := range map[string]int{
		"prompt": 90, "goal": 75, "background subagent": 45, "subagent": 15, "two queued prompts": 30, "run": 30, "plain run": 15,
		"limits": 135, string(briefOutage): 30, string(finalOutage): 30, string(gatewayError): 15, string(cutStream): 15, string(expiredLogin): 15,
		string(isClosed): 6, string(isKilled): 1, "crash true": 2,
	} {
		if got[name] != want {
			t.Errorf("%s: %d, want %d", name, got[name], want)
		}
	}
	if !reflect.DeepEqual(shifts, planNight(7, 300)) || reflect.DeepEqual(shifts, planNight(8, 300)) {
		t.Error("the seed alone does not fix the night")
	}
}

func TestEachJudgementOfTheNightCanFail(t *testing.T) {
	now := time.Now()
	for want, changes := range map[string][]func(*evidence){
		"[] false false": {
			func(*evidence) {},
			func(e *evidence) { e.model, e.fate = "spare#", isKilled },
			func(e *evidence) { e.finished, e.shown, e.listed = false, nil, true },
			func(e *evidence) { e.way, e.finished, e.busy = plain, false, true },
		},
		string(ranTwice):       {func(e *evidence) { e.repeated = []string{"step"} }},
		string(ranAfterStop):   {func(e *evidence) { e.stopped, e.stoppedAt = true, now.Add(-time.Second) }},
		string(touchedRun):     {func(e *evidence) { e.client = plainRun }},
		string(changedAgent):   {func(e *evidence) { e.agent = "plan" }},
		string(keptOnFallback): {func(e *evidence) { e.model = "spare#" }},
		"[] true false": {
			func(e *evidence) { e.finished, e.listed = false, true },
			func(e *evidence) { e.lastRequest = now.Add(time.Minute) },
			func(e *evidence) { e.way, e.finished = plain, false },
			func(e *evidence) { e.way, e.finished, e.client, e.exitedWell = plain, false, run, true },
		},
		"[] false true": {func(e *evidence) { e.finished, e.shown = false, nil }},
	} {
		for i, change := range changes {
			e := evidence{
				order: order{shape: shape{job.Prompt, typed}, agent: "build"}, way: wrapped, finished: true, lastRequest: now, model: "main#",
				history: []message{{role: oc.FromWrapper}, {role: oc.FromModel, agent: "build"}, {role: turnEnd}},
				shown:   []showing{{At: now.Add(time.Second), State: status.Done}},
			}
			change(&e)
			o := e.judge()
			if got := fmt.Sprint(o.harms, o.falseDone, o.unlisted); !strings.Contains(got, want) {
				t.Errorf("case %d: got %s, want %s", i, got, want)
			}
		}
	}
}
