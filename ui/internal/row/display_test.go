package row

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// enter stands for a press of that key, among window titles.
const enter = "\r"

func TestWhichSession(t *testing.T) {
	long := strings.Repeat("long title ", 5)
	cut := "OC | " + long[:37]
	latest := status.Session{ID: "latest", Title: "One", Prompted: ago(60)}
	parent := status.Session{ID: "parent", Title: "Two", SubagentTitles: []string{"Look (@general subagent)"}}
	first, second := status.Session{ID: "first", Title: long + "first"}, status.Session{ID: "second", Title: long + "second", Prompted: now}
	theirs := status.Session{ID: "theirs", Title: "Theirs", Foreign: true, Prompted: now}
	unclaimed := status.Session{ID: "unclaimed", Title: "New session - 2030-01-07T14:30:22.000Z", Foreign: true, Prompted: now}
	fresh := status.Session{ID: "fresh", Title: "Fresh", Prompted: now}
	twin := status.Session{ID: "twin", Title: "Two", Started: ago(3600)}
	old := status.Session{ID: "old", Title: "Old", Old: true}
	type sessions = []status.Session
	for name, c := range map[string]struct {
		sessions sessions
		events   []string
		id, name string
	}{
		"the title names it":           {sessions{latest, parent}, []string{"OC | Two"}, "parent", ""},
		"a subagent's title":           {sessions{latest, parent}, []string{"OC | Look (@general subagent)"}, "parent", ""},
		"a cut title":                  {sessions{latest, first}, []string{cut + "…"}, "first", ""},
		"a title cut with dots":        {sessions{latest, first}, []string{cut + "..."}, "first", ""},
		"an unknown title":             {sessions{latest}, []string{"OC | Never prompted"}, "", ""},
		"another terminal's on screen": {sessions{latest, theirs}, []string{"OC | Theirs"}, "theirs", ""},
		"the home screen":              {sessions{theirs, old, latest}, []string{"OC | Old", "OpenCode"}, "latest", "One"},
		"home with none of ours":       {sessions{theirs, unclaimed, old}, []string{"OpenCode"}, "", ""},
		"titles are off":               {sessions{theirs, latest}, nil, "latest", "One"},
		"after Ctrl+Z":                 {sessions{fresh, parent}, []string{"OC | Two", ""}, "parent", "Two"},
		"Ctrl+Z on an unknown title":   {sessions{latest}, []string{"OC | Never prompted", ""}, "", ""},
		"titles turned off since":      {sessions{fresh, parent}, []string{"OC | Two", "", enter}, "fresh", "Fresh"},
		"and on again":                 {sessions{fresh, parent, latest}, []string{"OC | Two", "", enter, "OC | One", ""}, "latest", "One"},
		"Enter sent no prompt":         {sessions{latest, parent}, []string{"OC | Two", "", enter}, "parent", "Two"},
		"the same up to the cut":       {sessions{first, second}, []string{cut + "…"}, "first", long + "first"},
		"and one was prompted here":    {sessions{first, second}, []string{cut + "…", enter}, "second", long + "second"},
		"the same title":               {sessions{twin, parent}, []string{"OC | Two"}, "twin", "Two (13:30)"},
		"a new one, not claimed":       {sessions{theirs, unclaimed, latest}, []string{"OpenCode", enter}, "unclaimed", "New session"},
	} {
		var picker Picker
		snapshot := status.Snapshot{Sessions: c.sessions}
		for _, event := range c.events {
			if event == enter {
				picker.Enter(now.Add(-time.Second))
			} else {
				picker.SetWindowTitle(event)
			}
			picker.Pick(snapshot)
		}
		if session, named := picker.Pick(snapshot); session.ID != c.id || named != c.name {
			t.Errorf("%s: shows %q as %q, want %q as %q", name, session.ID, named, c.id, c.name)
		}
	}
}

func TestF5ActsOnlyOnASessionThatIsShownOrNamed(t *testing.T) {
	failure := status.Activity{State: status.Failed, Cause: "bad key"}
	snapshot := status.Snapshot{Link: status.Online, Sessions: []status.Session{
		{ID: "a", Title: "Fix the parser in the first of two packages", Activity: failure},
		{ID: "b", Title: "Docs", Activity: failure, Foreign: true},
		{ID: "c", Title: "Tests", Activity: status.Activity{State: status.Done}},
	}}
	display := Display{Renderer: inPane}
	// No time passes, so each session must replace the last at once.
	for _, c := range []struct {
		title       string
		width       int
		id, pattern string
		retry       bool
	}{
		{"OpenCode", 100, "a", `F5 retry +in "Fix the parser in t… of two packages"$|F5 retry +in "Fix the .*….*two packages"$`, true},
		{"OpenCode", 35, "a", `^❌ Failed +in "Fix the…packages"$`, true},
		{"OpenCode", 25, "a", `^❌ Failed$`, false},
		{"OpenCode", 0, "a", `^$`, false},
		{"OC | Docs", 0, "b", `^$`, true},
		{"OC | Docs", 60, "b", `^❌ Failed · bad key · F5 retry +\+1 failed$`, true},
		{"OC | Tests", 60, "c", `^✅ Done`, false},
		{"OC | Unknown", 60, "", `^● Ready`, false},
	} {
		display.Picker.SetWindowTitle(c.title)
		frame := display.Draw(snapshot, now, c.width)
		if frame.SessionID != c.id || frame.Retry != c.retry || !regexp.MustCompile(c.pattern).MatchString(frame.Text) {
			t.Errorf("%+v gives %+v", c, frame)
		}
	}
}
