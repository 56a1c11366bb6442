//go:build unix

package mode_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/slowtest"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

const (
	f5    = "\x1b[15~"
	esc   = "\x1b[27u"
	quit  = "\x04"
	ready = "Build · main" // before the model is shown, OpenCode ignores Enter

	withNotices = `"notify": {"command": ["sh", "-c", "cat >> notices"]}`
)

var fine = oc.Reply{Text: "All done."}

func TestSharedService(t *testing.T) {
	b := newBed(t, `{"fallback": {"fallbackModel": "test/spare"}, `+withNotices+`}`)
	b.Model.Play("ours", oc.GatewayFailure(), fine, oc.Failure(429, "usage limit reached", 0), fine)
	s := b.open("--prompt", "ours")
	s.row("Done.*1 recovery")

	// A plain run has told its script that it failed, and must not go on.
	b.Model.Play("script", oc.GatewayFailure(), fine)
	if output, err := b.Command(b.OpenCode, "run", "script").CombinedOutput(); err == nil {
		t.Fatalf("the plain run did not fail: %s", output)
	}
	s.enter("once more")
	s.row("Done.*spare")
	b.wantRequests("ours", 4)
	b.wantRequests("script", 1)

	// The TUI started the service, which must outlive even a wrapper that is killed.
	service, err := os.ReadFile(b.ServiceFile())
	check(t, err)
	check(t, s.Process.Kill())
	s.exits()
	adopting := b.open("-s", b.Model.Requests("script")[0].SessionID)
	adopting.row("Failed.*F5")
	if now, err := os.ReadFile(b.ServiceFile()); string(now) != string(service) {
		t.Errorf("the service was replaced: %v", err)
	}
	b.wantRequests("script", 1)
	adopting.Type(f5)
	adopting.row("Done")
}

func TestATurnOutlivesItsTerminal(t *testing.T) {
	b := newBed(t, `{`+withNotices+`}`)
	const ended = "the detached process ends"
	release := make(chan struct{})
	held := oc.GatewayFailure()
	held.Before = func(ctx context.Context) {
		select {
		case <-release:
		case <-ctx.Done():
		}
	}
	b.Model.Play("night", held, oc.Failure(403, "quota exceeded, try again in 1 hour", 0))
	s := b.open()
	s.shows(ready)
	s.row("Ready")
	s.enter("night")
	b.logged("prompted in this terminal", 1)
	s.Type(quit)
	s.exits()
	session := b.Model.Requests("night")[0].SessionID
	s.shows(`goes on in the background\. Look: opencode-turbo turbo status\. Stop: opencode-turbo turbo stop ` + session)

	// The detached process recovers the failure, and counts down after the next.
	close(release)
	b.await("the continuation", func() bool { return len(b.Model.Requests("night")) == 2 })
	installed := b
	installed.Bed = new(*b.Bed)
	installed.Wrapper = filepath.Join(b.Dir, "opencode-turbo")
	check(t, exec.Command("cp", b.Wrapper, installed.Wrapper).Run())
	again := installed.open("-s", session)
	again.row(`Auto-recovering.*in 59m`)
	again.Type(esc + esc)
	again.row("Stopped")
	b.logged(ended, 1)

	// A closed terminal hands over too, also when an upgrade has removed the executable.
	// The process leaves with the service.
	check(t, os.Remove(installed.Wrapper))
	b.Model.Play("night", oc.Reply{Text: "For ever", Hold: oc.Forever})
	again.enter("and again")
	b.logged("prompted in this terminal", 2)
	check(t, again.Process.Signal(syscall.SIGHUP))
	b.logged("mode=detached", 2)
	b.logged("msg=connected", 4)
	check(t, b.StopService())
	b.logged(ended, 2)
	b.notified("server is gone")
	b.await("the removal of the executable's copy", func() bool {
		copies, _ := filepath.Glob(filepath.Join(b.Dir, ".cache", "opencode-turbo", "opencode-turbo-*"))
		return len(copies) == 0
	})
	b.wantNoService()
}

func TestStandalone(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, `{`+withNotices+`}`)
	b.Model.Play("alone", oc.GatewayFailure(), fine, oc.Reply{Text: "For ever", Hold: oc.Forever})
	s := b.open("--standalone", "--prompt", "alone")
	s.row("Done.*1 recovery")
	s.enter("once more")
	s.row("Working")
	check(t, s.Process.Signal(syscall.SIGHUP))
	s.exits()
	s.shows(`"alone" is unfinished\. To go on, press F5 in: opencode-turbo --standalone \S+/project -s ses_`)
	b.notified("the terminal was closed")

	report, err := b.Command(b.Wrapper, "turbo", "doctor").Output()
	if err != nil || !strings.Contains(string(report), "ok    server") || !strings.Contains(string(report), "skip  service") {
		t.Errorf("doctor: %v\n%s", err, report)
	}
	b.wantNoService()
}

func TestServeAndItsClients(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, `{"recover": {"afterExit": false}}`)
	server, err := b.Serve(b.Wrapper)
	check(t, err)
	t.Cleanup(func() {
		server.Process.Process.Signal(syscall.SIGTERM)
		server.Process.Wait()
	})
	b.logged("msg=connected", 1)
	b.Model.Play("anyone", oc.GatewayFailure(), fine)
	session, err := server.NewSession("anyone")
	check(t, err)
	check(t, server.Prompt(session, "anyone"))
	b.await("the continuation", func() bool { return len(b.Model.Requests("anyone")) == 2 })

	b.Env = append(b.Env, "OPENCODE_PASSWORD="+oc.Password)
	b.Model.Play("small", oc.GatewayFailure(), fine)
	mini := b.open("mini", "--server", server.URL)
	mini.shows(ready)
	mini.row("Ready")
	mini.enter("small")
	mini.row("Done.*1 recovery")
	mini.shows("All done")
	b.wantRequests("small", 2)
	b.wantNoService()
}

func TestWatchCallsBackWhenItsTerminalCloses(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, `{`+withNotices+`}`)
	server, err := b.Serve(b.OpenCode)
	check(t, err)
	t.Cleanup(func() {
		server.Process.Process.Signal(syscall.SIGTERM)
		server.Process.Wait()
	})
	b.Env = append(b.Env, "OPENCODE_PASSWORD="+oc.Password)
	s := b.open("turbo", "watch", server.URL)
	s.shows("connected")
	b.Model.Play("watched", oc.Failure(403, "quota exceeded, try again in 1 hour", 0))
	session, err := server.NewSession("watched")
	check(t, err)
	check(t, server.Prompt(session, "watched"))
	s.shows("Auto-recovering")
	check(t, s.Process.Signal(syscall.SIGHUP))
	s.exits()
	b.notified("the terminal was closed")
}
