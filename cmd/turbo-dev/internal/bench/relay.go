//go:build linux

package bench

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// key is in no escape sequence, status row or tmux status line.
const key = "^"

// line is the far end of a terminal with no emulator, which would be the slowest part.
type line struct {
	*os.File
	buffer []byte
	close  func()
}

// standIn starts a shell script that has taken the screen as OpenCode does.
func (b bench) standIn(under host, script string, args ...string) (*line, error) {
	opening := `#!/bin/sh
[ "$1" = --version ] && exec echo ` + b.Generation.Version() + `
stty raw opost -echo; printf '\033[s\033[?1049h\033[?2004h\033[?2026h^\033[?2026l'
`
	program := filepath.Join(b.Dir, "stand-in-"+string(under))
	if err := os.WriteFile(program, []byte(opening+script), 0o755); err != nil {
		return nil, err
	}
	command := b.command(under, program, args...)
	terminal, err := pty.StartWithSize(command, &pty.Winsize{Cols: columns, Rows: rows})
	if err != nil {
		return nil, err
	}
	far := &line{File: terminal, buffer: make([]byte, 64<<10), close: func() {
		command.Process.Signal(syscall.SIGHUP)
		terminal.Close()
		command.Wait()
	}}
	if err := far.awaitKey(); err != nil {
		far.close()
		return nil, fmt.Errorf("the stand-in did not start %s: %w", under, err)
	}
	return far, nil
}

func (l *line) awaitKey() error {
	for {
		if n, err := l.Read(l.buffer); err != nil || bytes.Contains(l.buffer[:n], []byte(key)) {
			return err
		}
	}
}

// drain reads until the terminal has been quiet for a while.
func (l *line) drain(quiet time.Duration) {
	for {
		if ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(l.Fd()), Events: unix.POLLIN}}, int(quiet.Milliseconds())); ready == 0 {
			return
		} else if ready > 0 {
			if _, err := l.Read(l.buffer); err != nil {
				return
			}
		}
	}
}

// roundTrips types text under each host in turn, and returns the median time until the script shows the key.
func (b bench) roundTrips(script, text string, rounds int, pause time.Duration) (map[host]time.Duration, error) {
	hosts, lines := []host{bare, wrapped, inTmux}, map[host]*line{}
	for _, under := range hosts {
		far, err := b.standIn(under, script)
		if err != nil {
			return nil, err
		}
		defer far.close()
		lines[under] = far
	}
	time.Sleep(time.Second)
	times := samples{}
	err := inTurn(rounds, hosts, func(under host) error {
		// A repaint of tmux's may still hold the last key.
		lines[under].drain(pause)
		began := time.Now()
		if _, err := lines[under].WriteString(text); err != nil {
			return err
		}
		err := lines[under].awaitKey()
		times.add(under, time.Since(began))
		return err
	})
	if err != nil {
		return nil, err
	}
	return map[host]time.Duration{bare: median(times[bare]), wrapped: median(times[wrapped]), inTmux: median(times[inTmux])}, nil
}

func (b bench) trivialEcho() ([]figure, error) {
	took, err := b.roundTrips("exec cat", key, 1000, 2*time.Millisecond)
	return []figure{{
		"Key to echo, trivial child",
		fmt.Sprintf("%d µs; plain %d µs, tmux %d µs", took[wrapped].Microseconds(), took[bare].Microseconds(), took[inTmux].Microseconds()),
		"at most tmux's", took[wrapped] <= took[inTmux],
	}}, err
}

func (b bench) throughput() ([]figure, error) {
	var frame strings.Builder
	for row := range 30 {
		fmt.Fprintf(&frame, "\x1b[%d;3H\x1b[38;2;238;238;%dm\x1b[48;2;10;10;10m┃ a line of an answer, as OpenCode draws it\x1b[0m", row+2, row*8)
	}
	flood := strings.Repeat("\x1b[?2026h"+frame.String()+"\x1b[?2026l", 32<<20/frame.Len())
	if err := os.WriteFile(filepath.Join(b.Project, ".git", "flood"), []byte(flood), 0o644); err != nil {
		return nil, err
	}
	took, err := b.roundTrips(`while read _; do printf '\033[H '; cat .git/flood; printf '\033[H^'; done`, "\n", 15, 200*time.Millisecond)
	rate := func(under host) float64 { return float64(len(flood)) / 1e6 / took[under].Seconds() }
	ofTmux := ratio(took[inTmux], took[wrapped])
	result := fmt.Sprintf("%.0f MB/s, %.1f times tmux (%.0f MB/s); plain %.0f MB/s", rate(wrapped), ofTmux, rate(inTmux), rate(bare))
	return []figure{{"Relay throughput", result, "at least 3 times tmux", ofTmux >= 3}}, err
}

// subcommand hands `models` to true(1), since OpenCode's own start would drown the difference.
func (b bench) subcommand() ([]figure, error) {
	times := samples{}
	err := inTurn(300, []host{bare, wrapped}, func(under host) error {
		command := b.command(under, "/bin/true", "models")
		began := time.Now()
		err := command.Run()
		times.add(under, time.Since(began))
		return err
	})
	if err != nil {
		return nil, err
	}
	added := median(times[wrapped]) - median(times[bare])
	return []figure{{"A handed-through subcommand", millis(added) + " added", "under 10 ms", added < 10*time.Millisecond}}, nil
}
