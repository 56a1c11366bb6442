//go:build unix

package journal_test

import (
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/slowtest"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// listed is a session as `turbo status --json` gives it.
type listed struct {
	Session, Title, State, Model, Open string
	Live                               bool
	Next                               time.Time
}

// bed runs the wrapper's commands beside a real OpenCode.
type bed struct {
	*oc.Bed
	t *testing.T
}

func (b bed) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b bed) serve(binary string) *oc.Server {
	b.t.Helper()
	server, err := b.Serve(binary)
	b.check(err)
	b.t.Cleanup(server.Close)
	return server
}

// kill ends a server with SIGKILL, and waits until nothing answers in its place.
func (b bed) kill(server *oc.Server) {
	server.Close()
	oc.Poll(func() bool { _, err := server.Busy(""); return err != nil })
}

func (b bed) turbo(args ...string) (output string, code int) {
	command := b.Command(b.Wrapper, append([]string{"turbo"}, args...)...)
	printed, _ := command.CombinedOutput()
	return string(printed), command.ProcessState.ExitCode()
}

// awaits returns the session of that title once `turbo status` has it in that state, or for "" does not list it.
func (b bed) awaits(title, state string) (found listed) {
	b.t.Helper()
	var output string
	if !oc.Poll(func() bool {
		time.Sleep(100 * time.Millisecond)
		var status struct{ Sessions []listed }
		output, _ = b.turbo("status", "--json")
		b.check(json.Unmarshal([]byte(output), &status))
		found = listed{}
		for _, session := range status.Sessions {
			if session.Title == title {
				found = session
			}
		}
		return found.State == state && (state != "recovering" || found.Next.After(time.Now()))
	}) {
		b.t.Fatalf("%s is not %q:\n%s\n%s", title, state, output, b.Log("auto-recover.log"))
	}
	return found
}

func (b bed) prints(code int, pattern string, args ...string) {
	b.t.Helper()
	if output, got := b.turbo(args...); got != code || !regexp.MustCompile("(?s)"+pattern).MatchString(output) {
		b.t.Errorf("turbo %v ended with %d, want %d and %s:\n%s", args, got, code, pattern, output)
	}
}

// later is a failure that OpenCode does not retry, and whose provider names a wait.
func (b bed) later(wait time.Duration) oc.Reply {
	if b.Generation == oc.V2 {
		return oc.Failure(429, "You have reached your usage limit", wait)
	}
	return oc.Failure(400, "The gateway had a hiccup", wait)
}

// onBothGenerations plays a slow test around each real OpenCode, in a bed of its own.
func onBothGenerations(t *testing.T, play func(bed)) {
	slowtest.Skip(t)
	if testing.Short() {
		t.Skip("runs the real OpenCode")
	}
	wrapper, err := oc.BuildWrapper(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, generation := range []oc.Generation{oc.V1, oc.V2} {
		t.Run(generation.String(), func(t *testing.T) {
			opened, err := generation.NewBed(wrapper, io.Discard)
			b := bed{opened, t}
			b.check(err)
			t.Cleanup(b.Close)
			play(b)
		})
	}
}

func TestARealServeIsKilledAndRestarted(t *testing.T) {
	onBothGenerations(t, func(b bed) {
		b.t.Parallel()
		killAndRestart(b)
	})
}

func killAndRestart(b bed) {
	t, fine, endless := b.t, oc.Reply{Text: "Finished."}, oc.Reply{Hold: oc.Forever}
	first, ids := b.serve(b.Wrapper), map[string]string{}
	oc.Poll(func() bool { return strings.Contains(b.Log("auto-recover.log"), "msg=connected") })
	begin := func(name string, replies ...oc.Reply) {
		b.Model.Play(name, replies...)
		id, err := first.NewSession(name)
		b.check(err)
		b.check(first.Prompt(id, name))
		ids[name] = id
	}
	requests := func(name string) int { return len(b.Model.Requests(name)) }

	write := oc.Call{Tool: "write", Input: fmt.Sprintf(`{"filePath": %q, "content": "x"}`, filepath.Join(b.Project, "notes.txt"))}
	begin("whole", oc.Reply{Calls: []oc.Call{write}, InputTokens: 9000, OutputTokens: 1000}, oc.GatewayFailure(), fine)
	begin("cut", endless, fine)
	begin("theirs", endless)
	begin("long", b.later(time.Hour), fine)
	if whole := b.awaits("whole", "done"); !whole.Live || whole.Model != "test/main" || !strings.Contains(whole.Open, first.URL) {
		t.Errorf("listed as %+v", whole)
	}
	// A failure's time has a date if the turn runs past midnight.
	b.prints(0, `✓ Done  whole  ~/project\n.*1 recovery · \$1\.00.*Failures\n  (\w+ \d+ )?\S+  [^\n]+ on test/main → [^\n]+\n\nModels.*test/main +\S+ +2 +9,010 +1,005 +\$1\.00\n\nFiles changed\n  notes.txt\n`, "report", ids["whole"])
	due := b.awaits("long", "recovering").Next
	oc.Poll(func() bool { return requests("cut") > 0 && requests("theirs") > 0 })
	b.prints(1, "nothing was cancelled", "stop", ids["cut"])
	begin("short", b.later(4*time.Second), fine)
	b.awaits("short", "recovering")

	b.kill(first)
	b.awaits("cut", "cut off")
	b.prints(0, `^4 cut off\n$`, "status", "--short")

	// The user goes on with one of the sessions in plain OpenCode, where it then looks cut off to others.
	b.check(b.serve(b.OpenCode).Prompt(ids["theirs"], "go on here"))
	oc.Poll(func() bool { return requests("theirs") > 1 })

	b.serve(b.Wrapper)
	b.awaits("cut", "done")
	b.awaits("short", "done")
	b.prints(0, `1 recovery.*not watched.*Failures`, "report", ids["cut"])
	b.prints(0, `1 recovery.*Failures\n[^\n]+\n\nModels`, "report", ids["short"])
	b.awaits("theirs", "")
	if again := b.awaits("long", "recovering").Next; again.Sub(due).Abs() > time.Second {
		t.Errorf("the countdown to %v now runs to %v", due, again)
	}
	b.prints(0, `^long · stopped · recovery cancelled\n$`, "stop", ids["long"])
	for name, want := range map[string]int{"whole": 3, "cut": 2, "short": 2, "theirs": 2, "long": 1} {
		if requests(name) != want {
			t.Errorf("%s made %d requests, want %d", name, requests(name), want)
		}
	}
}
