package screen

import (
	"slices"
	"strconv"
)

// switches are the private modes that are off at a shell's prompt: cursor keys,
// origin, mouse, focus, paste, graphemes, theme and size reports.
var switches = [...]int{1, 6, 9, 1000, 1002, 1003, 1004, 1005, 1006, 1015, 1016, 2004, 2027, 2031, 2048}

// modes is what the child has changed in the terminal and not yet changed back.
type modes struct {
	on          [len(switches)]bool
	alternate   int // the mode that entered the alternate screen, or 0
	noWrap      bool
	keypad      bool
	otherKeys   bool
	cursorShape bool
	pointer     bool
	colours     [3]bool     // OSC 10 to 12: text, background, cursor
	keyboards   [2]keyboard // the main screen's and the alternate's
}

// keyboard is one screen's state in the kitty keyboard protocol.
type keyboard struct {
	pushed  int
	baseSet bool
}

func (m *modes) set(mode int, on bool) {
	if i := slices.Index(switches[:], mode); i >= 0 {
		m.on[i] = on
	}
}

// changeKeyboard follows CSI > n u, CSI < n u and CSI = n u.
func (m *modes) changeKeyboard(how byte, n int) {
	k := &m.keyboards[min(m.alternate, 1)]
	switch {
	case how == '>':
		k.pushed++
	case how == '<':
		k.pushed = max(0, k.pushed-max(n, 1))
	case how == '=' && k.pushed == 0:
		k.baseSet = n != 0
	}
}

func (k keyboard) appendUndo(out []byte) []byte {
	if k.pushed > 0 {
		out = appendNumbered(out, "\x1b[<", k.pushed, "u")
	}
	return appendIf(out, k.baseSet, "\x1b[=0u")
}

func (m *modes) appendUndo(out []byte) []byte {
	if m.alternate != 0 {
		out = m.keyboards[1].appendUndo(out)
		out = appendNumbered(out, "\x1b[?", m.alternate, "l")
	}
	out = m.keyboards[0].appendUndo(out)
	for i, on := range m.on {
		if on {
			out = appendNumbered(out, "\x1b[?", switches[i], "l")
		}
	}
	for i, changed := range m.colours {
		if changed {
			out = appendNumbered(out, "\x1b]", 110+i, "\a")
		}
	}
	out = appendIf(out, m.noWrap, wrapOn)
	out = appendIf(out, m.keypad, "\x1b>")
	out = appendIf(out, m.otherKeys, "\x1b[>4;0m")
	out = appendIf(out, m.cursorShape, "\x1b[0 q")
	return appendIf(out, m.pointer, "\x1b]22;\a")
}

func appendIf(out []byte, wanted bool, sequence string) []byte {
	if wanted {
		return append(out, sequence...)
	}
	return out
}

func appendNumbered(out []byte, before string, n int, after string) []byte {
	return append(strconv.AppendInt(append(out, before...), int64(n), 10), after...)
}
