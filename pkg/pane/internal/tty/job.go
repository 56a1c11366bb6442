//go:build unix

package tty

import (
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"
)

// InBackground reports whether fd is our controlling terminal and another
// process group has it.
func InBackground(fd int) bool {
	group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
	return err == nil && group != 0 && int(int32(group)) != unix.Getpgrp()
}

// StopGroup stops our process group and returns true once it is continued. It
// returns false if the kernel dropped the signal, which it does when no shell
// is there to continue us.
func StopGroup(stop unix.Signal) bool {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, unix.SIGCONT)
	defer signal.Stop(continued)
	if unix.Kill(0, stop) != nil {
		return false
	}
	// Twice, because the first timer runs out while we are stopped.
	for range 2 {
		select {
		case <-continued:
			return true
		case <-time.After(150 * time.Millisecond):
		}
	}
	return false
}
