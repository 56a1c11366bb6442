package screen

import "bytes"

const (
	bel = 0x07
	can = 0x18
	sub = 0x1a
	esc = 0x1b
	del = 0x7f
)

// maxBody is how much of a sequence is kept. Longer ones are still followed to
// their end.
const maxBody = 1024

type state uint8

const (
	ground state = iota
	inEscape
	inIntermediate
	inCSI
	inString
	inStringEscape
)

// scanner finds the edges of escape sequences and UTF-8 characters. The parser
// of x/ansi cannot: it ends a string at the byte 0x9C, which occurs inside
// characters, and leaves tmux's DCS wrapper at the first doubled ESC.
type scanner struct {
	state      state
	introducer byte // the byte after ESC
	missing    int  // bytes that the last character still lacks
	// reportedRow is the first row to which a cursor move is never passed over.
	reportedRow int
	length      int
	kept        [maxBody]byte
}

// between reports whether the stream is outside all sequences and characters.
func (s *scanner) between() bool { return s.state == ground && s.missing == 0 }

// body is the last sequence without its introducer and string terminator.
func (s *scanner) body() []byte { return s.kept[:s.length] }

// next consumes b up to the end of its first sequence, or all of it, and
// reports whether a sequence ended. It may pass over colours and cursor moves.
func (s *scanner) next(b []byte) (n int, ended bool) {
	for n < len(b) {
		if s.state == ground {
			if b[n] != esc {
				text := bytes.IndexByte(b[n:], esc)
				if text < 0 {
					s.noteTail(b[n:])
					return len(b), false
				}
				n += text
			}
			s.missing = 0
			if drawn := s.drawingLength(b[n:]); drawn > 0 {
				n += drawn
				continue
			}
			s.state = inEscape
			n++
			continue
		}
		n++
		if s.step(b[n-1]) {
			s.state = ground
			return n, true
		}
	}
	return n, false
}

// drawingLength measures the whole colour or cursor move that b starts with, or
// is 0. Nearly all sequences are these, so they skip the state machine.
func (s *scanner) drawingLength(b []byte) int {
	if len(b) < 3 || b[1] != '[' {
		return 0
	}
	for i, c := range b[2:] {
		if c-'0' > ';'-'0' {
			if c == 'm' || c == 'H' && leadingNumber(b[2:]) < s.reportedRow {
				return i + 3
			}
			break
		}
	}
	return 0
}

// step takes one byte of a sequence and reports whether it was the last.
func (s *scanner) step(c byte) bool {
	switch {
	case c == can || c == sub:
		s.state = ground
	case s.state == inString:
		if c == esc {
			s.state = inStringEscape
		} else if c == bel && s.introducer == ']' {
			return true
		} else {
			s.keep(c)
		}
	case s.state == inStringEscape:
		if c == '\\' {
			return true
		}
		if s.introducer == 'P' && bytes.HasPrefix(s.body(), []byte("tmux;")) {
			s.state = inString
			return false
		}
		s.state = inEscape
		return s.step(c)
	case c == esc:
		s.state = inEscape
	case c < ' ' || c >= del:
		// Terminals stay inside the sequence.
	case s.state == inEscape:
		s.introducer, s.length = c, 0
		switch {
		case c == '[':
			s.state = inCSI
		case c == ']' || c == 'P' || c == '_' || c == '^' || c == 'X':
			s.state = inString
		case c < '0':
			s.state = inIntermediate
		default:
			return true
		}
	case s.state == inIntermediate:
		return c >= '0'
	default:
		s.keep(c)
		return c >= '@'
	}
	return false
}

func (s *scanner) keep(c byte) {
	if s.length < maxBody {
		s.kept[s.length] = c
		s.length++
	}
}

// noteTail works out whether text ends inside a character.
func (s *scanner) noteTail(text []byte) {
	for _, c := range text[max(0, len(text)-4):] {
		switch {
		case c < 0x80 || c >= 0xf8:
			s.missing = 0
		case c < 0xc0:
			s.missing = max(0, s.missing-1)
		case c < 0xe0:
			s.missing = 1
		case c < 0xf0:
			s.missing = 2
		default:
			s.missing = 3
		}
	}
}

// number splits the first parameter off a list. A missing one is 0.
func number(params []byte) (value int, rest []byte) {
	first, rest, _ := bytes.Cut(params, []byte(";"))
	return leadingNumber(first), rest
}

func leadingNumber(b []byte) (value int) {
	for _, c := range b {
		if c < '0' || c > '9' {
			break
		}
		value = min(value*10+int(c-'0'), 1<<16)
	}
	return value
}
