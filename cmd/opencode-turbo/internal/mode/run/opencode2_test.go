//go:build unix

package run_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/slowtest"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

func backgroundShell(command string) oc.Call {
	return oc.Call{Tool: "shell", Input: `{"command": "` + command + `", "description": "Scripted", "background": true}`}
}

func backgroundSubagent(prompt string) oc.Call {
	return oc.Call{Tool: "subagent", Input: `{"prompt": "` + prompt + `", "description": "Look", "agent": "general", "background": true}`}
}

func TestOtherServersLeaveTheServiceUnstarted(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, oc.V2, "")
	recovers := func(t *testing.T, b bed, args ...string) {
		b.Model.Play("elsewhere", gateway, calls(oc.Bash("echo $MINE > seen")), fine)
		b.with("MINE=mine").run(t, append(args, "elsewhere")...).exits(t, 0).prints(t, "All done.\n").says(t, "with 1 recovery")
		if _, err := os.Stat(b.ServiceFile()); err == nil {
			t.Error("the background service was started")
		}
	}
	t.Run("--server", func(t *testing.T) {
		server := must(b.Serve(b.OpenCode))(t)
		defer server.Close()
		recovers(t, b.with("OPENCODE_PASSWORD="+oc.Password), "--server", server.URL)
		lacks(t, b.file("seen"), "mine") // plain `run` keeps the caller's environment from such a server
	})
	t.Run("--standalone", func(t *testing.T) {
		recovers(t, b, "--standalone")
		contains(t, b.file("seen"), "mine")
	})
	t.Run("a disabled service", func(t *testing.T) {
		check(t, b.WriteConfig("service.json", `{"disabled": true, "port": `+must(oc.FreePort())(t)+`}`))
		recovers(t, b)
	})
}

func TestSessionsInTheService(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, oc.V2, "")
	t.Run("-c, -s and --fork recover, and print only their own turn", func(t *testing.T) {
		b.Model.Play("again", oc.Reply{Text: "Earlier."})
		b.run(t, "again").exits(t, 0).prints(t, "Earlier.\n")
		first := b.asked(t, "again", 1).SessionID
		for _, args := range []string{"-c", "-s " + first, "-s " + first + " --fork"} {
			b.Model.Play("again", gateway, fine)
			b.run(t, append(strings.Fields(args), "again")...).exits(t, 0).prints(t, "All done.\n")
			if same := b.asked(t, "again", 2).SessionID == first; same == strings.Contains(args, "fork") {
				t.Errorf("with %s, the session is the same: %t", args, same)
			}
		}
	})
	t.Run("a continuation's permission and question are turned down", func(t *testing.T) {
		b.Model.Play("asks", gateway, calls(oc.Bash("echo ask me")), calls(oc.Question("Go on?")), fine)
		b.run(t, "asks").exits(t, 0).prints(t, "All done.\n").says(t, "auto-rejecting")
		contains(t, strings.Join(b.asked(t, "asks", 4).Tool, "\n"), "cannot ask the user for permission", "cannot ask the user questions")
	})
	t.Run("a cut that OpenCode recovers is no failure", func(t *testing.T) {
		b.Model.Play("cut", oc.Reply{Text: "Half a sen", Error: oc.StreamCut}, fine)
		lacks(t, b.run(t, "cut").exits(t, 0).prints(t, "Half a sen\nAll done.\n").stderr.String(), "Error:")
	})
	t.Run("an unknown model fails with OpenCode's own error", func(t *testing.T) {
		j := b.run(t, "--format=json", "-m", "test/none", "hello").exits(t, 1).says(t, "opencode-turbo: failed: ")
		contains(t, j.stdout.String(), `{"type":"error"`, "provider.no-route")
	})
	t.Run("a reader that has gone does not end the turn", func(t *testing.T) {
		b.Model.Play("unread", gateway, oc.Reply{Text: "Lost.", Calls: []oc.Call{oc.Bash("sleep 0.5")}}, calls(oc.Bash("echo yes > went-on")), fine)
		b.start(t, "", "sh", "-c", b.Wrapper+" run unread | true").exits(t, 0).says(t, "done in")
		contains(t, b.file("went-on"), "yes")
	})
	t.Run("Ctrl-C ends the calling script", func(t *testing.T) {
		b.Model.Play("scripted", oc.Reply{Hold: oc.Forever})
		s := b.open(t, "bash", "-c", b.Wrapper+" run scripted; echo went on")
		b.asked(t, "scripted", 1)
		s.Type("\x03")
		s.ends(t)
		lacks(t, s.Screen(), "went on")
		b.wantAtRest(t, "scripted")
	})
	t.Run("a restart of the service loses neither the environment nor a permission", func(t *testing.T) {
		slowly := calls(oc.Bash("echo ask $MINE > after"))
		slowly.Before = func(context.Context) { time.Sleep(time.Second) }
		b.Model.Play("restart", oc.Reply{Hold: oc.Forever}, slowly, fine)
		j := b.with("MINE=mine").run(t, "--auto", "restart")
		b.asked(t, "restart", 1)
		check(t, b.StopService())
		must(b.StartService())(t)
		j.exits(t, 0).prints(t, "All done.\n")
		contains(t, b.file("after"), "ask mine")
	})
	t.Run("a launcher's own service is left to plain run", func(t *testing.T) {
		elsewhere := "XDG_STATE_HOME=" + filepath.Join(b.Dir, "other")
		check(t, b.WriteConfig("service.json", `{"port": `+must(oc.FreePort())(t)+`}`))
		defer b.with(elsewhere).Command(b.OpenCode, "service", "stop").Run()
		b.Model.Play("profile", fine)
		b.launcher(t, "", elsewhere).run(t, "profile").exits(t, 0).says(t, "running as plain", "is not the one")
	})
}

func TestBackgroundWork(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, oc.V2, "")
	t.Run("a subagent is waited for, and a shell is not", func(t *testing.T) {
		b.Model.Play("helper", oc.Reply{Before: func(context.Context) { time.Sleep(2 * time.Second) }, Text: "Found."})
		b.Model.Play("waits", calls(backgroundShell("echo $$ > server; exec sleep 600"), backgroundSubagent("helper")), oc.Reply{Text: "Started."}, fine)
		b.run(t, "waits").exits(t, 0).prints(t, "Started.\nAll done.\n").says(t, "not waiting")
		if !alive(b.pid(t, "server")) {
			t.Error("the shell was ended")
		}
	})
	t.Run("a shell hides no remark", func(t *testing.T) {
		b.Model.Play("wordless", calls(backgroundShell("exec sleep 600")), oc.Reply{})
		b.run(t, "wordless").exits(t, 0).says(t, "not waiting", "no final answer")
	})
	t.Run("the deadline ends both, and what they would wake", func(t *testing.T) {
		b.Model.Play("endless", calls(oc.Bash("echo $$ > child; exec sleep 600")))
		b.Model.Play("late", calls(backgroundShell("echo $$ > shell; exec sleep 600"), backgroundSubagent("endless")), oc.Reply{Hold: oc.Forever})
		b.with("OPENCODE_TURBO_DEADLINE=10s").run(t, "late").exits(t, 124).says(t, "the deadline of 10s has passed; the turn was stopped")
		time.Sleep(time.Second)
		b.wantAtRest(t, "late")
		if shell, child := alive(b.pid(t, "shell")), alive(b.pid(t, "child")); shell || child {
			t.Errorf("the shell lives: %t; the subagent's tool: %t", shell, child)
		}
		if server := b.pid(t, "server"); syscall.Kill(server, syscall.SIGKILL) != nil {
			t.Error("another session's shell was ended")
		}
	})
}
