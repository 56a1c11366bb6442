// Package keys watches a terminal's input for the few keys and reports that
// the pane acts on, in the legacy, modifyOtherKeys and kitty encodings.
// It does no I/O and reads no clock.
package keys

import (
	"bytes"
	"time"
)

const (
	// Patience is how long to wait for the rest of a sequence before calling
	// Expire. Only silence tells the Esc key from the start of a sequence.
	Patience = 25 * time.Millisecond
	// doubleWindow is OpenCode's own time limit for the second Esc.
	doubleWindow = 5 * time.Second

	etx      = 0x03
	bel      = 0x07
	esc      = 0x1b
	pasteEnd = "\x1b[201~"
)

// Event is something that the watcher saw.
type Event uint8

// The second Esc of a pair is reported as Escape and then as DoubleEscape.
const (
	Escape Event = iota
	DoubleEscape
	Interrupt // Ctrl-C
	F5
	FocusIn
	FocusOut
	Enter // Line then gives what was typed before it
)

type state uint8

const (
	ground state = iota
	inEscape
	inCSI
	inConsoleKey // after ESC [ [, the Linux console's F1 to F5
	inOldMouse   // in the three bytes after CSI M
	inString
	inStringEscape
	inPaste
)

// Watcher follows one input stream. Its fields may change between calls.
type Watcher struct {
	Report    func(Event)
	ChildRows func(rows int) int // if set, corrects in-band size reports
	CaptureF5 bool               // report F5 and keep it from the child
	Away      bool               // keys are an editor's: only report focus

	state   state
	count   int // bytes seen of a string, an old mouse report or pasteEnd
	length  int
	params  [48]byte
	waiting bool

	// The current sequence is out[start:] unless an earlier call passed some of
	// it on, which makes start negative.
	start int
	held  []byte

	now, firstEscape time.Time
	line             line
	swallowing       bool // the child did not see F5 go down
}

// Feed appends to out what the child should get of chunk, which arrived at now.
func (w *Watcher) Feed(out, chunk []byte, now time.Time) []byte {
	w.now, w.start = now, -1
	if len(w.held) > 0 {
		w.start = len(out)
		out, w.held = append(out, w.held...), w.held[:0]
	}
	for len(chunk) > 0 {
		if w.state == inPaste && w.count == 0 && chunk[0] != esc {
			text := bytes.IndexByte(chunk, esc)
			if text < 0 {
				text = len(chunk)
			}
			w.line.add(chunk[:text]...)
			out, chunk = append(out, chunk[:text]...), chunk[text:]
			continue
		}
		out, chunk = w.step(append(out, chunk[0]), chunk[0]), chunk[1:]
	}
	if w.start >= 0 && w.mayBecomeF5() {
		out, w.held = out[:w.start], append(w.held, out[w.start:]...)
	}
	w.waiting = w.state != ground && w.state != inPaste
	return out
}

// Waiting reports whether Expire is due if no input comes within Patience.
func (w *Watcher) Waiting() bool { return w.waiting }

// Expire settles an unfinished sequence and appends any bytes held back.
func (w *Watcher) Expire(out []byte) []byte {
	out, w.held, w.waiting = append(out, w.held...), w.held[:0], false
	switch {
	case w.state == inEscape || w.state == inStringEscape:
		return w.finish(out, escapeKey)
	case w.state == inCSI && w.length == 0, w.state == inString && w.count == 0:
		return w.finish(out, otherKey) // Alt with [, ] or the like
	}
	return out
}

// mayBecomeF5 is never true of a lone ESC, which must not be delayed. So an F5
// that is split just there is reported, but reaches the child too.
func (w *Watcher) mayBecomeF5() bool {
	if !w.swallowing && (!w.CaptureF5 || w.Away) {
		return false
	}
	if w.state != inCSI {
		return w.state == inConsoleKey
	}
	seen := w.params[:w.length]
	for _, code := range [...]string{"15;", "57368;"} {
		if n := min(len(seen), len(code)); string(seen[:n]) == code[:n] {
			return true
		}
	}
	return false
}

