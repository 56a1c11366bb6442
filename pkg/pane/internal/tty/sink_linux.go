package tty

import (
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Sink writes to a terminal.
//
// An ordinary system call wakes Go's monitor thread, which costs more than relaying
// a frame does. A call that cannot block can be made without that. So a Sink opens the
// terminal again, which gives it a non-blocking descriptor that no other program shares.
type Sink struct {
	fd int
	// own is the non-blocking descriptor, or Nothing if the terminal is another user's, as after su.
	own int
}

// NewSink returns a Sink, which must be closed. fd stays the caller's.
func NewSink(fd int) *Sink {
	own, err := unix.Open("/proc/self/fd/"+strconv.Itoa(fd), unix.O_WRONLY|unix.O_APPEND|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		own = Nothing
	}
	return &Sink{fd: fd, own: own}
}

// Write takes as many bytes as the terminal has room for. Its error may be Temporary.
func (s *Sink) Write(b []byte) (int, error) {
	if s.own == Nothing {
		return unix.Write(s.fd, b)
	}
	return quickCall(unix.SYS_WRITE, s.own, b)
}

// Close frees the Sink, once nothing writes to it.
func (s *Sink) Close() {
	if s.own != Nothing {
		unix.Close(s.own)
	}
}

// quickCall reads or writes a non-blocking descriptor without telling Go's scheduler.
func quickCall(call uintptr, fd int, b []byte) (int, error) {
	n, _, errno := syscall.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)))
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
