//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// job is a program that runs with no terminal.
type job struct {
	*exec.Cmd
	stdout, stderr *output
}

func (b bed) launch(t *testing.T, stdin, program string, args ...string) job {
	t.Helper()
	j := job{b.Command(program, args...), &output{}, &output{}}
	j.Stdin, j.Stdout, j.Stderr = strings.NewReader(stdin), j.stdout, j.stderr
	check(t, j.Start())
	watchdog := time.AfterFunc(2*time.Minute, func() { j.Process.Kill() })
	t.Cleanup(func() {
		j.Process.Signal(syscall.SIGTERM)
		j.Wait()
		watchdog.Stop()
	})
	return j
}

func (j job) exits(t *testing.T, code int) job {
	t.Helper()
	j.Wait()
	if j.ProcessState.ExitCode() != code {
		t.Fatalf("%v, want code %d\nstdout: %s\nstderr: %s", j.ProcessState, code, j.stdout, j.stderr)
	}
	return j
}

func TestRunIsLikePlainRun(t *testing.T) {
	b := newBed(t, "")
	check(t, os.MkdirAll(filepath.Join(b.Project, "sub"), 0o755))
	check(t, os.WriteFile(filepath.Join(b.Project, "sub", "notes.txt"), bytes.Repeat([]byte("attached words\n"), 10_000), 0o644))
	check(t, b.WriteConfig("plugin/talk.js", `export default async () => ({
		"chat.message": async () => { console.error("a plugin speaks") },
		dispose: async () => { await Bun.write("disposed", "yes") },
	})`))
	var jobs []job
	var prompts []string
	for _, program := range []string{b.OpenCode, wrapper} {
		b.Play("same", oc.Reply{Text: "First.", Calls: []oc.Call{oc.Bash("pwd")}}, oc.Reply{Calls: []oc.Call{oc.Bash("echo ask me")}})
		jobs = append(jobs, b.launch(t, "piped words", program, "run", "-f", "notes.txt", "--dir", "sub", "same").exits(t, 0))
		prompts = append(prompts, b.asked(t, "same", 1).LastUser())
		check(t, os.Remove(filepath.Join(b.Project, "sub", "disposed")))
	}
	if contains(t, prompts[0], "piped words", "attached words"); prompts[0] != prompts[1] {
		t.Errorf("the model got %d bytes, and from plain run %d", len(prompts[1]), len(prompts[0]))
	}
	contains(t, jobs[0].stderr.String(), "/sub", "auto-rejecting")
	// The plugin runs in another process than the one that prints, so its line may move.
	for _, j := range jobs {
		before, after, spoke := strings.Cut(j.stderr.String(), "a plugin speaks\n")
		if !spoke {
			t.Errorf("%s lost the plugin's output", j.Path)
		}
		j.stderr.text.Reset()
		j.stderr.text.WriteString(before + after)
	}
	if jobs[0].stdout.String() != jobs[1].stdout.String() || jobs[0].stderr.String() != jobs[1].stderr.String() {
		t.Errorf("plain:\n%s%s\nwrapped:\n%s%s", jobs[0].stdout, jobs[0].stderr, jobs[1].stdout, jobs[1].stderr)
	}
}

