//go:build unix

package pane

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

func TestRowAndExitText(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	term.device.WriteString(strings.Repeat("old\n", 20))
	p := term.run(`enter; draw "size $(stty size)"; key >/dev/null; leave; printf 'one\ntwo\nthree\n'; exit 7`)
	term.see("size 11 60")
	term.seeRow("ROW")
	p.SetRow("\x1b[1m" + strings.Repeat("W", 100))
	term.seeRow("W{59}")
	p.Emit("\x1b]9;done\a")
	term.await("the notification", func() bool { return strings.Contains(term.bytes(), "\x1b]9;done\a") })
	term.send("q")
	if got := next[Exited](t, p); got != (Exited{Code: 7}) {
		t.Errorf("got %+v", got)
	}
	p.Close()
	term.awaitRestored()
	term.see(`old *\none *\ntwo *\nthree\s*\z`)
}

func TestExitTextSurvivesAShrunkenWindow(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	term.device.WriteString(strings.Repeat("old\n", 20))
	p := term.run(`enter; draw; key >/dev/null; leave; printf 'one\ntwo\nthree\n'`)
	term.seeRow("ROW")
	term.resize(60, 6)
	p.Resize()
	term.send("q")
	term.see(`one *\ntwo *\nthree`)
}

func TestScrollingStaysAboveTheRow(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	term.run(`enter; draw; key >/dev/null; stty opost; printf '\033[r'; seq 50; key`)
	term.seeRow("ROW")
	term.send("g")
	term.see(`50 *\n *\nROW *\z`)
}

func TestNoRow(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	o := term.options(`draw "$(stty size)"`)
	o.NoRow = true
	p := term.start(o)
	next[Exited](t, p)
	p.Close()
	term.await("the child's bytes alone", func() bool { return term.bytes() == "\x1b[?2026h\x1b[H\x1b[K12 60\x1b[?2026l\x1b[m" })
}

func TestEnvironmentIsExact(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	term.start(Options{Path: "/usr/bin/env", Env: []string{"A=1", "B=\xff x"}, In: term.device, Out: term.device, NoRow: true})
	term.await("the environment", func() bool { return term.bytes() == "A=1\r\nB=\xff x\r\n" })
}

func TestChildInheritsNoDescriptorOfOurs(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	term.run(`for fd in 3 4 5 6 7 8 9; do [ -e /dev/fd/$fd ] && open="$open $fd"; done; echo "open:$open."`)
	if got := term.see(`open:(.*)\.`); got != "" {
		t.Errorf("open:%s", got)
	}
}

