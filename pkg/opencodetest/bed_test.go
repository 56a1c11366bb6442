package opencodetest_test

import (
	"io"
	"strings"
	"testing"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

func TestOneScriptPlaysOnBothGenerations(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the real OpenCode")
	}
	for _, generation := range []oc.Generation{oc.V1, oc.V2} {
		t.Run(generation.String(), func(t *testing.T) {
			t.Parallel()
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			bed, err := generation.NewBed("no wrapper", io.Discard)
			must(err)
			defer bed.Close()
			start := bed.StartService
			if generation == oc.V1 {
				start = func() (*oc.Server, error) { return bed.Serve(bed.OpenCode) }
			}
			server, err := start()
			must(err)
			defer server.Close()
			bed.Model.Play("inner", oc.Reply{Text: "from-the-subagent"})
			bed.Model.Play("outer",
				oc.Reply{Calls: []oc.Call{oc.Bash("echo ask from-the-shell")}},
				oc.Reply{Calls: []oc.Call{oc.Question("Go on?")}},
				oc.Reply{Calls: []oc.Call{oc.Subagent("pinned", "inner")}},
				oc.GatewayFailure())
			session, err := server.NewSession("outer")
			must(err)
			must(server.Prompt(session, "outer", `"variant": "high"`))
			must(server.AnswerPermission(session, true))
			must(server.AnswerQuestion(session, true))
			// OpenCode 1 is idle before its failed message is complete.
			oc.Poll(func() bool {
				history, _ := server.History(session)
				busy, _ := server.Busy(session)
				return len(history) > 0 && history[len(history)-1].Error != "" && history[len(history)-1].Completed != 0 && !busy
			})

			requests := bed.Model.Requests("outer")
			last := requests[len(requests)-1]
			results := strings.Join(last.Tool, "\n")
			for _, want := range []string{"ask from-the-shell", "Yes", "from-the-subagent"} {
				if !strings.Contains(results, want) {
					t.Errorf("the tools' results lack %q:\n%s", want, results)
				}
			}
			if len(requests) != 4 || last.Effort != "high" || last.SessionID != session {
				t.Errorf("%d requests, the last with effort %q for %s", len(requests), last.Effort, last.SessionID)
			}
			history, err := server.History(session)
			must(err)
			if first, end := history[0], history[len(history)-1]; first.Role != oc.FromUser || end.Model != "main" || !strings.Contains(end.Error, "hiccup") {
				t.Errorf("history: %+v", history)
			}
			if children, err := server.Children(session); len(children) != 1 {
				t.Errorf("children: %v, %v", children, err)
			}
			must(server.Undo(session))
		})
	}
}
