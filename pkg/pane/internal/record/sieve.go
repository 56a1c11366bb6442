package record

import (
	"bytes"
	"slices"
)

const (
	esc = 0x1b
	bel = 0x07
	// prefix begins every sequence of the protocol, and maxSequence is the longest that it allows.
	prefix      = "\x1b]7501;"
	maxSequence = 4096
)

// A sieve takes sequences of the protocol out of a stream. It holds back the
// end of a chunk for as long as that may be the start of one.
type sieve struct {
	held, joined, kept []byte
}

// filter returns chunk without the sequences for which drop is true. drop gets the whole
// sequence, and its body between the prefix and the terminator. The result is valid until the next call.
func (s *sieve) filter(chunk []byte, drop func(sequence, body []byte) bool) []byte {
	if len(s.held) > 0 {
		s.joined = append(append(s.joined[:0], s.held...), chunk...)
		chunk, s.held = s.joined, s.held[:0]
	}
	// The search leaves out the ESC, of which a frame is full.
	if !bytes.Contains(chunk, []byte(prefix[1:])) {
		return s.holdStart(chunk)
	}
	s.kept = s.kept[:0]
	for {
		at := bytes.Index(chunk, []byte(prefix))
		if at < 0 {
			return s.holdStart(append(s.kept, chunk...))
		}
		s.kept, chunk = append(s.kept, chunk[:at]...), chunk[at:]
		end := len(chunk)
		if n := slices.IndexFunc(chunk[len(prefix):], func(c byte) bool { return c < ' ' }); n >= 0 {
			end = len(prefix) + n
		}
		body, dropped := chunk[len(prefix):end], false
		switch rest := chunk[end:]; {
		case end > maxSequence:
		case len(rest) == 0, string(rest) == "\x1b":
			s.held = append(s.held, chunk...)
			return s.kept
		case rest[0] == bel:
			end++
			dropped = drop(chunk[:end], body)
		case bytes.HasPrefix(rest, []byte("\x1b\\")):
			end += 2
			dropped = drop(chunk[:end], body)
		}
		if !dropped {
			s.kept = append(s.kept, chunk[:end]...)
		}
		chunk = chunk[end:]
	}
}

// holdStart holds back an end of chunk that is the start of the prefix, and returns the rest.
func (s *sieve) holdStart(chunk []byte) []byte {
	tail := chunk[max(0, len(chunk)-len(prefix)):]
	if at := bytes.LastIndexByte(tail, esc); at >= 0 && bytes.HasPrefix([]byte(prefix), tail[at:]) {
		s.held = append(s.held, tail[at:]...)
	}
	return chunk[:len(chunk)-len(s.held)]
}

// release gives up what is held back. The result is valid until the next call of filter.
func (s *sieve) release() []byte {
	held := s.held
	s.held = s.held[:0]
	return held
}
