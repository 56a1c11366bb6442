package tty

// Source lets one goroutine read a non-blocking descriptor and any other wake it.
type Source struct {
	*Waiter
	fd int
}

// NewSource returns a Source, which must be closed. fd stays the caller's.
func NewSource(fd int) (*Source, error) {
	waiter, err := NewWaiter()
	return &Source{waiter, fd}, err
}

// Read waits for bytes, and returns 0 when woken.
func (s *Source) Read(buffer []byte) int {
	if !s.Wait(s.fd, Readable, Forever) {
		return 0
	}
	n, ended := ReadNow(s.fd, buffer)
	if ended {
		s.fd = Nothing
	}
	return n
}
