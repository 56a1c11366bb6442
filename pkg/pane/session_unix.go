//go:build unix

package pane

import (
	"errors"
	"fmt"
	"os"

	"github.com/creack/pty"
	"github.com/opencode-turbo/opencode-turbo/pkg/pane/internal/leader"
)

// Session is a new PTY with its session leader, which waits for a child to run. One that is never used ends with the program.
type Session struct {
	master, slave *os.File
	leader        *leader.Handle
	// err is why there is none, for Start to report.
	err  error
	used bool
}

// NewSession begins a Session for a pane on that terminal. The leader takes a few
// milliseconds to come up, in which the caller can get the rest of the Options ready.
func NewSession(terminal *os.File) *Session {
	master, slave, err := pty.Open()
	if err != nil {
		return &Session{err: fmt.Errorf("open a PTY: %w", err)}
	}
	handle, err := leader.Start(slave, childStderr(terminal, slave), terminal)
	if err != nil {
		return &Session{err: errors.Join(err, master.Close(), slave.Close())}
	}
	return &Session{master: master, slave: slave, leader: handle}
}

// childStderr is the PTY, unless the user sent our standard error elsewhere.
func childStderr(terminal, slave *os.File) *os.File {
	stderr, err := os.Stderr.Stat()
	if err != nil {
		return slave
	}
	// SameFile is false for the nil that a failure gives.
	direct, _ := terminal.Stat()
	alias, _ := os.Stat("/dev/tty")
	if os.SameFile(stderr, direct) || os.SameFile(stderr, alias) {
		return slave
	}
	return os.Stderr
}
