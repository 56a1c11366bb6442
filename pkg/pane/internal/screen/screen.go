// Package screen follows a child's output and weaves the row, the scrolling
// fence above it and notifications into that stream where they do no harm.
// It does no I/O: every method appends what the terminal should get.
package screen

import "github.com/charmbracelet/x/ansi"

const (
	saveCursor    = "\x1b7"
	restoreCursor = "\x1b8"
	beginFrame    = "\x1b[?2026h"
	endFrame      = "\x1b[?2026l"
	wrapOn        = "\x1b[?7h"
	wrapOff       = "\x1b[?7l"
	showCursor    = "\x1b[?25h"
	plainText     = "\x1b[m"
	liftFence     = saveCursor + "\x1b[r" + restoreCursor
	// makeRoom scrolls by one line if the cursor is on the last.
	makeRoom = "\x1bD\x1b[A"
	// clearRow overshoots, so it finds the last row of a window just resized.
	clearRow = "\x1b[9999;1H" + plainText + "\x1b[2K"
	// cutShort ends any unfinished sequence: CAN for terminals, ST for tmux.
	cutShort = "\x18\x1b\\"
)

// maxEmitted bounds the notifications that wait for a safe point.
const maxEmitted = 64 << 10

// Size is the terminal's size, and the rows of it that the child has.
type Size struct{ Columns, Rows, ChildRows int }

// Screen is what is known of the terminal. It is for one goroutine at a time.
type Screen struct {
	// OnLook, if set, is called when the child's Look has changed.
	OnLook func(Look)

	scanner  scanner
	footer   footer
	modes    modes
	presence presence
	size     Size

	inFrame      bool
	cursorHidden bool
	// A terminal has one saved cursor, and painting and fencing both use it.
	cursorSaved bool // the child has yet to restore it
	justSaved   bool // no mode has changed since CSI s, nor has CSI u come
	mayPaint    bool // a frame has ended since anything that may rely on it

	top, bottom int // the child's margins, 0 for the edge
	fenced      bool
	fenceDue    bool

	text    string // the row as given
	row     string // the row cut to fit
	shown   bool
	rowDue  bool
	emitted []byte

	rescued modes
}

// Away reports whether the child has lent the terminal to its editor or left it.
func (s *Screen) Away() bool { return s.presence.away }

// BetweenFrames reports whether the child has the screen, and has ended a frame and begun nothing new.
func (s *Screen) BetweenFrames() bool {
	return s.mayPaint && !s.presence.away && !s.inFrame && s.scanner.between()
}

// Resize takes the terminal as new: at the start, after a resize, on resuming.
func (s *Screen) Resize(size Size) {
	s.size = size
	s.scanner.reportedRow = size.ChildRows - footerRows + 1
	s.loseFence()
	s.cutRow()
	s.rowDue = s.row != "" || s.shown
}

// SetRow sets the row's styled text.
func (s *Screen) SetRow(text string) {
	if text != s.text {
		s.text = text
		s.cutRow()
	}
}

// Emit queues raw bytes for the next point between sequences and frames.
func (s *Screen) Emit(sequence string) {
	if len(s.emitted)+len(sequence) <= maxEmitted {
		s.emitted = append(s.emitted, sequence...)
	}
}

// Relay appends chunk, which may be empty, with whatever is due woven in.
func (s *Screen) Relay(out, chunk []byte) []byte {
	out = s.appendDue(out)
	copied := 0
	for at := 0; at < len(chunk); {
		n, ended := s.scanner.next(chunk[at:])
		if s.footer.open {
			s.footer.keep(chunk[at : at+n])
		}
		at += n
		if !ended {
			break
		}
		out = append(out, chunk[copied:at]...)
		copied = at
		out = s.appendDue(s.follow(out))
	}
	return s.appendDue(append(out, chunk[copied:]...))
}

