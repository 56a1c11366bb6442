package tty

import (
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Keyboard lets one goroutine read a terminal and any other wake it.
//
// Like a [Source] it waits in Go's own poller, and like a [Sink] it opens the terminal again
// for that. A key then wakes one thread. After a blocking poll it also wakes Go's monitor
// thread, just when the child needs the processor to answer the key.
type Keyboard struct {
	*Waiter
	fd int
	// own is nil if the terminal is another user's, as after su.
	own   *os.File
	conn  syscall.RawConn
	woken atomic.Bool

	// try and its operands are kept here so that a read allocates nothing.
	try    func(fd uintptr) bool
	buffer []byte
	n      int
	ended  bool
}

// NewKeyboard returns a Keyboard, which must be closed. fd stays the caller's.
func NewKeyboard(fd int) (*Keyboard, error) {
	waiter, err := NewWaiter()
	if err != nil {
		return nil, err
	}
	k := &Keyboard{Waiter: waiter, fd: fd}
	if k.own, err = os.OpenFile("/proc/self/fd/"+strconv.Itoa(fd), os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0); err == nil {
		k.conn, _ = k.own.SyscallConn() // fails only for a nil file
	}
	k.try = func(fd uintptr) bool {
		n, err := quickCall(unix.SYS_READ, int(fd), k.buffer)
		k.n, k.ended = n, n == 0 && !Temporary(err)
		return k.n > 0 || k.ended
	}
	return k, nil
}

// Read waits for bytes, and returns 0 when woken or timed out. ended says that the terminal has closed.
func (k *Keyboard) Read(buffer []byte, timeout time.Duration) (n int, ended bool) {
	if k.own == nil {
		return pollAndRead(k.Waiter, k.fd, buffer, timeout)
	}
	var deadline time.Time
	if timeout != Forever {
		deadline = time.Now().Add(timeout)
	}
	_ = k.own.SetReadDeadline(deadline) // fails only after Close
	if k.woken.Swap(false) {
		return 0, false
	}
	k.buffer, k.n, k.ended = buffer, 0, false
	err := k.conn.Read(k.try)
	return k.n, k.ended || err != nil && !os.IsTimeout(err)
}

// Wake ends the current Read or Wait, or else the next. It never blocks.
func (k *Keyboard) Wake() {
	k.woken.Store(true)
	_ = k.own.SetReadDeadline(time.Unix(1, 0)) // fails with no descriptor of our own
	k.Waiter.Wake()
}

// Close frees the Keyboard, once nothing reads it.
func (k *Keyboard) Close() {
	k.own.Close()
	k.Waiter.Close()
}

// WriteNow gives a non-blocking descriptor as many bytes as it has room for.
func WriteNow(fd int, b []byte) (int, error) { return quickCall(unix.SYS_WRITE, fd, b) }
