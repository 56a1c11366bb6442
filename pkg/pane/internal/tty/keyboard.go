//go:build unix

package tty

import "time"

// pollAndRead is Keyboard.Read for a descriptor that other programs share, and that so has to stay blocking.
func pollAndRead(w *Waiter, fd int, buffer []byte, timeout time.Duration) (n int, ended bool) {
	if !w.Wait(fd, Readable, timeout) {
		return 0, false
	}
	return ReadNow(fd, buffer)
}
