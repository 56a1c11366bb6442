//go:build unix

package mode_test

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/slowtest"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// kill ends the wrapper as kill -9 does.
func (s screen) kill() {
	s.bed.t.Helper()
	check(s.bed.t, s.Process.Kill())
	s.exits()
}

// marked waits until a session's metadata has that key.
func (b bed) marked(session, key string) {
	b.t.Helper()
	service, err := b.Service()
	check(b.t, err)
	b.await("the mark "+key, func() bool {
		stored, _ := service.Call("GET", "/api/session/"+session, "")
		return strings.Contains(string(stored), key)
	})
}

func TestAJobOutlivesAKilledWrapper(t *testing.T) {
	b := newBed(t, `{"fallback": {"fallbackModel": "test/spare"}}`)
	limit, release := held(oc.Failure(429, "usage limit reached", 0))
	b.Model.Play("orphan", limit, fine)
	s := b.open("--prompt", "orphan")
	b.asked("orphan", 1)
	s.row(`(Waiting|Working|Thinking).* ([2-9]|\d\d)s`)
	s.kill()
	release()
	if model := b.asked("orphan", 2).Model; model != "spare" {
		t.Errorf("the job went on with %s", model)
	}
	b.logged("the detached process ends", 1)
	b.wantRequests("orphan", 2)
}

// With afterExit off, no process takes over from a killed wrapper, as after a power cut.
func TestReopeningAfterAKill(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, `{"recover": {"afterExit": false}}`)
	b.withoutTitles("")
	b.Env = append(b.Env, "TMPDIR="+b.Dir)
	b.Model.Play("overdue", oc.Failure(403, "quota exceeded, try again in 20 seconds", 0), fine)
	b.Model.Play("running", hourLimit, oc.GatewayFailure(), fine)
	s := b.open("--prompt", "running")
	s.row(counting)
	running := b.asked("running", 1).SessionID
	b.marked(running, "opencodeTurboCountdown")
	s.home()
	s.enter("overdue")
	failure := b.asked("overdue", 1)
	b.marked(failure.SessionID, "opencodeTurboCountdown")
	s.kill()
	b.await("the removal of the plugin's folder", func() bool { return len(b.leftOvers()) == 0 })
	check(t, b.WriteConfig("turbo.jsonc", `{}`))

	// A countdown that still runs is taken over: the job is ours again, so a further failure is recovered.
	s = b.open("-s", running)
	s.row(counting)
	s.Type(f5)
	s.row("Done")
	s.Type(quit)

	// One that is overdue waits for the user.
	time.Sleep(time.Until(failure.At.Add(45 * time.Second)))
	s = b.open("-s", failure.SessionID)
	s.row("(Unfinished|Failed).*F5")
	b.wantRequests("overdue", 1)
	s.Type(f5)
	s.row("Done")

	// A job that the detached process holds is protected.
	b.Model.Play("overdue", oc.Reply{Text: "For ever", Hold: oc.Forever})
	s.enter("once more")
	s.row("Working")
	check(t, s.Process.Signal(syscall.SIGHUP))
	s.exits()
	b.logged("mode=detached", 1)
	s = b.open("-s", failure.SessionID)
	s.row(`Working · ([5-9]|\d\d)`)
	if strings.Contains(s.Row(), "not protected") {
		t.Errorf("the row is %s", s.Row())
	}
	s.Type(esc + esc)
	b.logged("the detached process ends", 1)
}

func TestTheFirstPromptAfterAKillGetsTheUsersModel(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, `{"fallback": {"fallbackModel": "test/spare"}, "recover": {"afterExit": false}}`)
	answer, release := held(fine)
	b.Model.Play("lent", oc.Failure(429, "usage limit reached", 0), answer, fine)
	s := b.open("--prompt", "lent")
	session := b.asked("lent", 2).SessionID
	s.kill()
	release()
	s = b.open("-s", session)
	s.row("Done")
	s.shows("Build · (main|spare) test")
	s.enter("once more")
	if model := b.asked("lent", 3).Model; model != "main" {
		t.Errorf("the prompt went to %s", model)
	}
}
