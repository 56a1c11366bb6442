package tty

import (
	"time"

	"golang.org/x/sys/unix"
)

const getModes, setModes = unix.TCGETS, unix.TCSETS

func waitOnce(fd int, d Direction, wakeFD int, timeout time.Duration) (ready, woken bool, err error) {
	fds := [...]unix.PollFd{{Fd: int32(fd), Events: int16(d)}, {Fd: int32(wakeFD), Events: unix.POLLIN}}
	var limit *unix.Timespec
	if timeout != Forever {
		spec := unix.NsecToTimespec(int64(timeout))
		limit = &spec
	}
	_, err = unix.Ppoll(fds[:], limit, nil)
	return fds[0].Revents != 0, fds[1].Revents != 0, err
}
