package wiring

import (
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

func TestOnlyARunIsDoneWithShellsInTheBackground(t *testing.T) {
	server, ended := status.Tool{Name: "shell", Background: true}, time.Now()
	subagent := status.Tool{Name: "task", Background: true, Subagent: &status.Activity{State: status.Working}}
	for name, c := range map[string]struct {
		mode  string
		ended time.Time
		tools []status.Tool
		want  status.State
	}{
		"a run":                       {"run", ended, []status.Tool{server}, status.Done},
		"the TUI":                     {"tui", ended, []status.Tool{server}, status.UsingTools},
		"a subagent too":              {"run", ended, []status.Tool{server, subagent}, status.UsingTools},
		"a call of a later step":      {"run", ended, []status.Tool{server, {Name: "shell"}}, status.UsingTools},
		"a turn that has yet to end ": {"run", time.Time{}, []status.Tool{server}, status.UsingTools},
	} {
		session := status.Session{Ended: c.ended, Activity: status.Activity{State: status.UsingTools, Tools: c.tools}}
		if got := judgedFor(c.mode, session).State; got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}
