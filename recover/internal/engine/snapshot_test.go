package engine

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// after plays lines, and returns the snapshot of session A with the time at which they began.
func after(t *testing.T, lines ...string) (status.Session, time.Time) {
	s := newStory(t.Fatalf)
	began := s.now
	for _, line := range lines {
		s.line(line)
	}
	return s.engine.Snapshot(s.now).Session("A"), began
}

// Each event of the fake server takes a millisecond.
var roughly = cmp.Comparer(func(a, b time.Time) bool { return a.Sub(b).Abs() < 100*time.Millisecond })

func TestSnapshotOfATurnOnAFallback(t *testing.T) {
	got, began := after(t, "set chain spare", "prompt agent=plan", "todos 1 3", "step cost=2", "wait 1m", "fail 429 after=1h",
		"> continue spare", "wait 1s", "task child", "in child", "step cost=1", "write", "wait 1s")
	failed, called := began.Add(time.Minute), began.Add(61*time.Second)
	recovering := status.Activity{State: status.Recovering, Since: failed, Cause: "rate limit", SafeCause: "rate limit", Detail: got.Latest.Detail, Attempt: 1, MaxAttempts: 10, Next: failed}
	want := status.Session{
		ID: "A", Directory: project, Title: "A", SubagentIDs: []string{"child"}, Memory: status.Memory{OpenSubagents: []string{"child"}}, SubagentsHeard: began, Prompted: began, PromptID: "m1", Agent: "plan",
		Activity: status.Activity{State: status.UsingTools, Since: failed, Heard: called, Tools: []status.Tool{
			{Name: "task", Since: called, Subagent: &status.Activity{State: status.Waiting, Since: called, Heard: called, Tokens: 1}},
		}},
		Model: model("spare"), TookOver: "rate limit", OwnModel: model("main"), OwnModelBack: failed.Add(time.Hour),
		Models: []api.Model{model("main"), model("spare")}, Cost: 3, TodosDone: 1, Todos: 3,
		Used:    status.Used{Attempts: 0, Recoveries: 1, Spent: status.Spending{Cost: 3}, Since: began},
		Started: began, Recoveries: 1, LastMessage: "m6", Latest: status.Recovery{Activity: recovering, Model: model("spare"), Switch: true},
	}
	if diff := cmp.Diff(want, got, roughly); diff != "" {
		t.Error(diff)
	}
}

func TestSnapshotOfAnOldFailure(t *testing.T) {
	got, began := after(t, "prompt", "wait 1m", "fail 401 Invalid API key", "wait 1h", "join leader", "show")
	if got.State != status.Failed || !got.Old || got.Detail != "Invalid API key" || got.SafeCause != got.Cause || got.NextStep == "" || got.Ended.Sub(began).Round(time.Second) != time.Minute {
		t.Errorf("%+v", got)
	}
}

func TestSnapshotOfBackgroundWork(t *testing.T) {
	got, _ := after(t, "prompt", "background child", "shell background", "finish")
	if tools := got.Tools; len(tools) != 2 || !tools[0].Background || tools[0].Subagent == nil || !tools[1].Background || tools[1].Name != "bash" {
		t.Errorf("%+v", got)
	}
}

func TestSnapshotCountsSecondChancesApart(t *testing.T) {
	got, _ := after(t, "set unfinished", "prompt", "answer nothing", "> continue", "answer nothing", "> continue")
	if latest := got.Latest; latest.Attempt != 2 || latest.MaxAttempts != 2 || latest.Switch {
		t.Errorf("%+v", latest)
	}
}

func TestSnapshotListsTopLevelSessionsNewestFirst(t *testing.T) {
	s := newStory(t.Fatalf)
	for _, line := range []string{"prompt", "task child", "in C", "prompt", "step", "in B", "prompt"} {
		s.line(line)
	}
	snapshot := s.engine.Snapshot(s.now)
	var ids []string
	for _, session := range snapshot.Sessions {
		ids = append(ids, session.ID)
	}
	if !cmp.Equal(ids, []string{"B", "C", "A"}) || snapshot.Steps != 1 || !snapshot.Connected {
		t.Errorf("%+v", snapshot)
	}
}

func TestSnapshotTellsACatchUpFromALostServer(t *testing.T) {
	s := newStory(t.Fatalf)
	for _, step := range []struct {
		line string
		want status.Link
	}{{"commands CatchUp wait", status.Online}, {"cut", status.Offline}, {"mend", status.Connecting}, {"release", status.Online}} {
		s.line(step.line)
		if snapshot := s.engine.Snapshot(s.now); snapshot.Link != step.want || !snapshot.Connected {
			t.Errorf("after %q: %+v", step.line, snapshot)
		}
	}
}
