//go:build unix

package pane

import (
	"os"
	"regexp"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/opencode-turbo/opencode-turbo/pkg/pane/internal/record"
	"github.com/opencode-turbo/opencode-turbo/pkg/pane/internal/tty"
	"golang.org/x/sys/unix"
)

// askLimit is how long AskForStatus waits for a terminal that answers nothing at all.
const askLimit = time.Second

// SetStatus sets the terminal's root record of the Program Status Protocol, in place
// of the child's own. With the zero value, the child's own counts. It never blocks.
func (p *Pane) SetStatus(status ansi.ProgramStatus) {
	report := ansi.SetProgramStatus(status)
	p.output.request(func(w *wishes) { w.status = report })
}

// AskForStatus reports whether a terminal that no pane holds knows the Program Status
// Protocol. It takes one round trip, during which typed keys are lost. It asks nothing,
// and reports false, if keys are waiting or anything else may be reading the terminal.
func AskForStatus(terminal *os.File) bool {
	fd := int(terminal.Fd())
	// The ioctl fails for any terminal but our controlling one.
	if group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP); err != nil || int(int32(group)) != unix.Getpgrp() {
		return false
	}
	in, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(in)
	// Of several runs in one terminal, a second would restore the modes that the first had set.
	if unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) == unix.EWOULDBLOCK {
		return false
	}
	defer unix.Flock(fd, unix.LOCK_UN)
	const lineMode = unix.ICANON | unix.ECHO
	before, err := tty.Modes(in)
	if err != nil || before.Lflag&lineMode != lineMode || tty.Ready(in, tty.Readable, 0) {
		return false
	}
	silent := *before
	silent.Lflag &^= lineMode
	silent.Cc[unix.VMIN], silent.Cc[unix.VTIME] = 1, 0
	if tty.SetModes(in, &silent) != nil {
		return false
	}
	defer tty.SetModes(in, before)
	if tty.Ready(in, tty.Readable, 0) { // half a line, which line mode did not show
		return false
	}
	// Every terminal answers the second question, which so marks the end of the answers.
	if _, err := terminal.WriteString(record.Question + ansi.RequestPrimaryDeviceAttributes); err != nil {
		return false
	}
	return record.IsAnswer(readUntil(in, regexp.MustCompile(`\x1b\[\?[\d;]*c`), askLimit))
}

// readUntil returns what fd gives until that matches end, or limit has passed.
func readUntil(fd int, end *regexp.Regexp, limit time.Duration) (input []byte) {
	var chunk [256]byte
	for deadline := time.Now().Add(limit); !end.Match(input); {
		left := time.Until(deadline)
		if left <= 0 || !tty.Ready(fd, tty.Readable, left) {
			break
		}
		n, ended := tty.ReadNow(fd, chunk[:])
		if ended {
			break
		}
		input = append(input, chunk[:n]...)
	}
	return input
}
