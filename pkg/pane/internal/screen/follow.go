package screen

import "bytes"

// follow notes the effect of the sequence that just ended, and appends what
// must come straight after it.
func (s *Screen) follow(out []byte) []byte {
	body := s.scanner.body()
	switch s.scanner.introducer {
	case '[':
		return s.followCSI(out, body[:len(body)-1], body[len(body)-1])
	case ']':
		s.followOSC(body)
	case '7':
		s.cursorSaved, s.mayPaint = true, false
	case '8':
		s.cursorSaved = false
	case '=', '>':
		s.modes.keypad = s.scanner.introducer == '='
	case 'c': // full reset
		s.modes, s.inFrame, s.cursorHidden = modes{}, false, false
		s.loseRow()
		s.loseFence()
	}
	return out
}

func (s *Screen) followCSI(out, params []byte, final byte) []byte {
	var prefix, suffix byte
	if len(params) > 0 {
		if last := params[len(params)-1]; last < '0' {
			suffix = last
		}
		if params[0] >= '<' {
			prefix, params = params[0], params[1:]
		}
	}
	plain := prefix == 0 && suffix == 0
	switch final {
	case 'h', 'l':
		for prefix == '?' && len(params) > 0 {
			var mode int
			mode, params = number(params)
			out = s.followMode(out, mode, final == 'h')
		}
	case 'H':
		s.followMove(params)
	case 'J':
		if part, _ := number(params); part == 0 || part == 2 {
			s.loseRow()
		}
	case 'r':
		if plain {
			return s.followMargins(out, params)
		}
	case 's':
		if plain && len(params) == 0 {
			s.cursorSaved, s.justSaved, s.mayPaint = true, true, false
		}
	case 'u':
		if n, _ := number(params); plain {
			s.cursorSaved, s.justSaved = false, false
		} else {
			s.modes.changeKeyboard(prefix, n)
		}
	case 'm':
		if prefix == '>' {
			if resource, rest := number(params); resource == 4 {
				level, _ := number(rest)
				s.modes.otherKeys = level != 0
			}
		}
	case 'q':
		if shape, _ := number(params); suffix == ' ' {
			s.modes.cursorShape = shape != 0
		}
	case 'p':
		if suffix == '!' { // soft reset
			s.loseFence()
		}
	}
	return out
}

func (s *Screen) followMode(out []byte, mode int, on bool) []byte {
	afterSave := s.justSaved
	s.justSaved = false
	s.modes.set(mode, on)
	switch mode {
	case 7:
		s.modes.noWrap = !on
	case 25:
		s.cursorHidden = !on
	case 2026:
		s.inFrame = on
		if !on {
			s.mayPaint, s.cursorSaved = true, false
			s.readFooter()
		}
	case 2004:
		s.presence.pasteMode(on)
		if !on {
			if !s.cursorSaved {
				out = s.appendErase(out)
			}
			s.mayPaint = false
		}
	case 47, 1047, 1049:
		s.modes.alternate = 0
		if on {
			s.modes.alternate = mode
		}
		s.presence.alternateScreen(on, afterSave)
		s.mayPaint = false
		s.cursorSaved = s.cursorSaved && mode != 1049
		s.loseRow()
		// Some terminals keep margins for each screen.
		s.fenceDue = s.fenceDue || s.hasRow()
	}
	return out
}

// followMargins narrows margins that reach into the row. Setting margins homes
// the cursor, so straight after the child's own there is no cursor to save.
func (s *Screen) followMargins(out, params []byte) []byte {
	top, rest := number(params)
	bottom, _ := number(rest)
	if !s.hasRow() {
		return out
	}
	s.top, s.bottom = top, bottom
	if bottom == 0 || bottom >= s.size.Rows {
		return s.appendMargins(out)
	}
	return out
}

func (s *Screen) followOSC(body []byte) {
	if len(body) == 0 || body[0] < '0' || body[0] > '9' {
		return
	}
	switch command, text := number(body); command {
	case 10, 11, 12:
		if !bytes.HasPrefix(text, []byte("?")) {
			s.modes.colours[command-10] = true
		}
	case 110, 111, 112:
		s.modes.colours[command-110] = false
	case 22:
		s.modes.pointer = len(text) > 0
	}
}
