//go:build unix

package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/slowtest"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// listeningPorts returns the lines of /proc/net that stand for a process's listening TCP sockets.
func listeningPorts(t *testing.T, pid int) (found []string) {
	descriptors := must(filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid)))(t)
	for _, table := range []string{"tcp", "tcp6"} {
		content, _ := os.ReadFile("/proc/net/" + table)
		for line := range strings.Lines(string(content)) {
			const stateColumn, inodeColumn, listens = 3, 9, "0A"
			fields := strings.Fields(line)
			for _, descriptor := range descriptors {
				if target, _ := os.Readlink(descriptor); fields[stateColumn] == listens && target == "socket:["+fields[inodeColumn]+"]" {
					found = append(found, line)
				}
			}
		}
	}
	return found
}

func TestTheAgentHasNoWayIntoItsServer(t *testing.T) {
	b := newBed(t, "")
	// Not t.TempDir, whose path is too long for a socket.
	temporary := must(os.MkdirTemp("", "turbo-"))(t)
	defer os.RemoveAll(temporary)
	own := filepath.Join(b.Dir, "own.js")
	check(t, os.WriteFile(own, []byte(`export default async () => { await Bun.write("own plugin", "loaded"); return {} }`), 0o644))
	content := `{"plugin": ["file://` + own + `"], /* mine */ "username": "{env:LANG}"}`
	b.Env = append(b.Env, "TMPDIR="+temporary, "OPENCODE_CONFIG_CONTENT="+content)

	inspect := func(name string, start func(), end func()) {
		look := "env > " + name + ".env; echo $PPID > " + name + "; until [ -e " + name + ".seen ]; do sleep 0.1; done"
		b.Play(name, cut, oc.Reply{Calls: []oc.Call{oc.Bash(look)}}, fine)
		start()
		server := b.pid(t, name)
		contains(t, b.read(name+".env"), "OPENCODE_CONFIG_CONTENT="+content+"\n")
		lacks(t, b.read(name+".env"), "PASSWORD", "OPENCODE_TURBO", "OPENCODE_TUI_CONFIG", "npm_config", "no_proxy")
		if runtime.GOOS == "linux" {
			lacks(t, string(must(os.ReadFile(fmt.Sprintf("/proc/%d/environ", server)))(t)), "PASSWORD")
			if ports := listeningPorts(t, server); len(ports) > 0 {
				t.Errorf("%s listens: %q", name, ports)
			}
		}
		check(t, filepath.WalkDir(temporary, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type()&fs.ModeSocket != 0 && entry.Name() == "relay" {
				t.Errorf("%s is still there to connect to", path)
			}
			return err
		}))
		check(t, os.Remove(filepath.Join(b.Project, "own plugin")))
		check(t, os.WriteFile(filepath.Join(b.Project, name+".seen"), nil, 0o600))
		end()
		if left := must(filepath.Glob(filepath.Join(temporary, "opencode-turbo-*")))(t); len(left) > 0 {
			t.Errorf("%s left %q", name, left)
		}
	}
	var s screen
	inspect("tui", func() { s = b.open(t, 30, wrapper, "--prompt", "tui") }, func() {
		s.row(t, "Done")
		s.Type(ctrlC)
		s.exits(t, 0)
	})
	var j job
	inspect("script", func() { j = b.launch(t, "", wrapper, "run", "script") }, func() { j.exits(t, 0) })
}

func TestTheRelayTakesTheUsersOwnPassword(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, "")
	b.Env = append(b.Env, "OPENCODE_SERVER_PASSWORD=theirs")
	b.Play("guarded", cut, fine)
	contains(t, b.launch(t, "", wrapper, "run", "guarded").exits(t, 0).stdout.String(), "All done.")
}

func TestALauncherThatDropsOurPlugin(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, "")
	launcher := filepath.Join(b.Dir, "launcher")
	check(t, os.WriteFile(launcher, []byte("#!/bin/sh\nunset OPENCODE_CONFIG_CONTENT\nexec "+b.OpenCode+" \"$@\"\n"), 0o755))
	b.Env = append(b.Env, "OPENCODE_TURBO_BIN="+launcher)
	b.Play("hello", fine)
	s := b.open(t, 30, wrapper, "--prompt", "hello")
	s.shows(t, "All done")
	s.row(t, "has not loaded the wrapper's plugin; --port brings recovery back")
}

