package tty

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// floodReads is more reads in a row than a frame takes.
const floodReads = 16

// Source lets one goroutine read a non-blocking descriptor and any other wake it.
// It waits in Go's own poller: a blocking poll costs several thread switches for
// each frame, more than all the work of relaying it.
type Source struct {
	file *os.File
	conn syscall.RawConn
	// hungUp takes over once there is nothing more to read.
	hungUp *Waiter
	ended  bool

	// try and its operands are kept here so that a read allocates nothing.
	try    func(fd uintptr) bool
	buffer []byte
	n      int
	// streak counts the reads since one found nothing.
	streak int
}

// NewSource returns a Source, which must be closed. fd stays the caller's.
func NewSource(fd int) (*Source, error) {
	own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	s := &Source{file: os.NewFile(uintptr(own), "pty")}
	if s.conn, err = s.file.SyscallConn(); err == nil {
		s.hungUp, err = NewWaiter()
	}
	if err != nil {
		s.file.Close()
		return nil, err
	}
	s.try = func(fd uintptr) bool {
		// In a flood an ordinary call wakes Go's monitor thread, which gives the other goroutines their turn.
		s.streak++
		if s.streak > floodReads {
			s.n, s.ended = ReadNow(int(fd), s.buffer)
		} else {
			n, err := quickCall(unix.SYS_READ, int(fd), s.buffer)
			s.n, s.ended = n, n == 0 && !Temporary(err)
		}
		if s.n == 0 {
			s.streak = 0
		}
		return s.n > 0 || s.ended
	}
	return s, nil
}

// Read waits for bytes, and returns 0 when woken.
func (s *Source) Read(buffer []byte) int {
	s.buffer, s.n = buffer, 0
	if s.ended {
		s.hungUp.Wait(Nothing, Readable, Forever)
	} else if err := s.conn.Read(s.try); err != nil {
		s.ended = !os.IsTimeout(err) || s.file.SetReadDeadline(time.Time{}) != nil
	}
	return s.n
}

// Wake ends the current Read, or else the next. It never blocks.
func (s *Source) Wake() {
	_ = s.file.SetReadDeadline(time.Unix(1, 0)) // fails only after Close
	s.hungUp.Wake()
}

// Close frees the Source, once nothing reads it.
func (s *Source) Close() {
	s.file.Close()
	s.hungUp.Close()
}