// Pause appends what hands the terminal to the shell while the child is stopped.
func (s *Screen) Pause(out []byte) []byte {
	out = appendIf(out, s.scanner.state != ground, cutShort)
	out = appendIf(out, s.inFrame, endFrame)
	out = append(out, s.emitted...)
	s.emitted = s.emitted[:0]
	out = s.appendErase(out)
	out = appendIf(out, s.fenced, liftFence)
	s.fenced = false
	return out
}

// Finish appends what hands the terminal back for good, however the child left it.
func (s *Screen) Finish(out []byte) []byte {
	fencedMain := s.fenced && s.modes.alternate != 0
	out = s.modes.appendUndo(s.Pause(out))
	out = appendIf(out, fencedMain, liftFence)
	out = appendIf(out, s.cursorHidden, showCursor)
	return append(out, plainText...)
}

// ModesChanged reports whether Rescue has changed since it was last called.
func (s *Screen) ModesChanged() bool { return s.modes != s.rescued }

// Rescue appends what another process should write if ours dies. It does not
// depend on what changes in every frame, so it seldom has to be passed on.
func (s *Screen) Rescue(out []byte) []byte {
	s.rescued = s.modes
	out = append(out, cutShort+endFrame...)
	out = appendIf(out, s.modes.alternate != 0, liftFence)
	out = s.modes.appendUndo(out)
	// The shell may have its prompt up by now, so erase only below the cursor.
	return append(out, liftFence+showCursor+plainText+"\x1b[J"...)
}

func (s *Screen) hasRow() bool { return s.size.ChildRows < s.size.Rows }

func (s *Screen) cutRow() {
	// A character in the last column could make the terminal scroll.
	row := ansi.Truncate(s.text, max(0, s.size.Columns-1), "")
	s.rowDue = s.rowDue || row != s.row
	s.row = row
}

func (s *Screen) loseRow() { s.shown, s.rowDue = false, s.row != "" }

func (s *Screen) loseFence() {
	s.top, s.bottom = 0, 0
	s.fenceDue = s.fenced || s.hasRow()
}

func (s *Screen) appendDue(out []byte) []byte {
	if s.inFrame || !s.scanner.between() {
		return out
	}
	if s.fenceDue && !s.cursorSaved {
		out = s.appendFence(out)
	}
	if s.rowDue && s.mayPaint && !s.presence.away && s.hasRow() {
		out = append(out, beginFrame+saveCursor+clearRow...)
		// The terminal may find an emoji wider than we did.
		out = append(append(out, wrapOff...), s.row...)
		out = appendIf(out, !s.modes.noWrap, wrapOn)
		out = append(out, restoreCursor+endFrame...)
		s.shown, s.rowDue = true, false
	}
	out = append(out, s.emitted...)
	s.emitted = s.emitted[:0]
	return out
}

func (s *Screen) appendFence(out []byte) []byte {
	s.fenced, s.fenceDue = s.hasRow(), false
	if !s.fenced {
		s.shown = false
		return append(out, liftFence...)
	}
	if s.modes.alternate == 0 {
		// A shell or a shrunken window can leave the cursor on the last row,
		// where lines would overwrite each other outside the fence.
		out = append(s.appendErase(out), liftFence+makeRoom...)
	}
	return append(s.appendMargins(append(out, saveCursor...)), restoreCursor...)
}

func (s *Screen) appendMargins(out []byte) []byte {
	top, bottom := max(s.top, 1), s.size.ChildRows
	if s.bottom != 0 {
		bottom = min(bottom, s.bottom)
	}
	if top >= bottom { // terminals would ignore it
		top, bottom = 1, s.size.ChildRows
	}
	return appendNumbered(appendNumbered(out, "\x1b[", top, ";"), "", bottom, "r")
}

func (s *Screen) appendErase(out []byte) []byte {
	if !s.shown || !s.hasRow() {
		return out
	}
	s.loseRow()
	return append(out, saveCursor+clearRow+restoreCursor...)
}