func TestRunRecovers(t *testing.T) {
	b := newBed(t, `{"fallback": {"fallbackModel": "test/spare"}}`)
	t.Run("as JSON, out of an hour-long wait", func(t *testing.T) {
		b.Play("json", cut, oc.Failure(429, "Rate limit reached", time.Hour), oc.Reply{Calls: []oc.Call{oc.Bash("echo ask granted")}}, fine)
		j := b.launch(t, "", wrapper, "run", "--format", "json", "--auto", "json").exits(t, 0)
		var kinds []string
		for line := range strings.Lines(j.stdout.String()) {
			var event struct{ Type string }
			check(t, json.Unmarshal([]byte(line), &event))
			kinds = append(kinds, event.Type)
		}
		if got, want := strings.Join(kinds, " "), "step_start text step_start tool_use step_finish step_start text step_finish"; got != want {
			t.Errorf("the events are %s, want %s", got, want)
		}
		contains(t, j.stdout.String(), `ask granted\n`, "All done.")
		contains(t, j.stderr.String(), "opencode-turbo: 🔄 Auto-recovering · 1/10 · stream cut off", "spare took over: rate limit")
	})
	t.Run("on a terminal, up to a failure for good", func(t *testing.T) {
		b.Play("fails", later(3*time.Second), oc.Reply{Text: "Then this.", Calls: []oc.Call{oc.Bash("true")}}, oc.Failure(401, "key revoked", 0))
		s := b.open(t, 30, wrapper, "run", "fails")
		s.shows(t, `(?m)^🔄 Auto-recovering · 1/10 · in [12]s`)
		s.exits(t, 1)
		s.shows(t, `opencode-turbo: 🔄 Auto-recovering(?s).*Then this\..*Error: key revoked\s+opencode-turbo: failed: .*key revoked\s*$`)
		lacks(t, s.Screen(), "\n🔄", "Error: gateway")
	})
}

func TestRunSaysWhyItCannotFinish(t *testing.T) {
	b := newBed(t, `{"notify": {"command": ["tee", "notice"]}}`)
	t.Run("a reset beyond maxWaitMs", func(t *testing.T) {
		b.Play("days", oc.Failure(429, "Weekly limit reached", 72*time.Hour))
		contains(t, b.launch(t, "", wrapper, "run", "days").exits(t, 1).stderr.String(), "failed: OpenCode waits until ", "Weekly limit reached")
		contains(t, b.read("notice"), `"event":"failed"`)
	})
	t.Run("a broken opencode.json", func(t *testing.T) {
		check(t, os.WriteFile(filepath.Join(b.Project, "opencode.json"), []byte(`{"model": 5,`), 0o644))
		contains(t, b.launch(t, "", wrapper, "run", "hello").exits(t, 1).stderr.String(), "running as plain", "opencode.json")
	})
}

func TestRunEndsFromOutside(t *testing.T) {
	b := newBed(t, "")
	start := func(name string) (j job, server, tool int) {
		b.Play(name, oc.Reply{Calls: []oc.Call{oc.Bash("echo $PPID > " + name + ".server; echo $$ > " + name + "; exec sleep 600")}})
		j = b.launch(t, "", wrapper, "run", name)
		return j, b.pid(t, name+".server"), b.pid(t, name)
	}
	t.Run("Ctrl-C", func(t *testing.T) {
		j, server, tool := start("interrupt")
		check(t, j.Process.Signal(os.Interrupt))
		j.exits(t, 130)
		if alive(server) || alive(tool) {
			t.Errorf("the server lives: %t; the tool: %t", alive(server), alive(tool))
		}
	})
	t.Run("Ctrl+Z pauses the server too", func(t *testing.T) {
		b.Play("paused", oc.Reply{Calls: []oc.Call{oc.Bash("echo $PPID > paused; exec sleep 600")}})
		s := b.open(t, 30, "/bin/sh", "-i")
		s.Type(wrapper + " run paused\r")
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
	t.Run("Ctrl-C ends the calling script", func(t *testing.T) {
		b.Play("scripted", oc.Reply{Hold: oc.Forever})
		s := b.open(t, 30, "bash", "-c", wrapper+" run scripted; echo went on")
		b.asked(t, "scripted", 1)
		s.Type(ctrlC)
		await(t, "the script's end", func() bool { return s.Exit() != nil })
		lacks(t, s.Screen(), "went on")
	})
	t.Run("kill -9", func(t *testing.T) {
		j, server, tool := start("killed")
		defer syscall.Kill(tool, syscall.SIGKILL)
		check(t, j.Process.Kill())
		await(t, "the server's end", func() bool { return !alive(server) })
	})
	t.Run("the deadline", func(t *testing.T) {
		b.Play("deadline", later(time.Hour))
		b := bed{&oc.Home{Project: b.Project, Env: append([]string{"OPENCODE_TURBO_DEADLINE=6s"}, b.Env...)}, b.Model}
		contains(t, b.launch(t, "", wrapper, "run", "deadline").exits(t, 124).stderr.String(), "the deadline of 6s has passed")
	})
}
