package ui

import (
	"strings"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
	"github.com/opencode-turbo/opencode-turbo/ui/internal/row"
)

func TestReportOfOneSession(t *testing.T) {
	var out strings.Builder
	report := Report{Out: &out, Only: func() string { return "mine" }}
	start := time.Date(2030, 1, 7, 12, 0, 0, 0, time.Local)
	see := func(after time.Duration, session status.Session) {
		other := session
		session.ID, other.ID = "mine", "other"
		report.report(status.Snapshot{Link: status.Online, Sessions: []status.Session{session, other}}, start.Add(after))
	}
	parked := status.Session{Activity: status.Activity{State: status.Retrying, Attempt: 1, Next: start.Add(time.Hour), Cause: "slow\ndown", Detail: "slow\ndown", SafeCause: "rate limit"}}
	working := status.Session{Activity: status.Activity{State: status.Working}}
	see(0, working)
	see(0, parked)
	see(time.Minute, parked)
	see(6*time.Minute, parked)
	// A first attempt is over before any snapshot shows it.
	working.Latest.Activity = status.Activity{State: status.Recovering, Since: start, Attempt: 1, MaxAttempts: 10, Cause: "overload"}
	see(time.Hour, working)
	see(time.Hour, working)

	want := `opencode-turbo: ⚠️ Retrying · attempt 1 · in 1h (13:00) · rate limit · slow down
opencode-turbo: ⚠️ Retrying · attempt 1 · in 54m (13:00) · rate limit · slow down
opencode-turbo: 🔄 Auto-recovering · 1/10 · overload
`
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

func TestNoColor(t *testing.T) {
	t.Setenv("TERM", "xterm")
	for value, want := range map[string]bool{"": true, "1": false} {
		t.Setenv("NO_COLOR", value)
		if got, _ := coloured(row.Renderer{}, nil).Row(row.View{Link: status.Offline}, time.Now(), 80); strings.Contains(got, "\x1b[") != want {
			t.Errorf("with NO_COLOR=%s: %q", value, got)
		}
	}
}

// watched returns the lines of a report on all sessions, without their times.
func watched(verbose bool, sessions ...status.Session) string {
	var out, lines strings.Builder
	report := Report{Out: &out, Verbose: verbose, link: status.Online}
	for _, session := range sessions {
		session.ID = "a"
		report.report(status.Snapshot{Link: status.Online, Sessions: []status.Session{session}}, time.Now())
	}
	for line := range strings.Lines(out.String()) {
		lines.WriteString(line[len(time.TimeOnly)+1:])
	}
	return lines.String()
}

func TestWatchPrintsOutcomesAndDecisions(t *testing.T) {
	spare := api.Model{ModelID: "spare"}
	thinking := status.Activity{State: status.Thinking}
	bash := status.Activity{State: status.UsingTools, Tools: []status.Tool{{Name: "bash", Command: "make deploy"}}}
	stalled := status.Session{Activity: bash, Stalled: true, Warning: "bash has run for 30m"}
	turn := []status.Session{
		{Activity: status.Activity{State: status.Failed}, Old: true},
		{Activity: thinking},
		{Activity: bash}, stalled, stalled,
		{Activity: thinking, Model: spare, TookOver: "rate limit"},
		{Activity: thinking, Model: spare, TookOver: "rate limit"},
		{Activity: status.Activity{State: status.Unfinished, Cause: "empty reply", Resumable: true}, Cost: 1.5},
	}
	const phases = "[a] 🤔 Thinking\n[a] 🔧 bash\n"
	const decisions = `[a] 🔧 bash · bash has run for 30m
[a] 🤔 Thinking · spare took over: rate limit
[a] ⚠️ Unfinished · empty reply · $1.50
`
	for verbose, want := range map[bool]string{false: decisions, true: phases + decisions} {
		if got := watched(verbose, turn...); got != want {
			t.Errorf("verbose %v: got\n%swant\n%s", verbose, got, want)
		}
	}
}

func TestLinesHoldNoSecrets(t *testing.T) {
	const command, key = "psql plainsecret", "Bearer sk-abcdef0123456789abcdef"
	got := watched(true,
		status.Session{Activity: status.Activity{State: status.NeedsYou, Cause: command, Detail: command + " too", SafeCause: "permission for bash psql"}},
		status.Session{Activity: status.Activity{State: status.NeedsYou, Cause: "another " + command}},
		status.Session{Activity: status.Activity{State: status.UsingTools, Tools: []status.Tool{{Name: "bash", Command: command}}}},
		status.Session{Title: key + strings.Repeat(" long", 1000), Activity: status.Activity{State: status.Failed, Cause: key, Detail: "sent " + key}},
	)
	if strings.Count(got, "\n") != 4 || !strings.Contains(got, "permission for bash psql") ||
		strings.Contains(got, "plainsecret") || strings.Contains(got, "sk-") || len(got) > 400 {
		t.Error(got)
	}
}
