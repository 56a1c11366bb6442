package opencodetest

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
)

// Terminal is an emulated terminal with a program running in it.
type Terminal struct {
	// Process is the program.
	Process *os.Process
	pty     *os.File
	exited  chan struct{}
	state   *os.ProcessState

	mu     sync.Mutex
	screen *vt.Emulator
	output bytes.Buffer
	// arrivals say when each chunk of the output was read.
	arrivals []arrival
}

type arrival struct {
	end int
	at  time.Time
}

// StartTerminal starts command as the session leader of a new terminal.
func StartTerminal(command *exec.Cmd, columns, rows int) (*Terminal, error) {
	file, err := pty.StartWithSize(command, &pty.Winsize{Cols: uint16(columns), Rows: uint16(rows)})
	if err != nil {
		return nil, err
	}
	t := &Terminal{Process: command.Process, pty: file, exited: make(chan struct{}), screen: vt.NewEmulator(columns, rows)}
	go func() {
		// The emulator blocks until its answers to queries are read.
		io.Copy(file, t.screen)
		io.Copy(io.Discard, t.screen)
	}()
	go func() {
		io.Copy(screenWriter{t}, file)
		command.Wait()
		t.state = command.ProcessState
		t.screen.InputPipe().(io.Closer).Close()
		close(t.exited)
	}()
	return t, nil
}

type screenWriter struct{ *Terminal }

func (w screenWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.output.Write(p)
	w.arrivals = append(w.arrivals, arrival{w.output.Len(), time.Now()})
	return w.screen.Write(p)
}

// Type sends bytes as the keyboard would.
func (t *Terminal) Type(keys string) { t.pty.WriteString(keys) }

// Resize changes the window's size.
func (t *Terminal) Resize(columns, rows int) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.screen.Resize(columns, rows)
	return pty.Setsize(t.pty, &pty.Winsize{Cols: uint16(columns), Rows: uint16(rows)})
}

// Lines returns the text of every row, without trailing spaces.
func (t *Terminal) Lines() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	lines := make([]string, t.screen.Height())
	for i, line := range strings.Split(t.screen.String(), "\n") {
		lines[i] = strings.TrimRight(line, " \r")
	}
	return lines
}

// Screen returns Lines as one text.
func (t *Terminal) Screen() string { return strings.Join(t.Lines(), "\n") }

// Row returns the last row.
func (t *Terminal) Row() string {
	lines := t.Lines()
	return lines[len(lines)-1]
}

// Inspect calls look with the emulator, for colours, modes and scrollback.
func (t *Terminal) Inspect(look func(*vt.Emulator)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	look(t.screen)
}

// Output returns every byte that the program has written.
func (t *Terminal) Output() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.output.String()
}

// Written waits for the program to write text after since, and returns how long that took, or 0 if it never did.
func (t *Terminal) Written(text string, since time.Time) (took time.Duration) {
	Poll(func() bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		start := 0
		for _, chunk := range t.arrivals {
			if chunk.at.Before(since) {
				start = chunk.end
			} else if bytes.Contains(t.output.Bytes()[start:chunk.end], []byte(text)) {
				took = chunk.at.Sub(since)
				return true
			}
		}
		return false
	})
	return took
}

// Shows waits until the screen matches pattern, and reports whether it did.
func (t *Terminal) Shows(pattern string) bool {
	wanted := regexp.MustCompile(pattern)
	return Poll(func() bool { return wanted.MatchString(t.Screen()) })
}

// Exit returns how the program ended, or nil while it runs or holds the terminal.
func (t *Terminal) Exit() *os.ProcessState {
	select {
	case <-t.exited:
		return t.state
	default:
		return nil
	}
}

// Close kills the program and closes the terminal.
func (t *Terminal) Close() {
	t.Process.Kill()
	Poll(func() bool { return t.Exit() != nil })
	t.pty.Close()
}
