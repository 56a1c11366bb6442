package ui

import (
	"strings"
	"testing"
	"time"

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
	parked := status.Session{Activity: status.Activity{State: status.Retrying, Attempt: 1, Next: start.Add(time.Hour), Cause: "slow\ndown"}}
	working := status.Session{Activity: status.Activity{State: status.Working}}
	see(0, working)
	see(0, parked)
	see(time.Minute, parked)
	see(6*time.Minute, parked)
	// A first attempt is over before any snapshot shows it.
	working.Latest.Activity = status.Activity{State: status.Recovering, Since: start, Attempt: 1, MaxAttempts: 10, Cause: "overload"}
	see(time.Hour, working)
	see(time.Hour, working)

	want := `opencode-turbo: ⚠️ Retrying · attempt 1 · in 1h (13:00) · slow down
opencode-turbo: ⚠️ Retrying · attempt 1 · in 54m (13:00) · slow down
opencode-turbo: 🔄 Auto-recovering · 1/10 · overload
`
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

func TestNoColor(t *testing.T) {
	t.Setenv("TERM", "xterm")
	for value, coloured := range map[string]bool{"": true, "1": false} {
		t.Setenv("NO_COLOR", value)
		if got := newRenderer(row.Renderer{}).Row(row.View{Link: status.Offline}, time.Now(), 80); strings.Contains(got, "\x1b[") != coloured {
			t.Errorf("with NO_COLOR=%s: %q", value, got)
		}
	}
}
