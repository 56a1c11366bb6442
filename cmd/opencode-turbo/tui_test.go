//go:build unix

package main

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/google/go-cmp/cmp"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

const (
	f5    = "\x1b[15~"
	esc   = "\x1b[27u"
	ctrlC = "\x03"
	ready = `Ask anything`
)

func (s screen) newSession(t *testing.T) {
	t.Helper()
	s.Type("\x18n")
	s.shows(t, ready)
}

func TestRowAndKeys(t *testing.T) {
	b := newBed(t, `{"stauts": {}, "notify": {"command": ["sh", "-c", "cat >> notices"]}}`)
	// Nothing listens there: OpenCode would never start if it used the proxy for its own server.
	b.Env = append(b.Env, "HTTP_PROXY=http://127.0.0.1:"+must(oc.FreePort())(t), "NO_PROXY="+strings.TrimPrefix(b.Model.URL(), "http://"))
	s := b.open(t, 40, wrapper)
	s.shows(t, ready)
	s.row(t, `Ready · ! turbo.jsonc:1: .*"stauts".*"status"`)

	t.Run("each phase of a turn", func(t *testing.T) {
		waiting, respond := gate()
		thinking, act := gate()
		writing, end := gate()
		slow := oc.Call{Tool: "bash", Input: `{"command": "until [ -e go ]; do sleep 0.1; done", "timeout": 300000, "description": "Wait"}`}
		b.Play("phases",
			oc.Reply{Before: waiting, Thought: "你好 think", Hold: thinking, Error: oc.StreamCut},
			oc.Reply{Calls: []oc.Call{slow}}, oc.Reply{Calls: []oc.Call{oc.Bash("echo ask first")}},
			oc.Reply{Text: "12345678", Hold: writing})
		s.enter(t, "phases")
		s.row(t, `^⏳ Waiting · \d+\.\ds.* main$`)
		respond()
		s.row(t, `^🤔 Thinking · [\d.]+s · 4 tokens`)
		act()
		s.shows(t, `Auto-recovering · 1/10 · stream cut off`)
		s.row(t, `^🔧 bash · [\d.]+s / 5m`)
		check(t, os.WriteFile(filepath.Join(b.Project, "go"), nil, 0o644))
		s.row(t, `^✋ Needs you · permission for bash echo ask first`)
		await(t, "the notice", func() bool { return strings.Contains(s.Output(), "\a\x1b]9;OpenCode: Needs you") })
		s.Type("\r")
		s.row(t, `^[⠋-⠿] Working · [\d.]+s · 2 tokens`)
		end()
		s.row(t, `^✅ Done · .*s · \d\d:\d\d:\d\d · 1 recovery`)
		contains(t, b.read("notices"), `"event":"needs-you"`, `"title":"phases"`)
		lacks(t, b.read("notices"), `"failed"`)
	})

	t.Run("F5 on a failure and in a countdown", func(t *testing.T) {
		b.Play("keys", oc.Failure(401, "bad \x1b]0;key\a", 0), later(time.Hour), fine)
		s.newSession(t)
		s.enter(t, "keys")
		s.row(t, `^❌ Failed · .*bad .*key.* · F5 retry`)
		await(t, "the notice", func() bool { return strings.Contains(b.read("notices"), `"event":"failed"`) })
		s.Type(f5)
		s.row(t, `^🔄 Auto-recovering · 2/10 · in 59m \d+s \(\d\d:\d\d\) · .* · F5 now · Esc Esc cancel`)
		s.Type(f5)
		s.row(t, `^✅ Done .* 2 recoveries`)
	})

	t.Run("Esc Esc acts on the session on screen alone", func(t *testing.T) {
		b.Play("behind", later(time.Hour))
		b.Play("front", later(time.Hour), oc.Failure(429, "slow down", time.Hour))
		s.newSession(t)
		s.enter(t, "behind")
		s.row(t, `Auto-recovering`)
		s.newSession(t)
		s.enter(t, "front")
		s.row(t, `Auto-recovering.*\+1 running`)
		s.Type(esc + esc)
		s.row(t, `Stopped · recovery cancelled.*\+1 running`)

		s.enter(t, "once more")
		s.row(t, `Retrying · attempt 1 · in 59m.*slow down`)
		s.Type(esc)
		s.shows(t, "again to interrupt")
		s.Type(esc)
		s.row(t, `Stopped · by you.*\+1 running`)
		b.wantRequests(t, "front", 2)
	})

	t.Run("the loop of empty replies", func(t *testing.T) {
		b.Play("loop", oc.Reply{Unfinished: true})
		s.newSession(t)
		s.enter(t, "loop")
		s.row(t, `empty replies in a loop`)
		await(t, "the notice", func() bool { return strings.Contains(b.read("notices"), `"looping"`) })
		b.asked(t, "loop", len(b.Requests("loop"))+5)
		b.Play("loop", fine)
		s.row(t, `Done`)
		if count := strings.Count(b.read("notices"), `"looping"`); count != 1 {
			t.Errorf("%d notices of the loop", count)
		}
	})

	s.Type(ctrlC)
	s.exits(t, 0)
}

