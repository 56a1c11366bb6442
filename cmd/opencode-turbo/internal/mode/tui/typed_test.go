package tui

import (
	"strings"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

func TestOnlyTheTextThatWasEnteredIsClaimed(t *testing.T) {
	entered := time.Date(2030, 1, 7, 14, 30, 0, 0, time.UTC)
	prompt := func(id, text string, after time.Duration) status.Session {
		return status.Session{ID: id, Directory: "/here", Foreign: true, PromptText: text, Prompted: entered.Add(after)}
	}
	elsewhere := prompt("a", "other", 0)
	elsewhere.Directory = "/there"
	long := strings.Repeat("many words ", 100)
	type sessions = []status.Session
	for name, c := range map[string]struct {
		line           string
		sessions       sessions
		ours, doubtful string
	}{
		"the same text":          {"fix it", sessions{prompt("a", "other", 0), prompt("b", "fix it", 6*time.Second)}, "b", ""},
		"other white space":      {"fix\rit ", sessions{prompt("a", "fix\nit", 0)}, "a", ""},
		"a cut text":             {long, sessions{prompt("a", long[:2*cutLength], 0)}, "a", ""},
		"only the same start":    {"fix it now", sessions{prompt("a", "fix it", 0)}, "", "a"},
		"a longer prompt":        {"fix it", sessions{prompt("a", "fix it now", 0)}, "", "a"},
		"time and folder alone":  {"/new", sessions{prompt("a", "deploy", 0)}, "", "a"},
		"no text on either side": {"", sessions{prompt("a", "", 0)}, "", "a"},
		"another folder":         {"fix it", sessions{elsewhere}, "", ""},
		"before the Enter":       {"fix it", sessions{prompt("a", "fix it", -time.Second)}, "", ""},
		"long after it":          {"fix it", sessions{prompt("a", "fix it", 2*promptTimeout)}, "", ""},
		"two with that text":     {"fix it", sessions{prompt("a", "fix it", 0), prompt("b", "fix it", 0)}, "", "a"},
	} {
		lines := newTypedLines("/here")
		lines.add(c.line, entered, promptTimeout)
		found, ours := lines.look(c.sessions, entered.Add(10*time.Second)), ""
		for _, session := range found.ours {
			ours += session.ID
		}
		if ours != c.ours || found.doubtful != c.doubtful || found.more != (c.ours == "") {
			t.Errorf("%s: %+v", name, found)
		}
		if again := lines.look(c.sessions, entered.Add(3*promptTimeout)); len(again.ours) > 0 || again.more {
			t.Errorf("%s, later: %+v", name, again)
		}
	}
}

func TestTypedLinesDoNotCountOnceAPluginAnswers(t *testing.T) {
	now, lines := time.Now(), newTypedLines("")
	lines.add("fix it", now, promptTimeout)
	lines.stop()
	lines.add("fix it", now, promptTimeout)
	if found := lines.look([]status.Session{{PromptText: "fix it", Prompted: now}}, now); len(found.ours) > 0 || found.more {
		t.Errorf("found %+v", found)
	}
}
