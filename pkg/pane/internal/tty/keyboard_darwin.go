package tty

import (
	"time"

	"golang.org/x/sys/unix"
)

// Keyboard lets one goroutine read a terminal and any other wake it.
type Keyboard struct {
	*Waiter
	fd int
}

// NewKeyboard returns a Keyboard, which must be closed. fd stays the caller's.
func NewKeyboard(fd int) (*Keyboard, error) {
	waiter, err := NewWaiter()
	return &Keyboard{waiter, fd}, err
}

// Read waits for bytes, and returns 0 when woken or timed out. ended says that the terminal has closed.
func (k *Keyboard) Read(buffer []byte, timeout time.Duration) (n int, ended bool) {
	return pollAndRead(k.Waiter, k.fd, buffer, timeout)
}

// WriteNow gives a non-blocking descriptor as many bytes as it has room for.
func WriteNow(fd int, b []byte) (int, error) { return unix.Write(fd, b) }