func TestFailedStartLeavesTheTerminalAlone(t *testing.T) {
	t.Parallel()
	garbage := filepath.Join(t.TempDir(), "garbage")
	must(t, os.WriteFile(garbage, []byte{0, 1, 2}, 0o755))
	term := newTerminal(t)
	null, err := os.Open(os.DevNull)
	must(t, err)
	defer null.Close()
	for want, o := range map[string]Options{
		"no such file":      {Path: garbage + "-missing", In: term.device, Out: term.device},
		garbage:             {Path: garbage, In: term.device, Out: term.device},
		"is not a terminal": {Path: "/bin/sh", In: null, Out: term.device},
	} {
		if _, err := Start(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	term.device.WriteString("end")
	if term.see("end"); term.bytes() != "end" || term.modes() != term.original {
		t.Errorf("wrote %q, modes %+v", term.bytes(), term.modes())
	}
}

func TestTypeAheadAndRestart(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	for _, word := range []string{"alpha", "beta", "gamma"} {
		term.send(word + "\r")
		term.see(word)
		p := term.run(`read -r word; echo "got $word" | tr a-z A-Z`)
		term.see("GOT " + strings.ToUpper(word))
		next[Exited](t, p)
		p.Close()
		p.Close()
		if n := strings.Count(term.bytes(), word); n != 1 {
			t.Errorf("%s was echoed %d times", word, n)
		}
	}
}

func TestKeysAfterTheExitAreNotEaten(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	p := term.run(`exit`)
	next[Exited](t, p)
	term.send("ls\n")
	p.Close()
	term.run(`read -r word; echo "got $word"`)
	term.see("got ls")
}

func TestEvents(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	p := term.run(`enter; printf '\033]0;OC | 本\007'; draw; dd bs=1 count=6 2>/dev/null | cat -v
		leave; enter() { stty raw -echo; printf '\033[?1049h\033[?2004h'; }; enter; draw editor
		dd bs=1 count=7 2>/dev/null | cat -v; key >/dev/null`)
	term.seeRow("ROW")
	p.CaptureF5(true)
	term.send("\x1b[15~\x1b[O\x1b\x1b")
	got := []Event{next[Event](t, p), next[Event](t, p), next[Event](t, p)}
	term.send("x")
	term.see("editor")
	term.send("\x1b\x1b\x1b[15~")
	term.see(`editor\^\[\^\[\^\[\[15~`)
	term.send("q")
	got = append(got, next[Event](t, p))
	if want := []Event{F5{}, Focus(false), DoubleEscape{}, Exited{}}; !slices.Equal(got, want) {
		t.Errorf("got %#v", got)
	}
	if !strings.Contains(term.bytes(), "^[[O^[^[x") {
		t.Errorf("the child's input is not in %q", term.bytes())
	}
}

func TestDeathBySignal(t *testing.T) {
	t.Parallel()
	for signal, want := range map[syscall.Signal]Exited{
		syscall.SIGKILL: {137, true, "SIGKILL"},
		syscall.SIGSEGV: {139, true, "SIGSEGV"},
		syscall.SIGTERM: {143, false, "SIGTERM"},
	} {
		term := newTerminal(t)
		p := term.run(`ulimit -c 0; enter; draw "child=$$."; printf '\033[?2026h\033]0;cut'; exec cat`)
		child := term.seePID("child")
		term.await("the cut sequence", func() bool { return strings.Contains(term.bytes(), "0;cut") })
		must(t, syscall.Kill(child, signal))
		if got := next[Exited](t, p); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
		p.Release()
		term.awaitRestored()
	}
}

func TestLostLeaderEndsTheChild(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	p := term.run(`trap '' HUP; enter; draw "child=$$."; exec sleep 60`)
	child := term.seePID("child")
	must(t, syscall.Kill(p.leader.PID(), syscall.SIGKILL))
	if got := next[Exited](t, p); got != (Exited{137, false, "SIGKILL"}) {
		t.Errorf("got %+v", got)
	}
	p.Close()
	term.awaitGone(child)
	term.awaitRestored()
}

func TestCloseEndsAStubbornChildAndItsTools(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	p := term.run(`trap '' HUP TERM; enter; sleep 60 & draw "child=$$. tool=$!."; wait`)
	child, tool := term.seePID("child"), term.seePID("tool")
	p.Close()
	if alive(child) || alive(tool) {
		t.Error("a process outlived Close")
	}
	if got := next[Exited](t, p); got != (Exited{137, false, "SIGKILL"}) {
		t.Errorf("got %+v", got)
	}
	term.awaitRestored()
}

func TestBackgroundProcessesAreLeftAlone(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	p := term.run(`sleep 60 2>&1 & echo "server=$!."; read -r line; yes 2>&1 & exit`)
	server := term.seePID("server")
	defer syscall.Kill(server, syscall.SIGKILL)
	term.send("\r")
	next[Exited](t, p)
	if p.Close(); !alive(server) {
		t.Error("the server was ended")
	}
	term.awaitRestored()
}

func TestEndOrphansSparesOlderProcesses(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	detached := ""
	if runtime.GOOS == "linux" {
		detached = "setsid"
	}
	p := term.run(`exec 2>&1; sleep 60 & echo "server=$!."; read -r line
		` + detached + ` sh -c 'sleep 60 & echo "grandchild=$!."; wait' & echo "tool=$!."; read -r line; kill -9 $$`)
	server := term.seePID("server")
	defer syscall.Kill(server, syscall.SIGKILL)
	since := time.Now().Add(30 * time.Millisecond) // start times come in steps of 10 ms
	term.await("a later time", func() bool { return time.Now().After(since) })
	term.send("\r")
	tool, grandchild := term.seePID("tool"), term.seePID("grandchild")
	if n := p.EndOrphans(since); n != 0 {
		t.Errorf("ended %d under a live child", n)
	}
	term.send("\r")
	next[Exited](t, p)
	p.Release()
	if n := p.EndOrphans(since); n != 2 || alive(tool) || alive(grandchild) || !alive(server) {
		t.Errorf("ended %d; alive: tool %v, grandchild %v, server %v", n, alive(tool), alive(grandchild), alive(server))
	}
}

func TestTinyWindows(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	p := term.run(`enter; while draw "$(stty size)."; do key >/dev/null; done`)
	term.seeRow("ROW")
	p.SetRow("ROW and much more")
	for _, c := range []struct {
		columns, rows int
		want          string
	}{
		{10, 3, `\A2 10\. *\n.*\nROW and m *\z`},
		{10, 2, `\A2 10\.\s*\z`},
		{10, 1, `\A1 10\. *\z`},
		{30, 5, `\A4 30\.\s*\nROW and much more *\z`},
	} {
		term.resize(c.columns, c.rows)
		p.Resize()
		term.send("k")
		if term.see(c.want); p.Width() != c.columns {
			t.Errorf("Width() = %d, want %d", p.Width(), c.columns)
		}
	}
}

func TestHugePaste(t *testing.T) {
	t.Parallel()
	paste := "\x1b[200~" + strings.Repeat("pasted \x1b\x1b \x1b[15~ 本\r\x03", 500_000) + "\x1b[201~"
	file := filepath.Join(t.TempDir(), "pasted")
	term := newTerminal(t)
	p := term.run(fmt.Sprintf(`enter; draw; head -c %d >'%s'`, len(paste), file))
	p.CaptureF5(true)
	term.seeRow("ROW")
	term.send(paste)
	if e := next[Event](t, p); e != (Exited{}) {
		t.Errorf("got %#v", e)
	}
	got, err := os.ReadFile(file)
	if must(t, err); len(paste) < 10<<20 || sha256.Sum256(got) != sha256.Sum256([]byte(paste)) {
		t.Errorf("the child got %d bytes, not the %d pasted", len(got), len(paste))
	}
}

func TestCtrlCAndTheRowGetThroughAFlood(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	p := term.run(`exec yes "$(draw flood)"`)
	term.see("flood")
	p.SetRow("LATER")
	term.seeRow("LATER")
	term.send("\x03")
	if got := next[Exited](t, p); got != (Exited{130, false, "SIGINT"}) {
		t.Errorf("got %+v", got)
	}
}

func TestStalledTerminalBlocksNoCaller(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	p := term.run(`enter; draw; key; exec yes "$(draw flood)"`)
	term.seeRow("ROW")
	term.reading.Lock()
	resume := sync.OnceFunc(term.reading.Unlock)
	defer resume()
	term.send("g")
	// A write is the sure test. A terminal can have a little room again while the writer that filled it still sleeps.
	probe, err := syscall.Open(term.device.Name(), syscall.O_WRONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(probe)
	refusals := 0
	term.await("a full terminal", func() bool {
		if _, err := syscall.Write(probe, []byte{0}); err == nil {
			refusals = 0
		}
		refusals++
		return refusals > 20
	})
	closed := make(chan struct{})
	go func() {
		for i := range 100_000 {
			p.SetRow(fmt.Sprint("ROW ", i))
			p.Emit("\a")
		}
		p.Resize()
		p.Close()
		close(closed)
	}()
	term.await("Close", func() bool { return done(closed) })
	if term.modes() != term.original {
		t.Error("termios was not restored")
	}
	resume()
	term.awaitRestored()
}

func TestClosedTerminalEndsTheChild(t *testing.T) {
	t.Parallel()
	for name, pasted := range map[string]int{"idle": 0, "behind an unread paste": 1 << 20} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			term := newTerminal(t)
			p := term.run(`trap '' HUP; enter; draw; exec sleep 60`)
			term.seeRow("ROW")
			must(t, term.master.SetWriteDeadline(time.Now().Add(200*time.Millisecond)))
			if _, err := term.master.Write(make([]byte, pasted)); !errors.Is(err, os.ErrDeadlineExceeded) {
				must(t, err)
			}
			term.master.Close()
			if got := next[Exited](t, p); got != (Exited{143, false, "SIGTERM"}) {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestAwaitCancel(t *testing.T) {
	t.Parallel()
	const closes = "the terminal closes"
	for input, want := range map[string]bool{
		"\x1b": true, "x\x03": true, "\x1b[27u": true, closes: true,
		"x\r\x1b[A\x1b[<35;1;1M": false,
	} {
		term := newTerminal(t)
		limit := deadline
		if !want {
			limit = 500 * time.Millisecond
		}
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		defer cancel()
		result := make(chan bool, 1)
		go func() { result <- AwaitCancel(ctx, term.device) }()
		term.await("raw mode", func() bool { return term.modes() != term.original || len(result) > 0 })
		if input == closes {
			term.master.Close()
		} else {
			term.send(input)
		}
		if got := <-result; got != want || input != closes && term.modes() != term.original {
			t.Errorf("%q: got %v, or termios was not restored", input, got)
		}
	}
}
