package keys

import (
	"bytes"
	"cmp"
	"strconv"
)

// token is what a piece of input means.
type token uint8

const (
	notKey token = iota // mouse, a query's reply, a release, a modifier alone
	otherKey
	escapeKey
	enterKey
	interruptKey
	f5Press
	f5Repeat
	f5Release
	focusIn
	focusOut
	pasteStart
	sizeReport
)

// Numbers of the kitty keyboard protocol.
const (
	shift           = 1
	ctrl            = 4
	locks           = 64 | 128
	repeat          = 2
	release         = 3
	firstSpecialKey = 57344
	kittyF5         = 57368
	keypadEnter     = 57414
	firstModifier   = 57441
	lastModifier    = 57454
)

// decodeCSI reads a control sequence's parameters and final byte. For a key that
// edits the line, it also returns what a terminal with no keyboard protocol would send.
func decodeCSI(params []byte, final byte) (t token, typed string) {
	if len(params) > 0 && params[0] >= '<' {
		return notKey, ""
	}
	code := field(params, 0, 0)
	switch final {
	case 'I':
		return focusIn, ""
	case 'O':
		return focusOut, ""
	case 't':
		if code == 48 {
			return sizeReport, ""
		}
		return notKey, ""
	case 'M', 'R', 'n', 'y':
		return notKey, ""
	}
	modifiers := (max(field(params, 1, 0), 1) - 1) &^ locks
	if final == '~' && code == 27 { // xterm's modifyOtherKeys
		code, final = field(params, 2, 0), 'u'
	}
	t = decodeKey(code, modifiers, field(params, 1, 1), final)
	switch {
	case t != otherKey || final != 'u' || code >= firstSpecialKey:
	case code == del && modifiers&^shift != 0:
		typed = string(rune(ctrlW))
	case modifiers&^shift == 0:
		typed = string(rune(cmp.Or(field(params, 0, 1), code))) // the shifted key, if the terminal gives it
	case modifiers == ctrl && code >= 'a' && code <= 'z':
		typed = string(rune(code - 'a' + 1))
	}
	return t, typed
}

func decodeKey(code, modifiers, action int, final byte) token {
	f5 := final == '~' && code == 15 || final == 'u' && code == kittyF5
	switch {
	case f5 && action == release:
		return f5Release
	case f5 && action == repeat:
		return f5Repeat
	case f5 && modifiers == 0:
		return f5Press
	case action == release:
		return notKey
	case final == '~' && code == 200:
		return pasteStart
	case final != 'u':
		return otherKey
	case code == esc && modifiers == 0:
		return escapeKey
	case (code == '\r' || code == keypadEnter) && modifiers == 0: // with a modifier it begins a new line
		return enterKey
	case code == 'c' && modifiers == ctrl:
		return interruptKey
	case code >= firstModifier && code <= lastModifier:
		return notKey
	}
	return otherKey
}

// field returns part (split at ':') of parameter index (split at ';'), or 0.
func field(params []byte, index, part int) int {
	for range index {
		_, params, _ = bytes.Cut(params, []byte(";"))
	}
	params, _, _ = bytes.Cut(params, []byte(";"))
	for range part {
		_, params, _ = bytes.Cut(params, []byte(":"))
	}
	value := 0
	for _, c := range params {
		if c < '0' || c > '9' {
			break
		}
		value = min(value*10+int(c-'0'), 1<<21)
	}
	return value
}

// appendSizeReport writes the in-band report (mode 2048) of a window of which
// the child has childRows(rows). Neovim trusts it over the PTY's size.
func appendSizeReport(out, params []byte, childRows func(int) int) []byte {
	rows := max(field(params, 1, 0), 1)
	kept := childRows(rows)
	out = append(out, "\x1b[48"...)
	for _, n := range [...]int{kept, field(params, 2, 0), field(params, 3, 0) / rows * kept, field(params, 4, 0)} {
		out = strconv.AppendInt(append(out, ';'), int64(n), 10)
	}
	return append(out, 't')
}
