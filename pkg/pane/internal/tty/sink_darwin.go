package tty

import "golang.org/x/sys/unix"

// Sink writes to a terminal.
type Sink struct{ fd int }

// NewSink returns a Sink, which must be closed. fd stays the caller's.
func NewSink(fd int) *Sink { return &Sink{fd} }

// Write takes as many bytes as the terminal has room for. Its error may be Temporary.
func (s *Sink) Write(b []byte) (int, error) { return unix.Write(s.fd, b) }

// Close frees the Sink, once nothing writes to it.
func (s *Sink) Close() {}
