package tty

import (
	"time"

	"golang.org/x/sys/unix"
)

const getModes, setModes = unix.TIOCGETA, unix.TIOCSETA

// waitOnce uses select, because poll does not support devices on macOS.
func waitOnce(fd int, d Direction, wakeFD int, timeout time.Duration) (ready, woken bool, err error) {
	var reads, writes unix.FdSet
	wanted := &reads
	if d == Writable {
		wanted = &writes
	}
	if fd != Nothing {
		wanted.Set(fd)
	}
	if wakeFD != Nothing {
		reads.Set(wakeFD)
	}
	var limit *unix.Timeval
	if timeout != Forever {
		value := unix.NsecToTimeval(int64(timeout))
		limit = &value
	}
	if _, err := unix.Select(max(fd, wakeFD)+1, &reads, &writes, nil, limit); err != nil {
		return false, false, err
	}
	return fd != Nothing && wanted.IsSet(fd), wakeFD != Nothing && reads.IsSet(wakeFD), nil
}
