//go:build unix

package pane

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
	"github.com/opencode-turbo/opencode-turbo/pkg/pane/internal/tty"
	"golang.org/x/sys/unix"
)

const deadline = 20 * time.Second

// tui starts a shell script that treats the terminal as OpenCode does.
const tui = `
enter() { stty raw -echo; printf '\033[s\033[?1049h\033[?2004h\033[?1003h\033[?25l'; }
leave() { printf '\033[?25h\033[?1003l\033[?2004l\033[?1049l'; stty sane; }
draw() { printf '\033[?2026h\033[H\033[K%s\033[?2026l' "$*"; }
key() { dd bs=1 count=1 2>/dev/null; }
`

// terminal is the user's side: a PTY with an emulator on it.
type terminal struct {
	t        testing.TB
	master   *os.File
	device   *os.File
	original unix.Termios
	reading  sync.Mutex // held to stall

	mu       sync.Mutex
	emulator *vt.Emulator
	received []byte
}

// openPTY returns a master whose reads Close can interrupt.
func openPTY(t testing.TB) (master, device *os.File) {
	blocking, device, err := pty.Open()
	must(t, err)
	defer blocking.Close()
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	must(t, err)
	must(t, unix.SetNonblock(fd, true))
	master = os.NewFile(uintptr(fd), "master")
	t.Cleanup(func() { master.Close(); device.Close() })
	must(t, pty.Setsize(device, &pty.Winsize{Cols: 60, Rows: 12, X: 600, Y: 240}))
	return master, device
}

func newTerminal(t testing.TB) *terminal {
	term := &terminal{t: t, emulator: vt.NewEmulator(60, 12)}
	term.master, term.device = openPTY(t)
	term.original = term.modes()
	go func() {
		for chunk := make([]byte, 32<<10); ; {
			n, err := term.master.Read(chunk)
			if err != nil {
				return
			}
			term.reading.Lock()
			term.mu.Lock()
			term.received = append(term.received, chunk[:n]...)
			term.emulator.Write(chunk[:n])
			term.mu.Unlock()
			term.reading.Unlock()
		}
	}()
	return term
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (term *terminal) options(script string) Options {
	return Options{Path: "/bin/sh", Args: []string{"-c", tui + script}, Env: os.Environ(), In: term.device, Out: term.device}
}

func (term *terminal) start(o Options) *Pane {
	term.t.Helper()
	p, err := Start(o)
	must(term.t, err)
	term.t.Cleanup(p.Close)
	p.SetRow("ROW")
	return p
}

// run starts a pane in this process.
func (term *terminal) run(script string) *Pane { return term.start(term.options(script)) }

// session starts a program with the terminal as its controlling one.
func (term *terminal) session(cmd *exec.Cmd) *exec.Cmd {
	cmd.Stdin, cmd.Stdout, cmd.Stderr = term.device, term.device, term.device
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	must(term.t, cmd.Start())
	term.t.Cleanup(func() { cmd.Process.Kill(); cmd.Wait() })
	return cmd
}

func (term *terminal) send(keys string) {
	term.t.Helper()
	_, err := term.master.WriteString(keys)
	must(term.t, err)
}

func (term *terminal) resize(columns, rows int) {
	term.mu.Lock()
	defer term.mu.Unlock()
	term.emulator.Resize(columns, rows)
	must(term.t, pty.Setsize(term.device, &pty.Winsize{Cols: uint16(columns), Rows: uint16(rows)}))
}

func (term *terminal) modes() unix.Termios {
	modes, err := tty.Modes(int(term.device.Fd()))
	must(term.t, err)
	return *modes
}

func (term *terminal) screen() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.emulator.String()
}

func (term *terminal) bytes() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return string(term.received)
}

func (term *terminal) await(what string, reached func() bool) {
	term.t.Helper()
	for began := time.Now(); !reached(); time.Sleep(2 * time.Millisecond) {
		if time.Since(began) > deadline {
			term.t.Fatalf("gave up on %s; the screen:\n%s", what, term.screen())
		}
	}
}

// see waits for a pattern on the screen and returns its last group.
func (term *terminal) see(pattern string) string {
	term.t.Helper()
	var match []string
	re := regexp.MustCompile(pattern)
	term.await(strconv.Quote(pattern), func() bool { match = re.FindStringSubmatch(term.screen()); return match != nil })
	return match[len(match)-1]
}

func (term *terminal) seeRow(text string) { term.t.Helper(); term.see(`\n` + text + ` *\z`) }

// seePID waits for "name=123." on the screen.
func (term *terminal) seePID(name string) int {
	term.t.Helper()
	pid, err := strconv.Atoi(term.see(name + `=(\d+)\.`))
	must(term.t, err)
	return pid
}

func (term *terminal) awaitGone(pid int) {
	term.t.Helper()
	term.await(fmt.Sprint("the end of process ", pid), func() bool { return !alive(pid) })
}

func alive(pid int) bool {
	state, err := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
	return err == nil && !strings.Contains(string(state), "Z")
}

// awaitRestored waits for the terminal to be as a shell needs it.
func (term *terminal) awaitRestored() {
	term.t.Helper()
	term.await("the original termios", func() bool { return term.modes() == term.original })
	term.awaitPlainScreen()
}

func (term *terminal) awaitPlainScreen() {
	term.t.Helper()
	margins := regexp.MustCompile(`\x1b\[[\d;]*r`)
	term.await("a main screen with a cursor and no mouse, fence or row", func() bool {
		got := term.bytes()
		off := func(on, off string) bool { return strings.LastIndex(got, on) <= strings.LastIndex(got, off) }
		fences := margins.FindAllString(got, -1)
		return off("?1049h", "?1049l") && off("?1003h", "?1003l") && off("?25l", "?25h") &&
			len(fences) > 0 && fences[len(fences)-1] == "\x1b[r" && !strings.Contains(term.screen(), "ROW")
	})
}

// next returns the next event of type E.
func next[E Event](t testing.TB, p *Pane) E {
	t.Helper()
	for limit := time.After(deadline); ; {
		select {
		case e, open := <-p.Events():
			if wanted, ok := e.(E); ok {
				return wanted
			} else if !open {
				t.Fatalf("the events ended with no %T", wanted)
			}
		case <-limit:
			t.Fatalf("no %T", *new(E))
		}
	}
}
