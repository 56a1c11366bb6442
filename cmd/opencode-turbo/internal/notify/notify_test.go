package notify

import (
	"strings"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

func TestOccasions(t *testing.T) {
	start := time.Unix(1000, 0)
	for _, c := range []struct {
		states []status.State
		took   time.Duration
		want   string
	}{
		{[]status.State{status.Working, status.Done, status.Done, status.Done}, 31 * time.Second, "done"},
		{[]status.State{status.Working, status.Done, status.Done}, 29 * time.Second, ""},
		{[]status.State{status.Recovering, status.Recovering, status.Stopped, status.Stopped}, time.Hour, ""},
		{[]status.State{status.Failed, status.Failed, status.Failed}, 0, "failed"},
		{[]status.State{status.NeedsYou, status.Working, status.NeedsYou, status.NeedsYou}, 0, "needs-you"},
	} {
		var w watcher
		var events []string
		for i, state := range c.states {
			session := status.Session{ID: "s", Title: "a\x1b\\b", Started: start, Ended: start.Add(c.took), Activity: status.Activity{State: state, Cause: "\a"}}
			notices, _ := w.look(status.Snapshot{Sessions: []status.Session{session}}, start.Add(time.Duration(i)*steady), steady)
			for _, notice := range notices {
				events = append(events, notice.Event)
				if strings.ContainsAny(notice.Title+notice.Message, "\x1b\a") {
					t.Errorf("%+v could end its own escape sequence", notice)
				}
			}
		}
		if got := strings.Join(events, " "); got != c.want {
			t.Errorf("%v gave %q, want %q", c.states, got, c.want)
		}
	}
}

func TestSequence(t *testing.T) {
	for _, name := range []string{"TERM_PROGRAM", "KITTY_WINDOW_ID", "VTE_VERSION", "KONSOLE_VERSION", "TMUX"} {
		t.Setenv(name, "")
	}
	for term, want := range map[string]string{
		"xterm-ghostty": "\a\x1b]9;OpenCode: Done; yes\a",
		"xterm-kitty":   "\a\x1b]99;;OpenCode: Done; yes\x1b\\",
		"foot":          "\a\x1b]777;notify;OpenCode;Done, yes\a",
		"tmux-256color": "\a\x1bPtmux;\x1b\x1b]9;OpenCode: Done; yes\a\x1b\\",
	} {
		t.Setenv("TERM", term)
		if got := (Notice{Message: "Done; yes"}).Sequence(); got != want {
			t.Errorf("%s gets %q", term, got)
		}
	}
}
