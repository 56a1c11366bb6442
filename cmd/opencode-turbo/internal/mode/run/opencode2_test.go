//go:build unix

package run_test

import (
	"context"
	"encoding/json"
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
	t.Run("a subagent and a command are waited for", func(t *testing.T) {
		b.Model.Play("helper", oc.Reply{Before: func(context.Context) { time.Sleep(2 * time.Second) }, Text: "Found."})
		b.Model.Play("waits", calls(backgroundShell("until [ -e go-on ]; do sleep 0.2; done"), backgroundSubagent("helper")),
			oc.Reply{Text: "Started."}, calls(oc.Bash("(sleep 3; touch go-on) > /dev/null 2>&1 &")), oc.Reply{Text: "Waiting."}, fine)
		contains(t, b.run(t, "waits").exits(t, 0).stdout.String(), "Started.\n", "All done.\n")
	})
	// A command of another run's, which the deadline must leave alone.
	b.Model.Play("serves", calls(backgroundShell("echo $$ > server; exec sleep 600")), fine)
	check(t, b.Command(b.OpenCode, "run", "serves").Run())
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

// This takes the two minutes for which a job waits for a command.
func TestACommandThatRunsOnIsLeftToADetachedProcess(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, oc.V2, "")
	b.Model.Play("outlasts", calls(backgroundShell("echo $$ > command; exec sleep 600")), oc.Reply{}, gateway, fine)
	j := b.run(t, "outlasts").exits(t, 0).says(t, "no final answer", "1 command still running")
	await(t, "the detached process", func() bool { return strings.Count(b.Log("auto-recover.log"), "msg=connected") == 2 })
	check(t, syscall.Kill(b.pid(t, "command"), syscall.SIGTERM))
	b.asked(t, "outlasts", 4)
	await(t, "its end", func() bool { return strings.Contains(b.Log("auto-recover.log"), "the detached process ends") })
	lacks(t, j.stderr.String(), "failed")
}

func TestAServiceThatDiesUnderARun(t *testing.T) {
	slowtest.Skip(t)
	kill := func(t *testing.T, b bed) {
		var service struct{ PID int }
		check(t, json.Unmarshal(must(os.ReadFile(b.ServiceFile()))(t), &service))
		check(t, syscall.Kill(service.PID, syscall.SIGKILL))
	}
	start := func(t *testing.T, settings string) (bed, *job) {
		b := newBed(t, oc.V2, settings)
		b.Model.Play("survives", oc.Reply{Hold: oc.Forever}, calls(oc.Bash("echo $MINE > seen")), fine)
		j := b.with("MINE=mine").run(t, "survives")
		b.asked(t, "survives", 1)
		return b, j
	}
	notStarted := func(t *testing.T, b bed, j *job, reason string) {
		j.exits(t, 1).says(t, "was not started again: "+reason)
		if requests := len(b.Model.Requests("survives")); requests != 1 {
			t.Errorf("the model had %d requests", requests)
		}
	}
	t.Run("killed", func(t *testing.T) {
		b, j := start(t, "")
		kill(t, b)
		j.exits(t, 0).prints(t, "All done.\n")
		contains(t, b.file("seen"), "mine")
	})
	t.Run("stopped", func(t *testing.T) {
		b, j := start(t, "")
		check(t, b.StopService())
		notStarted(t, b, j, "it was stopped")
	})
	t.Run("with restartOnCrash off", func(t *testing.T) {
		b, j := start(t, `{"recover": {"restartOnCrash": false}}`)
		kill(t, b)
		notStarted(t, b, j, "recover.restartOnCrash is off")
	})
	t.Run("beside a private server's turn", func(t *testing.T) {
		b, j := start(t, "")
		private := must(b.Serve(b.OpenCode))(t)
		defer private.Close()
		b.Model.Play("elsewhere", oc.Reply{Hold: oc.Forever})
		check(t, private.Prompt(must(private.NewSession("elsewhere"))(t), "elsewhere"))
		b.asked(t, "elsewhere", 1)
		kill(t, b)
		notStarted(t, b, j, "another OpenCode server may be running a turn")
	})
}

// No build of another channel can be installed, so a launcher says that it is one. The wrapper
// gets a state folder in which the service has that channel's file, beside a newer one of the usual name.
func TestAnotherChannelsService(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, oc.V2, "")
	must(b.StartService())(t)
	state := filepath.Join(b.Dir, "state", "opencode")
	check(t, os.MkdirAll(state, 0o700))
	check(t, os.WriteFile(filepath.Join(state, "service-prod.json"), must(os.ReadFile(b.ServiceFile()))(t), 0o600))
	check(t, os.WriteFile(filepath.Join(state, "service.json"), []byte("{}"), 0o600))
	check(t, os.Chtimes(filepath.Join(state, "service-prod.json"), time.Time{}, time.Now().Add(-time.Hour)))
	launcher := filepath.Join(b.Dir, "launcher")
	check(t, os.WriteFile(launcher, []byte(`#!/bin/sh
export XDG_STATE_HOME="$HOME/.local/state"
[ "$1" = --version ] || exec `+b.OpenCode+` "$@"
{ `+b.OpenCode+` --version 2>&1 >&3 | sed s/channel=latest/channel=prod/ >&2; } 3>&1
`), 0o755))
	b.Model.Play("packaged", gateway, fine)
	b.with("OPENCODE_TURBO_BIN="+launcher, "XDG_STATE_HOME="+filepath.Dir(state)).run(t, "packaged").exits(t, 0).says(t, "with 1 recovery")
}
