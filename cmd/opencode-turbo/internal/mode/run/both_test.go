//go:build unix

package run_test

import (
	"bytes"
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

const withFallback = `{"fallback": {"fallbackModel": "test/spare"}}`

// talkingPlugin is for OpenCode 1, whose plugins print too, and are told of the run's end.
const talkingPlugin = `export default async () => ({
	"chat.message": async () => { console.error("a plugin speaks") },
	dispose: async () => { await Bun.write("disposed", "yes") },
})`

func TestLikePlainRun(t *testing.T) {
	slowtest.Skip(t)
	onBoth(t, "", func(t *testing.T, b bed) {
		check(t, os.MkdirAll(filepath.Join(b.Project, "sub"), 0o755))
		check(t, os.WriteFile(filepath.Join(b.Project, "sub", "notes.txt"), bytes.Repeat([]byte("attached words\n"), 10_000), 0o644))
		args, look := []string{"run", "-f", "notes.txt", "--dir", "sub", "same"}, "pwd; echo $MINE"
		if b.Generation == oc.V1 {
			check(t, b.WriteConfig("plugin/talk.js", talkingPlugin))
		} else {
			must(b.StartService())(t) // with another environment than the caller's
			args, look = []string{"run", "-f", "sub/notes.txt", "same"}, "env | grep -v SESSION_ID | sort"
			if strings.HasPrefix(oc.V2.Version(), "2.1.") {
				look += " | grep -iv no_proxy" // see shellEnvironment
			}
		}
		var stdout, stderr, prompts []string
		for _, program := range []string{b.OpenCode, b.Wrapper} {
			b.Model.Play("same", oc.Reply{Text: "First.", Calls: []oc.Call{oc.Bash(look)}}, fine)
			j := b.with("MINE=the caller's").start(t, "piped words", program, args...).exits(t, 0).says(t, "the caller's")
			if b.Generation == oc.V1 {
				j.says(t, "/sub", "a plugin speaks\n")
				check(t, os.Remove(filepath.Join(b.Project, "sub", "disposed")))
			}
			stdout, stderr = append(stdout, j.stdout.String()), append(stderr, j.stderr.String())
			prompts = append(prompts, b.asked(t, "same", 1).LastUser())
		}
		contains(t, prompts[0], "piped words", "attached words")
		if prompts[0] != prompts[1] {
			t.Errorf("the model got %d bytes, and from plain run %d", len(prompts[1]), len(prompts[0]))
		}
		if stdout[0] != stdout[1] || stderr[0] != stderr[1] {
			t.Errorf("plain:\n%s%s\nwrapped:\n%s%s", stdout[0], stderr[0], stdout[1], stderr[1])
		}
	})
}

func TestRecovers(t *testing.T) {
	onBoth(t, withFallback, func(t *testing.T, b bed) {
		t.Run("as JSON, with --auto, out of a long wait", func(t *testing.T) {
			b.Model.Play("json", gateway, limited, calls(oc.Bash("echo ask granted")), fine)
			j := b.run(t, "--format", "json", "--auto", "json").exits(t, 0)
			var kinds []string
			for line := range strings.Lines(j.stdout.String()) {
				var event struct{ Type string }
				check(t, json.Unmarshal([]byte(line), &event))
				if event.Type != "step_start" { // OpenCode 2 has one for a refused request too
					kinds = append(kinds, event.Type)
				}
			}
			if got, want := strings.Join(kinds, " "), "tool_use step_finish text step_finish"; got != want {
				t.Errorf("the events are %s, want %s", got, want)
			}
			contains(t, j.stdout.String(), `ask granted\n`, "All done.")
			j.says(t, "Auto-recovering", "opencode-turbo: done in ", " with 2 recoveries; models: test/main, test/spare")
			b.wantAtRest(t, "json")
		})
		t.Run("on a terminal, up to a failure for good", func(t *testing.T) {
			// OpenCode 2 passes on no header of a 400, and OpenCode 1 would itself retry at the words "try again".
			later := oc.Failure(400, "The gateway had a hiccup. Please try again in 3s.", 0)
			if b.Generation == oc.V1 {
				later = oc.Failure(400, "The gateway had a hiccup", 3*time.Second)
			}
			b.Model.Play("fails", later, oc.Reply{Text: "Then this.", Calls: []oc.Call{oc.Bash("true")}}, oc.Failure(401, "key revoked", 0))
			s := b.open(t, b.Wrapper, "run", "fails")
			s.shows(t, `(?m)^🔄 Auto-recovering · 1/10 · in [12]s`)
			if code := s.ends(t).ExitCode(); code != 1 {
				t.Errorf("the exit code is %d", code)
			}
			s.shows(t, `opencode-turbo: 🔄 Auto-recovering(?s).*Then this\..*Error: key revoked\s.*with 1 recovery.* -s `+b.asked(t, "fails", 1).SessionID+`.*opencode-turbo: failed: .*key revoked\s*$`)
			lacks(t, s.Screen(), "\n🔄", "Error: The gateway")
		})
	})
}

func TestSaysWhyItCannotFinish(t *testing.T) {
	slowtest.Skip(t)
	onBoth(t, `{"recover": {"maxWaitMs": "5m"}, "notify": {"command": ["tee", "-a", "notices"]}}`, func(t *testing.T, b bed) {
		oneNotice := func(t *testing.T, event string) {
			t.Helper()
			if notices := b.file("notices"); strings.Count(notices, `"event":"`+event+`"`) != 1 {
				t.Errorf("want one %s notice, got:\n%s", event, notices)
			}
			os.Remove(filepath.Join(b.Project, "notices"))
		}
		t.Run("a reset beyond maxWaitMs", func(t *testing.T) {
			b.Model.Play("days", oc.Failure(429, "Rate limit reached", 72*time.Hour))
			b.run(t, "days").exits(t, 1).says(t, "failed: OpenCode waits until ", "Rate limit reached")
			oneNotice(t, "failed")
			b.wantAtRest(t, "days")
		})
		t.Run("a wait that would pass the deadline", func(t *testing.T) {
			b.Model.Play("late", oc.Failure(429, "Rate limit reached", 4*time.Minute))
			b.with("OPENCODE_TURBO_DEADLINE=3m").run(t, "late").exits(t, 124).says(t, "which is after the deadline; the turn was stopped", "to resume")
			listed, err := b.Command(b.Wrapper, "turbo", "status").Output()
			if err != nil || !strings.Contains(string(listed), "which is after the deadline") {
				t.Errorf("turbo status says (%v):\n%s", err, listed)
			}
			oneNotice(t, "failed")
			b.wantAtRest(t, "late")
		})
		t.Run("a reply with only reasoning", func(t *testing.T) {
			b.Model.Play("mute", oc.Reply{Thought: "Let me think."})
			b.run(t, "mute").exits(t, 1).says(t, "opencode-turbo: unfinished: ", "to resume")
			oneNotice(t, "unfinished")
		})
	})
}

func TestARefusedPermission(t *testing.T) {
	slowtest.Skip(t)
	onBoth(t, "", func(t *testing.T, b bed) {
		asks := calls(oc.Bash("echo ask me"))
		b.Model.Play("refused", asks, fine)
		if b.Generation == oc.V1 {
			b.run(t, "refused").exits(t, 1).prints(t, "").says(t, "auto-rejecting", "unfinished: a permission was refused")
			b.Model.Play("refused", asks, fine)
			b = b.with(`OPENCODE_CONFIG_CONTENT={"experimental": {"continue_loop_on_deny": true}}`)
		}
		b.run(t, "refused").exits(t, 0).prints(t, "All done.\n").says(t, "auto-rejecting", "1 permission refused")
	})
}

func TestNohupOutlivesItsTerminal(t *testing.T) {
	slowtest.Skip(t)
	onBoth(t, "", func(t *testing.T, b bed) {
		b.Model.Play("nohup", calls(oc.Bash("echo $$ > tool; until test -e hung-up; do sleep 0.1; done")), gateway, fine)
		j := &job{Cmd: b.Command("nohup", b.Wrapper, "run", "nohup")}
		j.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		j.start(t, "")
		b.pid(t, "tool")
		check(t, syscall.Kill(-j.Process.Pid, syscall.SIGHUP)) // a shell sends it to the whole job
		check(t, os.WriteFile(filepath.Join(b.Project, "hung-up"), nil, 0o600))
		j.exits(t, 0).prints(t, "All done.\n")
	})
}

func TestSignalStopsTheTurnAndItsTool(t *testing.T) {
	onBoth(t, withFallback, func(t *testing.T, b bed) {
		signals := []syscall.Signal{syscall.SIGINT}
		if b.Generation == oc.V2 {
			signals = append(signals, syscall.SIGTERM, syscall.SIGHUP)
		}
		for _, signal := range signals {
			name := signal.String()
			b.Model.Play(name, limited, calls(oc.Bash("echo $PPID > server; echo $$ > "+name+"; exec sleep 600")))
			j := b.run(t, name)
			tool := b.pid(t, name)
			check(t, j.Process.Signal(signal))
			j.exits(t, 128+int(signal)).says(t, "interrupted; the turn was stopped")
			if alive(tool) || b.Generation == oc.V1 && alive(b.pid(t, "server")) {
				t.Errorf("after %s the tool lives: %t; the server: %t", name, alive(tool), alive(b.pid(t, "server")))
			}
			b.wantAtRest(t, name)
		}
	})
}

func TestRunsPlainBehindALauncherThatClearsTheEnvironment(t *testing.T) {
	slowtest.Skip(t)
	onBoth(t, "", func(t *testing.T, b bed) {
		b.Model.Play("cleared", fine)
		j := b.launcher(t, "-i", "").start(t, "cleared", b.Wrapper, "run").exits(t, 0).prints(t, "All done.\n")
		if b.Generation == oc.V1 {
			j.says(t, "this run had no recovery")
		} else {
			j.says(t, "running as plain", "password")
			// Under a deadline the wrapper stays, and stops a turn that plain `run` would leave in the service.
			b.Model.Play("unwatched", oc.Reply{Hold: oc.Forever})
			j := b.launcher(t, "-i", "").with("OPENCODE_TURBO_DEADLINE=1h").run(t, "unwatched")
			id := b.asked(t, "unwatched", 1).SessionID
			check(t, j.Process.Signal(syscall.SIGTERM))
			j.exits(t, 143)
			// The client may exit before the service has acted on its interrupt.
			service := must(b.Service())(t)
			await(t, "the turn's end", func() bool { return !must(service.Busy(id))(t) })
		}
	})
}
