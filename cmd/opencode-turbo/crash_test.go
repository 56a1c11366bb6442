//go:build unix

package main

import (
	"syscall"
	"testing"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/slowtest"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

func TestCrash(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, "")
	slow := oc.Call{Tool: "bash", Input: `{"command": "echo $PPID > opencode; echo $$ > tool; sleep 600", "description": "Slow", "timeout": 600000}`}
	running := oc.Reply{Text: "Now the slow part", Calls: []oc.Call{slow}, Hold: oc.Forever}
	again := oc.Reply{Calls: []oc.Call{oc.Bash("echo $PPID > second; sleep 600")}}
	b.Play("crash", oc.Reply{Calls: []oc.Call{oc.Bash("sleep 600 >/dev/null 2>&1 & echo $! > daemon")}}, running, again)
	b.Play("warmup", fine)
	s := b.open(t, 30, wrapper, "--prompt", "warmup", "--agent", "build")
	s.row(t, "Done")
	s.newSession(t)
	s.Type("\t")
	s.shows(t, "Plan ")
	s.enter(t, "crash")
	daemon, tool := b.pid(t, "daemon"), b.pid(t, "tool")
	t.Cleanup(func() { syscall.Kill(daemon, syscall.SIGKILL) })
	s.row(t, "bash.* / 10m")

	check(t, syscall.Kill(b.pid(t, "opencode"), syscall.SIGKILL))
	s.shows(t, `OpenCode died of SIGKILL in the middle of a turn(?s).*Restarting in \d s`)
	if alive(tool) || !alive(daemon) {
		t.Errorf("the interrupted tool lives: %t; what a finished tool left lives: %t", alive(tool), alive(daemon))
	}
	resumed := b.asked(t, "crash", 3)
	contains(t, resumed.LastUser(), "OpenCode crashed", "Now the slow part", "cut off, outcome unknown")
	if len(resumed.User) != 2 || resumed.SessionID != b.asked(t, "crash", 1).SessionID {
		t.Errorf("it went on in %s with %q", resumed.SessionID, resumed.User)
	}
	s.shows(t, `Auto-recovering · 1/10 · OpenCode crashed(?s).*┃ +Plan `)

	check(t, syscall.Kill(b.pid(t, "second"), syscall.SIGKILL))
	s.shows(t, `Restarting in [45] s`)
	s.Type("\x1b")
	s.exits(t, 128+9)
}

func TestATurnThatEndsWithTheTUIIsReported(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, `{"recover": {"restartOnCrash": false}, "notify": {"command": ["tee", "notice"]}}`)
	b.Play("crash", oc.Reply{Calls: []oc.Call{oc.Bash("sleep 1; kill -9 $PPID")}})
	s := b.open(t, 30, wrapper, "--prompt", "crash")
	b.asked(t, "crash", 1)
	s.exits(t, 128+9)
	b.wantRequests(t, "crash", 1)
	contains(t, b.read("notice"), `"event":"failed"`, "OpenCode crashed")
	contains(t, s.Output(), "\x1b]9;", `"crash" is unfinished`)

	b.Play("hangup", oc.Reply{Text: "For ever", Hold: oc.Forever})
	s = b.open(t, 30, wrapper, "--prompt", "hangup")
	s.row(t, "Working")
	check(t, s.Process.Signal(syscall.SIGHUP))
	await(t, "the exit", func() bool { return s.Exit() != nil })
	contains(t, b.read("notice"), `"event":"failed"`, "the terminal was closed")
	contains(t, s.Output(), `"hangup" is unfinished. To go on, press F5 in: opencode-turbo `+b.Project+" -s ses_")
}