// step takes c, which is the last byte of out.
func (w *Watcher) step(out []byte, c byte) []byte {
	switch w.state {
	case ground:
		switch c {
		case esc:
			w.state, w.start = inEscape, len(out)-1
		case etx:
			return w.finish(out, interruptKey)
		case '\r':
			return w.finish(out, enterKey)
		default:
			w.line.press(c)
			return w.finish(out, otherKey)
		}
	case inEscape:
		w.count, w.length = 0, 0
		switch c {
		case esc:
			return w.step(w.finish(out, escapeKey), c)
		case del, backspace: // with Alt
			w.line.press(ctrlW)
			return w.finish(out, otherKey)
		case '[':
			w.state = inCSI
		case ']', 'P', '_', '^', 'X':
			w.state = inString
		default:
			return w.finish(out, otherKey)
		}
	case inCSI:
		return w.stepCSI(out, c)
	case inConsoleKey:
		if c == 'E' {
			return w.finish(out, f5Press)
		}
		return w.step(w.finish(out, otherKey), c)
	case inOldMouse:
		if w.count++; w.count == 3 {
			w.state = ground
		}
	case inString:
		switch w.count = 1; c {
		case bel:
			w.state = ground
		case esc:
			w.state, w.start = inStringEscape, len(out)-1
		case etx:
			return w.finish(out, interruptKey)
		}
	case inStringEscape:
		if c != '\\' {
			w.state = inEscape
			return w.step(out, c)
		}
		w.state = ground
	case inPaste:
		if c == esc {
			w.count = 1
		} else if c != pasteEnd[w.count] {
			w.count = 0
		} else if w.count++; w.count == len(pasteEnd) {
			w.state = ground
		}
	}
	return out
}

func (w *Watcher) stepCSI(out []byte, c byte) []byte {
	switch {
	case c < ' ' || c > '~' || w.length == len(w.params):
		w.state = ground
		return w.step(out, c)
	case c < '@':
		w.params[w.length] = c
		w.length++
	case c == '[' && w.length == 0:
		w.state = inConsoleKey
	case c == 'M' && w.length == 0:
		w.state = inOldMouse
	default:
		token, typed := decodeCSI(w.params[:w.length], c)
		w.line.press([]byte(typed)...)
		return w.finish(out, token)
	}
	return out
}

// finish acts on the token that ends out.
func (w *Watcher) finish(out []byte, t token) []byte {
	w.state = ground
	swallow := false
	switch t {
	case focusIn:
		w.Report(FocusIn)
	case focusOut:
		w.Report(FocusOut)
	case sizeReport:
		if w.ChildRows != nil && w.start >= 0 {
			return appendSizeReport(out[:w.start], w.params[:w.length], w.ChildRows)
		}
	case escapeKey:
		w.escape()
	case f5Release:
		swallow, w.swallowing = w.swallowing, false
	case f5Repeat:
		swallow, w.firstEscape = w.swallowing, time.Time{}
	case f5Press:
		w.swallowing = w.CaptureF5 && !w.Away
		swallow, w.firstEscape = w.swallowing, time.Time{}
		if swallow {
			w.Report(F5)
		}
	case interruptKey:
		w.firstEscape, w.line = time.Time{}, nil
		if !w.Away {
			w.Report(Interrupt)
		}
	case pasteStart:
		w.state, w.count, w.firstEscape = inPaste, 0, time.Time{}
	case enterKey:
		w.enter()
	case otherKey:
		w.firstEscape = time.Time{}
	}
	if swallow && w.start >= 0 {
		return out[:w.start]
	}
	return out
}

func (w *Watcher) enter() {
	if !w.Away {
		w.Report(Enter)
	}
	w.firstEscape, w.line = time.Time{}, nil
}

// Line returns the start of what was typed or pasted since the last Enter, less what
// was rubbed out. It does not follow the cursor, so other edits make it differ from the child's text.
func (w *Watcher) Line() string { return string(w.line) }

func (w *Watcher) escape() {
	first := w.firstEscape
	w.firstEscape = time.Time{}
	if w.Away {
		return
	}
	w.Report(Escape)
	if !first.IsZero() && w.now.Sub(first) <= doubleWindow {
		w.Report(DoubleEscape)
	} else {
		w.firstEscape = w.now
	}
}
