package run

import (
	"slices"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func online(session status.Session) status.Snapshot {
	session.ID = "ses_1"
	return status.Snapshot{Link: status.Online, Sessions: []status.Session{session}}
}

func doing(activity status.Activity) status.Snapshot {
	return online(status.Session{Activity: activity})
}

func using(tools ...status.Tool) status.Snapshot {
	return doing(status.Activity{State: status.UsingTools, Tools: tools})
}

func TestJudge(t *testing.T) {
	const never = time.Duration(-1)
	soon, late := noon.Add(30*time.Minute), noon.Add(2*time.Hour)
	server := status.Tool{Name: "shell", Command: "npm run dev", Background: true}
	waiting := status.Tool{Name: "task", Subagent: &status.Activity{State: status.Retrying, Next: late}}
	working := status.Tool{Name: "task", Subagent: &status.Activity{State: status.Working}}
	tooLate := ending{outOfTime, 124, "the next try is in 1h59m57s, which is after the deadline"}
	for _, c := range []struct {
		name       string
		snapshot   status.Snapshot
		unanswered bool
		// after is how long the snapshot stands before the run ends, in whole seconds.
		after time.Duration
		want  ending
	}{
		{name: "done", snapshot: doing(status.Activity{State: status.Done}), want: ending{outcome: finished}},
		{name: "done with a remark", snapshot: online(status.Session{Activity: status.Activity{State: status.Done}, Remarks: []string{"3 todos open"}}), want: ending{outcome: finished}},
		{name: "a refused permission", snapshot: online(status.Session{Activity: status.Activity{State: status.Unfinished, Cause: "refused"}, Refused: true}), want: ending{failed, 1, "unfinished: refused"}},
		{name: "failed", snapshot: doing(status.Activity{State: status.Failed, Cause: "auth", Detail: "key revoked"}), want: ending{failed, 1, "failed: auth: key revoked"}},
		{name: "unfinished", snapshot: doing(status.Activity{State: status.Unfinished, Cause: "empty reply"}), want: ending{failed, 1, "unfinished: empty reply"}},
		{name: "stopped", snapshot: doing(status.Activity{State: status.Stopped}), after: 4 * time.Second, want: ending{failed, 1, "the turn was stopped before it finished"}},
		{name: "no turn", snapshot: status.Snapshot{Link: status.Online}, after: 16 * time.Second, want: ending{failed, 1, "failed: the prompt started no turn"}},
		{name: "no prompt yet", snapshot: status.Snapshot{Link: status.Online}, unanswered: true, after: never},
		{name: "the turn before this one", snapshot: doing(status.Activity{State: status.Done}), unanswered: true, after: never},
		{name: "a turn from before the run", snapshot: online(status.Session{Activity: status.Activity{State: status.Done}, Old: true}), after: 16 * time.Second, want: ending{failed, 1, "failed: the prompt started no turn"}},
		{name: "a stalled turn", snapshot: online(status.Session{Activity: status.Activity{State: status.Waiting}, Stalled: true}), after: never},

		{name: "a wait beyond maxWaitMs", snapshot: doing(status.Activity{State: status.Failed, Cause: "limit", Next: late}), unanswered: true, want: ending{waitsTooLong, 1, "failed: limit"}},
		{name: "our wait within the deadline", snapshot: doing(status.Activity{State: status.Recovering, Next: soon}), after: never},
		{name: "our wait past it", snapshot: doing(status.Activity{State: status.Recovering, Next: late}), after: 3 * time.Second, want: tooLate},
		{name: "OpenCode's wait past it", snapshot: doing(status.Activity{State: status.Retrying, Next: late}), unanswered: true, after: 3 * time.Second, want: tooLate},
		{name: "a subagent's wait past it", snapshot: using(waiting, server), after: 3 * time.Second, want: tooLate},
		{name: "one subagent waits and one works", snapshot: using(waiting, working), after: never},

		{name: "a background shell", snapshot: doing(status.Activity{State: status.Done, Tools: []status.Tool{server}}), want: ending{outcome: finished}},
		{name: "a background shell beside a step", snapshot: doing(status.Activity{State: status.Working, Tools: []status.Tool{server}}), after: never},
		{name: "a background subagent", snapshot: using(server, status.Tool{Name: "task", Background: true, Subagent: working.Subagent}), after: never},
		{name: "an ordinary shell", snapshot: using(status.Tool{Name: "shell", Command: "make"}), after: never},

		{name: "offline", snapshot: status.Snapshot{Link: status.Offline, LinkProblem: "refused"}, after: 21 * time.Second, want: ending{lost, 1, "failed: refused"}},
		{name: "recovery is off", snapshot: status.Snapshot{Link: status.Unsupported, LinkProblem: "fault"}, want: ending{lost, 1, "failed: fault"}},
		{name: "recovery is off and the first try runs", snapshot: status.Snapshot{Link: status.Unsupported}, unanswered: true, after: never},
	} {
		t.Run(c.name, func(t *testing.T) {
			j := judge{deadline: noon.Add(time.Hour), offlineTimeout: 20 * time.Second}
			got, after := ending{}, never
			for passed := time.Duration(0); passed < 10*time.Minute && after == never; passed += time.Second {
				if got = j.look(noon.Add(passed), c.snapshot, "ses_1", !c.unanswered); got.outcome != undecided {
					after = passed
				}
			}
			if got != c.want || after != c.after {
				t.Errorf("got %#v after %s, want %#v after %s", got, after, c.want, c.after)
			}
		})
	}
}

func TestJudgeWaitsOutAnyWaitWithNoDeadline(t *testing.T) {
	var j judge
	for _, now := range []time.Time{noon, noon.Add(time.Hour)} {
		if got := j.look(now, doing(status.Activity{State: status.Recovering, Next: noon.Add(5 * time.Hour)}), "ses_1", true); got.outcome != undecided {
			t.Errorf("got %#v", got)
		}
	}
}

func TestJudgeTimesEachStopAfresh(t *testing.T) {
	var j judge
	for i, state := range []status.State{status.Stopped, status.Working, status.Stopped, status.Stopped} {
		if got := j.look(noon.Add(time.Duration(i)*2*time.Second), doing(status.Activity{State: state}), "ses_1", true); got.outcome != undecided {
			t.Errorf("look %d gave %#v", i, got)
		}
	}
}

func TestJudgeLetsABackgroundSubagentWakeTheModel(t *testing.T) {
	var j judge
	done := doing(status.Activity{State: status.Done})
	j.look(noon, using(status.Tool{Background: true, Subagent: &status.Activity{State: status.Working}}), "ses_1", true)
	if got := j.look(noon.Add(time.Minute), done, "ses_1", true); got.outcome != undecided {
		t.Errorf("just after the subagent's end, got %#v", got)
	}
	if got := j.look(noon.Add(time.Minute+2*wakeTimeout), done, "ses_1", true); got.outcome != finished {
		t.Errorf("later, got %#v", got)
	}
}

func TestClosingLines(t *testing.T) {
	plain := status.Session{ID: "ses_1", Started: noon, Models: []api.Model{{ProviderID: "a", ModelID: "one"}}, Cost: 0.314}
	recovered, remarked, hopeless := plain, plain, plain
	recovered.Recoveries, recovered.Ended = 2, noon.Add(62*time.Second)
	recovered.Models = []api.Model{plain.Models[0], {ProviderID: "b", ModelID: "two"}}
	remarked.Remarks = []string{"3 todos open"}
	hopeless.Recoveries, hopeless.NextStep = 1, "run opencode auth login"
	for name, c := range map[string]struct {
		end     ending
		session status.Session
		want    []string
	}{
		"nothing to say": {ending{outcome: finished}, plain, nil},
		"recovered":      {ending{outcome: finished}, recovered, []string{"done in 1m2s with 2 recoveries; models: a/one, b/two; cost: $0.31"}},
		"a remark":       {ending{outcome: finished}, remarked, []string{"done in 5m0s; 3 todos open; cost: $0.31"}},
		"failed": {ending{failed, 1, "failed: auth"}, hopeless, []string{
			"ended in 5m0s with 1 recovery; cost: $0.31", "to resume the session: opencode run -s ses_1 continue (first run opencode auth login)", "failed: auth",
		}},
		"Ctrl-C":     {ending{interrupted, 130, "interrupted"}, plain, []string{"interrupted"}},
		"no session": {ending{outOfTime, 124, "too late"}, status.Session{}, []string{"too late"}},
	} {
		if got := closingLines(c.end, c.session, "opencode run -s ses_1 continue", noon.Add(5*time.Minute)); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
