//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/google/go-cmp/cmp"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/slowtest"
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

// blendsIn waits for the row to have the background and the margin of OpenCode's own last lines.
func (s screen) blendsIn(t *testing.T) {
	t.Helper()
	await(t, "the row to blend in", func() (blends bool) {
		s.Inspect(func(screen *vt.Emulator) {
			last := screen.Height() - 1
			want := screen.CellAt(0, last-1).Style.Bg
			blends = want != nil && screen.CellAt(0, last).Style.Bg == want && screen.CellAt(screen.Width()-1, last).Style.Bg == want
		})
		return blends && len(s.Row())-len(strings.TrimLeft(s.Row(), " ")) == 2
	})
}

func TestRowAndKeys(t *testing.T) {
	b := newBed(t, `{"stauts": {}, "notify": {"command": ["sh", "-c", "cat >> notices"]}}`)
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
		s.row(t, `^🔧 bash · [\d.]+s / 5m · until \[ -e go \]`)
		check(t, os.WriteFile(filepath.Join(b.Project, "go"), nil, 0o644))
		s.row(t, `^✋ Needs you · permission for bash echo ask first`)
		await(t, "the notice", func() bool { return strings.Contains(s.Output(), "\a\x1b]9;OpenCode: Needs you") })
		s.Type("\r")
		s.row(t, `^[⠋-⠿] Working · [\d.]+s · 2 tokens`)
		end()
		s.row(t, `^✅ Done · .*s · \d\d:\d\d:\d\d · 1 recovery`)
		contains(t, b.read("notices"), `"event":"needs-you"`, `"title":"phases"`)
		lacks(t, b.read("notices"), `"failed"`, "ask first")
	})

	t.Run("F5 on a failure and in a countdown", func(t *testing.T) {
		b.Play("keys", oc.Failure(401, "bad \x1b]0;key\a", 0), later(time.Hour), fine)
		s.newSession(t)
		s.Type("\x1b[I") // the terminal has focus
		s.enter(t, "keys")
		s.row(t, `^❌ Failed · .*bad .*key.* · F5 retry · .*run opencode auth login`)
		await(t, "the notice", func() bool { return strings.Contains(b.read("notices"), `"event":"failed"`) })
		s.Type(f5)
		s.row(t, `^🔄 Auto-recovering · 2/10 · in 59m \d+s \(\d\d:\d\d\) · .* · F5 now · Esc Esc cancel`)
		s.Type(f5)
		s.row(t, `^✅ Done .* 2 recoveries`)
		lacks(t, s.Output(), "OpenCode: Failed")
	})

	t.Run("the home screen counts a turn that is unfinished", func(t *testing.T) {
		b.Play("thoughtless", oc.Reply{Thought: "Only a thought."}, fine)
		s.newSession(t)
		s.enter(t, "thoughtless")
		s.row(t, `^⚠️ Unfinished · .* · F5 continue`)
		await(t, "the notice", func() bool { return strings.Contains(b.read("notices"), `"event":"unfinished"`) })
		s.newSession(t)
		s.row(t, `Ready .* \+1 unfinished$`)
		s.Type("\x18l")
		s.shows(t, "Sessions")
		s.enter(t, "thoughtless")
		s.row(t, `^⚠️ Unfinished · `)
		s.Type(f5)
		s.row(t, `^✅ Done `)
	})

	t.Run("Esc Esc acts on the session on screen alone", func(t *testing.T) {
		b.Play("behind", later(time.Hour))
		b.Play("front", later(time.Hour), oc.Failure(429, "slow down", time.Hour))
		s.newSession(t)
		s.enter(t, "behind")
		s.row(t, `Auto-recovering`)
		s.newSession(t)
		s.enter(t, "front")
		s.row(t, `Auto-recovering.*\+1 waiting to retry`)
		s.Type(esc + esc)
		s.row(t, `Stopped · recovery cancelled · F5 continue.*\+1 waiting to retry`)

		s.enter(t, "once more")
		s.row(t, `Retrying · attempt 1 · in 59m.*slow down`)
		s.Type(esc)
		s.shows(t, "again to interrupt")
		s.Type(esc)
		s.row(t, `Stopped · by you.*\+1 waiting to retry`)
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
	slowtest.Skip(t)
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
	wrapped.row(t, "^✅ Done")
	same("one\x1b[13;2utwo", `one *\n.*two`)
	same("\x1b[200~ pasted\x1b[201~", "two pasted")
	check(t, bare.Resize(90, 24))
	check(t, wrapped.Resize(90, 25))
	same("!", "pasted!")
	wrapped.row(t, "^✅ Done")
	same("\x18e", "in the editor")
	same("from outside\r", "┃  from outside")
	same("\x1a", "Stopped")
	same("fg\r", "┃  from outside")
	wrapped.row(t, `^✅ Done`)
	same("\x15\x10", "Commands")
	wrapped.blendsIn(t) // the dialog dims the screen
	same(esc, "Hello, 世界")
	wrapped.blendsIn(t)
	// Dragging over text copies it, through the terminal's clipboard.
	row := 1 + slices.IndexFunc(bare.Lines(), func(line string) bool { return strings.Contains(line, "Hello, 世界") })
	same(fmt.Sprintf("\x1b[<0;6;%[1]dM\x1b[<32;8;%[1]dM\x1b[<32;11;%[1]dM\x1b[<0;11;%[1]dm", row), "Copied")
	clipboard := regexp.MustCompile(`\x1b\]52;c;[\w+/=]+`)
	if want := clipboard.FindString(bare.Output()); want == "" || clipboard.FindString(wrapped.Output()) != want {
		t.Errorf("bare copied %q, and wrapped %q", want, clipboard.FindString(wrapped.Output()))
	}
	same("\x04", `Continue  opencode -s ses_\w+\s+shell>`)
	same("echo code $?\r", "code 0")
	contains(t, wrapped.Output(), "\x1b]0;OC | hello")
	wrapped.Inspect(func(screen *vt.Emulator) {
		if screen.IsAltScreen() {
			t.Error("the alternate screen is still on")
		}
	})
}