func TestAReopenedSessionOfOpenCode1(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, `{"fallback": {"fallbackModel": "test/spare"}}`)
	b.Play("closed", oc.Failure(400, "Usage limit reached", 0), oc.Reply{Text: "For ever", Hold: oc.Forever}, oc.Reply{Text: "Again", Hold: oc.Forever})
	s := b.open(t, 30, wrapper, "--prompt", "closed", "--agent", "plan")
	s.shows(t, "For ever")
	check(t, s.Process.Signal(syscall.SIGHUP))
	await(t, "the exit", func() bool { return s.Exit() != nil })

	s = b.open(t, 30, wrapper, "-s", b.asked(t, "closed", 1).SessionID)
	s.row(t, "Stopped · interrupted · F5")
	s.shows(t, `┃ +Plan · main`)
	s.Type(f5)
	s.shows(t, "Again")
	s.Type(esc)
	s.shows(t, "again to interrupt")
	s.Type(esc)
	s.row(t, "Stopped · by you")

	b.Play("lent", oc.Failure(400, "Usage limit reached", 0), fine, fine)
	b.launch(t, "", wrapper, "run", "lent").exits(t, 0)
	s = b.open(t, 30, wrapper, "-s", b.asked(t, "lent", 2).SessionID)
	s.row(t, "Done")
	s.shows(t, "All done")
	s.enter(t, "once more")
	if before, after := b.asked(t, "lent", 2).Model, b.asked(t, "lent", 3).Model; before != "spare" || after != "main" {
		t.Errorf("after a turn on %s, the reopened session asked %s", before, after)
	}

	// A session keeps such a title if the request for one fails too, as during a limit.
	b.Play("untitled", oc.Failure(401, "key revoked", 0), fine)
	b.launch(t, "", wrapper, "run", "--title", "New session - 2027-01-02T00:00:00.000Z", "untitled").exits(t, 1)
	s = b.open(t, 30, wrapper, "-c")
	s.row(t, "Failed")
	s.Type(f5)
	s.row(t, "Done")
}

func TestOtherClientsRunsAreLeftAlone(t *testing.T) {
	slowtest.Skip(t)
	t.Run("by an attached run", func(t *testing.T) {
		b := newBed(t, "")
		s := b.serve(t, b.OpenCode)
		hold, release := gate()
		b.Play("ours", oc.Reply{Hold: hold, Error: oc.StreamCut}, fine)
		ours := b.launch(t, "", wrapper, "run", "--attach", s.URL, "-p", oc.Password, "ours")
		b.asked(t, "ours", 1)
		theirs := s.start(t, "theirs", []oc.Reply{cut, fine})
		await(t, "the failure", func() bool { return strings.HasSuffix(outline(must(s.Messages(theirs))(t)), "failed") })
		release()
		ours.exits(t, 0)
		b.wantRequests(t, "theirs", 1)
	})
	t.Run("by a TUI that was suspended", func(t *testing.T) {
		b := newBed(t, "")
		s := b.open(t, 30, "bash", "--norc")
		s.Type(wrapper + "\r")
		s.row(t, "Ready")
		b.logs(t, "", "msg=connected")
		s.shows(t, ready)
		s.Type("\x1a")
		s.shows(t, "Stopped")
		// Longer than the server may be silent.
		suspension := time.After(35 * time.Second)
		b.Play("theirs", cut, fine)
		b.launch(t, "", b.OpenCode, "run", "theirs").exits(t, 1)
		<-suspension
		s.Type("fg\r")
		s.row(t, "Ready")
		b.Play("ours", cut, fine)
		s.enter(t, "ours")
		s.row(t, "Done")
		b.wantRequests(t, "theirs", 1)
		lacks(t, b.Log("auto-recover.log"), "disconnected")
	})
}
