//go:build unix

package run_test

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/slowtest"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

func TestPlainRunOfOpenCode1(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, oc.V1, "")
	t.Run("pauses at Ctrl+Z, in a run with -i", func(t *testing.T) {
		b.Model.Play("paused", gateway, calls(oc.Bash("echo $PPID > paused; exec sleep 600")))
		s := b.open(t, "/bin/sh", "-i")
		s.Type(b.Wrapper + " run -i paused\r")
		server := strconv.Itoa(b.pid(t, "paused"))
		stopped := func() bool {
			return bytes.HasPrefix(must(exec.Command("ps", "-o", "stat=", "-p", server).Output())(t), []byte("T"))
		}
		s.Type("\x1a")
		s.shows(t, "Stopped")
		await(t, "the pause", stopped)
		s.Type("fg\r")
		await(t, "its end", func() bool { return !stopped() })
		s.Type("\x03")
		s.shows(t, "the turn was stopped")
		s.Type("echo code $?\r")
		s.shows(t, "code 130")
	})
	t.Run("ends after kill -9", func(t *testing.T) {
		b.Model.Play("killed", calls(oc.Bash("echo $PPID > server; echo $$ > tool; exec sleep 600")))
		j := b.run(t, "killed")
		defer syscall.Kill(b.pid(t, "tool"), syscall.SIGKILL)
		check(t, j.Process.Kill())
		await(t, "the server's end", func() bool { return !alive(b.pid(t, "server")) })
	})
	t.Run("says that OpenCode died", func(t *testing.T) {
		b.Model.Play("dies", calls(oc.Bash("sleep 1; kill -9 $PPID")))
		b.run(t, "dies").exits(t, 1).says(t, "died in the middle of the run", "to resume")
	})
	t.Run("prints a command that keeps the agent, the model and the folder", func(t *testing.T) {
		folder := filepath.Join(b.Project, "it's here")
		check(t, os.Mkdir(folder, 0o755))
		b.Model.Play("planned", oc.Failure(401, "key revoked", 0), fine)
		j := b.run(t, "--agent", "plan", "-m", "test/reserve", "--dir", folder, "planned").exits(t, 1)
		command := regexp.MustCompile(`to resume the session: opencode-turbo (.* continue)`).FindStringSubmatch(j.stderr.String())
		if command == nil {
			t.Fatalf("it said:\n%s", &j.stderr)
		}
		b.start(t, "", "sh", "-c", "cd / && "+b.Wrapper+" "+command[1]).exits(t, 0).says(t, "> plan · reserve")
	})
	t.Run("says that a tool may have run twice", func(t *testing.T) {
		once := oc.Reply{Calls: []oc.Call{oc.Bash("echo >> ran")}, Error: `{"message": "Overloaded"}`, Hold: func(context.Context) {
			oc.Poll(func() bool { return b.file("ran") != "" })
		}}
		b.Model.Play("twice", once, fine)
		b.run(t, "twice").exits(t, 0).says(t, "twice")
	})
	t.Run("leaves bad arguments to plain run", func(t *testing.T) {
		for _, args := range [][]string{{"run"}, {"run", "-s", "ses_none", "hi"}} {
			plain, wrapped := b.start(t, "", b.OpenCode, args...).exits(t, 1), b.start(t, "", b.Wrapper, args...).exits(t, 1)
			if plain.stderr.String() != wrapped.stderr.String() {
				t.Errorf("%q: plain says\n%s\nand wrapped\n%s", args, &plain.stderr, &wrapped.stderr)
			}
		}
		b.run(t, "-m", "test/missing", "hi").exits(t, 1).says(t, "failed: model not available")
	})
	t.Run("recovers a command", func(t *testing.T) {
		check(t, b.WriteConfig("command/go.md", "Do $ARGUMENTS"))
		b.Model.Play("commanded", gateway, fine)
		b.run(t, "--command", "go", "commanded").exits(t, 0).prints(t, "All done.\n")
	})
	t.Run("with --pure says that recovery is off", func(t *testing.T) {
		b.Model.Play("pure", fine)
		b.run(t, "--pure", "pure").exits(t, 0).prints(t, "All done.\n").says(t, "without recovery: --pure")
	})
	t.Run("is a plain run if its plugin cannot reach the wrapper", func(t *testing.T) {
		b := b.launcher(t, "", `OPENCODE_TURBO_LAUNCH="$(printf %s "$OPENCODE_TURBO_LAUNCH" | sed 's|"sockets":"[^"]*|&missing-|')"`)
		b.Model.Play("unreached", fine)
		b.run(t, "unreached").exits(t, 0).prints(t, "All done.\n").says(t, "had no recovery")
		b.Model.Play("unrecovered", gateway)
		b.run(t, "unrecovered").exits(t, 1).says(t, "had no recovery")
	})
	t.Run("leaves a broken opencode.json to plain run", func(t *testing.T) {
		check(t, os.WriteFile(filepath.Join(b.Project, "opencode.json"), []byte(`{"model": 5,`), 0o644))
		b.run(t, "hello").exits(t, 1).says(t, "had no recovery", "opencode.json")
	})
}
