//go:build unix

package tty

import (
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Forever is the timeout that never comes.
const Forever time.Duration = -1

// Nothing is the descriptor that is never ready.
const Nothing = -1

// Direction is what to wait for.
type Direction int16

// A descriptor that has hung up counts as ready in both directions.
const (
	Readable Direction = unix.POLLIN
	Writable Direction = unix.POLLOUT
)

// Waiter lets one goroutine wait for a descriptor and any other wake it.
type Waiter struct {
	mu          sync.Mutex
	read, write *os.File
	wakeFD      int
	woken       bool
}

// NewWaiter returns a Waiter, which must be closed.
func NewWaiter() (*Waiter, error) {
	read, write, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	return &Waiter{read: read, write: write, wakeFD: int(read.Fd())}, nil
}

// Wait reports whether fd is ready. It returns false when woken or timed out.
func (w *Waiter) Wait(fd int, d Direction, timeout time.Duration) bool {
	ready, woken := wait(fd, d, w.wakeFD, timeout)
	if woken {
		w.mu.Lock()
		defer w.mu.Unlock()
		var token [1]byte
		_, _ = w.read.Read(token[:]) // it is there
		w.woken = false
	}
	return ready
}

// Wake ends the current Wait, or else the next. It never blocks.
func (w *Waiter) Wake() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.woken {
		w.woken = true
		_, _ = w.write.WriteString("!") // fails only after Close
	}
}

// Close frees the Waiter, once nothing waits on it.
func (w *Waiter) Close() {
	w.read.Close()
	w.write.Close()
}

// Ready waits for fd, with no way to be woken.
func Ready(fd int, d Direction, timeout time.Duration) bool {
	ready, _ := wait(fd, d, Nothing, timeout)
	return ready
}

func wait(fd int, d Direction, wakeFD int, timeout time.Duration) (ready, woken bool) {
	for {
		ready, woken, err := waitOnce(fd, d, wakeFD, timeout)
		if err != unix.EINTR {
			// After any other error, the caller's read or write finds the cause.
			return ready || err != nil, woken
		}
	}
}

// Temporary reports whether a read or write should be tried again.
func Temporary(err error) bool { return err == unix.EAGAIN || err == unix.EINTR }

// ReadNow takes what a non-blocking descriptor holds, and says if its other end has gone.
func ReadNow(fd int, buffer []byte) (n int, ended bool) {
	n, err := unix.Read(fd, buffer)
	return max(n, 0), n <= 0 && !Temporary(err)
}