// TestTransparency does the same in bare OpenCode, in a terminal one row shorter, and compares the screens.
func TestTransparency(t *testing.T) {
	b := newBed(t, "")
	b.Play("hello", oc.Reply{Text: "Hello, 世界. **Bold** and `code`."})
	editor := filepath.Join(b.Dir, "editor")
	check(t, os.WriteFile(editor, []byte("#!/bin/sh\necho in the editor; read line; echo \"$line\" > \"$1\"\n"), 0o755))
	b.Env = append(b.Env, "EDITOR="+editor, "PS1=shell> ")
	first := b.Command(b.OpenCode, "run", "hello")
	if output, err := first.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	// Under a link named opencode, which must not find itself.
	link := filepath.Join(t.TempDir(), "opencode")
	check(t, os.Symlink(wrapper, link))
	bare := b.open(t, 30, "bash", "--norc")
	b.Env = append(b.Env, "PATH="+filepath.Dir(link)+":"+filepath.Dir(b.OpenCode)+":"+os.Getenv("PATH"))
	wrapped := b.open(t, 31, "bash", "--norc")

	same := func(keys, pattern string) {
		t.Helper()
		for _, s := range []screen{bare, wrapped} {
			s.Type(keys)
			s.shows(t, pattern)
		}
		var difference string
		if !oc.Poll(func() bool {
			want := bare.Lines()
			difference = cmp.Diff(want, wrapped.Lines()[:len(want)])
			return difference == ""
		}) {
			t.Fatalf("after %q, -bare +wrapped:\n%s", keys, difference)
		}
	}
	same("", "shell>")
	same("opencode -c\r", "Hello, 世界")
	wrapped.row(t, "Ready")
	same("one\x1b[13;2utwo", `one *\n.*two`)
	same("\x1b[200~ pasted\x1b[201~", "two pasted")
	check(t, bare.Resize(90, 24))
	check(t, wrapped.Resize(90, 25))
	same("!", "pasted!")
	wrapped.row(t, "Ready")
	same("\x18e", "in the editor")
	same("from outside\r", "┃  from outside")
	same("\x1a", "Stopped")
	same("fg\r", "┃  from outside")
	wrapped.row(t, "Ready")
	same("\x15\x10", "Commands")
	same(esc, "Hello, 世界")
	same("\x04", `Continue  opencode -s ses_\w+\s+shell>`)
	same("echo code $?\r", "code 0")
	contains(t, wrapped.Output(), "\x1b]0;OC | hello")
	wrapped.Inspect(func(screen *vt.Emulator) {
		if screen.IsAltScreen() {
			t.Error("the alternate screen is still on")
		}
	})
}

