package row

import (
	"fmt"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

func TestRecord(t *testing.T) {
	noon := time.Date(2030, 3, 17, 12, 0, 0, 0, time.Local)
	job := func(id string, a status.Activity) status.Session {
		return status.Session{ID: id, Title: "Job " + id, Activity: a}
	}
	waits := status.Activity{State: status.Recovering, Cause: "usage limit", Attempt: 1, MaxAttempts: 10, Next: noon.Add(5 * time.Hour)}
	asks := status.Activity{State: status.NeedsYou, Cause: "permission for bash curl -u me:secret", SafeCause: "permission for bash curl"}
	done := status.Activity{State: status.Done}
	for want, sessions := range map[string][]status.Session{
		"idle  : ": nil,
		"working  Job a: Auto-recovering · 1/10 · usage limit · next try at 17:00": {job("a", waits)},
		"working  Job b: Auto-recovering · 1/10 · usage limit · next try at 17:00": {job("a", done), job("b", waits)},
		"blocked permission Job b: Needs you · permission for bash curl":           {job("a", waits), job("b", asks)},
		"blocked question Job a: Needs you · a question":                           {job("a", status.Activity{State: status.NeedsYou, Question: true, SafeCause: "a question"})},
		"done  Job a: Done":                                {job("a", done), {ID: "b", Foreign: true, Activity: asks}},
		"idle  Old: Done":                                  {{ID: "a", Title: "Old", Old: true, Activity: done}},
		"idle  Job a: Stopped · by you":                    {job("a", status.Activity{State: status.Stopped})},
		"error  Job a: Unfinished · empty reply":           {job("a", status.Activity{State: status.Unfinished, Cause: "empty reply"})},
		"error  Job a: Failed · bad key · Bearer [hidden]": {job("a", status.Activity{State: status.Failed, Cause: "bad key", Detail: "Bearer abc.123"})},
		"working  Job a: Thinking":                         {job("a", status.Activity{State: status.Thinking, Since: noon})},
	} {
		for _, now := range []time.Time{noon, noon.Add(time.Hour)} {
			got := Record(status.Snapshot{Link: status.Online, Sessions: sessions}, "a", now)
			if got := fmt.Sprintf("%s %s %s: %s", got.State, got.Kind, got.Title, got.Message); got != want {
				t.Errorf("got  %q\nwant %q", got, want)
			}
		}
	}
	if got := Record(status.Snapshot{Link: status.Offline}, "", noon); got != (ansi.ProgramStatus{}) {
		t.Errorf("offline, got %+v", got)
	}
}