func TestCrash(t *testing.T) {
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

func TestACrashWithNoRestartCallsBack(t *testing.T) {
	b := newBed(t, `{"recover": {"restartOnCrash": false}, "notify": {"command": ["tee", "notice"]}}`)
	b.Play("crash", oc.Reply{Calls: []oc.Call{oc.Bash("sleep 1; kill -9 $PPID")}})
	s := b.open(t, 30, wrapper, "--prompt", "crash")
	s.exits(t, 128+9)
	contains(t, b.read("notice"), `"event":"failed"`, "OpenCode crashed")
	contains(t, s.Output(), "\x1b]9;")
}

// standIn returns a bed whose OpenCode is a shell script, for what the real one cannot be made to do.
func standIn(t *testing.T, script string) bed {
	dir := t.TempDir()
	binary := filepath.Join(dir, "opencode")
	check(t, os.WriteFile(binary, []byte("#!/bin/sh\n"+script), 0o755))
	return bed{Home: &oc.Home{Dir: dir, Project: dir, Env: []string{"HOME=" + dir, "PATH=" + dir + ":" + os.Getenv("PATH"), "TERM=xterm-256color"}}}
}

// frame is the least that counts as a TUI, after which the row is painted.
const frame = `printf '\033[?2026h\033[?2026l'; `

func TestLaunch(t *testing.T) {
	const report = `echo "args: $*"; echo "password: $OPENCODE_SERVER_PASSWORD."; echo "direct: $no_proxy $NO_PROXY"; echo "term: $TERM"; exit 7`
	t.Run("a port and a password are added", func(t *testing.T) {
		b := standIn(t, report)
		b.Env = append(b.Env, "NO_PROXY=mine")
		s := b.open(t, 20, wrapper, ".", "-m", "run", "--", "x")
		s.exits(t, 7)
		s.shows(t, `args: \. -m run --port (\d+) -- x\npassword: \w{26}\.\ndirect: mine,127.0.0.1:\d+ mine,127.0.0.1:\d+\nterm: xterm-256color`)
	})
	t.Run("the user's port is used as given", func(t *testing.T) {
		port := must(oc.FreePort())(t)
		s := standIn(t, report).open(t, 20, wrapper, "--port="+port)
		s.shows(t, `args: --port=`+port+`\npassword: \.`)
	})
	t.Run("a subcommand sees no query of ours", func(t *testing.T) {
		s := standIn(t, `echo "$* $TERM"`).open(t, 20, wrapper, "models")
		s.exits(t, 0)
		if got := s.Output(); got != "models xterm-256color\r\n" {
			t.Errorf("the terminal got %q", got)
		}
	})
	t.Run("a port that is taken is changed", func(t *testing.T) {
		b := standIn(t, `[ -e port ] && { echo "second try on $2"; exit; }; echo $2 > port; read line; exit 1`)
		s := b.open(t, 20, wrapper)
		b.pid(t, "port")
		squatter := must(net.Listen("tcp", "127.0.0.1:"+strings.TrimSpace(b.read("port"))))(t)
		defer squatter.Close()
		s.Type("\r")
		s.exits(t, 0)
		contains(t, s.Screen(), "second try on")
		lacks(t, s.Screen(), "second try on "+b.read("port"))
	})
	t.Run("a later major version runs without recovery", func(t *testing.T) {
		s := standIn(t, `case $1 in --version) echo 2.0.1;; --port) exit 1;; *) `+frame+`read line;; esac`).open(t, 20, wrapper)
		s.row(t, "Recovery off · OpenCode 2.0.1 is newer")
	})
	t.Run("another program on the user's port is not supervised", func(t *testing.T) {
		other := must(net.Listen("tcp", "127.0.0.1:0"))(t)
		defer other.Close()
		_, port, _ := net.SplitHostPort(other.Addr().String())
		standIn(t, frame+`read line`).open(t, 20, wrapper, "--port", port).row(t, "Offline · port "+port+" is in use")
	})
	t.Run("a crash while idle just exits", func(t *testing.T) {
		standIn(t, `kill -SEGV $$`).open(t, 20, wrapper).exits(t, 128+11)
	})
}
