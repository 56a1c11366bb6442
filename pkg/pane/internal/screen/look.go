package screen

import (
	"bytes"
	"image/color"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

const (
	// footerRows is how many of the child's last rows are read. OpenCode's very
	// last one is blank, so its margin shows only in those above.
	footerRows = 3
	// maxIndent is the widest gap that is taken for a margin.
	maxIndent = 4
	// maxFooter bounds what is kept of one frame. A larger footer is not read.
	maxFooter = 16 << 10
)

// Look is how the child draws the bottom of its screen.
type Look struct {
	// Background is that of the last row's first cell. It is nil for the terminal's own.
	Background color.Color
	// Indent is the margin between the last rows' text and the screen's sides.
	Indent int
}

// footer finds the Look. OpenCode draws a frame's changed cells from the top
// down, as runs that each begin with a cursor move and their colours. So the
// relay only has to notice a move to the last rows, and keep the frame from there.
type footer struct {
	look Look
	// open means that this frame has reached the last rows.
	open   bool
	length int
	kept   [maxFooter]byte
}

func (f *footer) keep(b []byte) { f.length += copy(f.kept[f.length:], b) }

// followMove starts to keep the frame if the cursor has moved to the last rows.
func (s *Screen) followMove(params []byte) {
	if row, _ := number(params); s.inFrame && !s.footer.open && row >= s.scanner.reportedRow && !s.presence.away {
		s.footer.open, s.footer.length = true, 0
		s.footer.keep([]byte("\x1b["))
		s.footer.keep(s.scanner.body())
	}
}

// readFooter looks at what was kept of the frame that has just ended.
func (s *Screen) readFooter() {
	f := &s.footer
	if !f.open {
		return
	}
	f.open = false
	// Most frames change only a few cells, which tell nothing new. One that draws
	// the corner draws them all, though at the start there may be no text yet.
	var move [32]byte
	corner := appendNumbered(move[:0], "\x1b[", s.size.ChildRows, ";1H")
	if f.length == maxFooter || f.look.Indent != 0 && !bytes.Contains(f.kept[:f.length], corner) {
		return
	}
	if look := f.read(s.size); look != f.look {
		f.look = look
		if s.OnLook != nil {
			s.OnLook(look)
		}
	}
}

func (f *footer) read(size Size) Look {
	var row, column int
	var background []byte
	look, gap := f.look, maxIndent+1
	for run := range bytes.SplitSeq(f.kept[:f.length], []byte("\x1b[")) {
		end := bytes.IndexFunc(run, func(c rune) bool { return c >= '@' })
		if end < 0 {
			continue
		}
		switch params := run[:end]; run[end] {
		case 'H':
			row, params = number(params)
			column, _ = number(params)
		case 'm':
			background = lastBackground(params, background)
		}
		text, _, _ := bytes.Cut(run[end+1:], []byte{esc})
		if len(text) == 0 || row <= size.ChildRows-footerRows {
			continue
		}
		if row == size.ChildRows && column == 1 {
			look.Background = colourOf(background)
		}
		if ink := bytes.TrimRight(text, " "); len(ink) > 0 {
			before := column - 1 + len(ink) - len(bytes.TrimLeft(ink, " "))
			gap = min(gap, before, max(size.Columns-(column-1+utf8.RuneCount(ink)), 0))
		}
		column += utf8.RuneCount(text)
	}
	if gap <= maxIndent {
		look.Indent = gap
	}
	return look
}

// lastBackground returns the parameters, from 48 on, of the background that is
// in force after an SGR sequence. It is nil for any but an indexed or direct colour.
func lastBackground(params, background []byte) []byte {
	for more := true; more; more = len(params) > 0 {
		from := params
		var code int
		switch code, params = number(params); {
		case code == 38, code == 48, code == 58:
			var kind int
			if kind, params = number(params); kind == 2 {
				_, params = number(params)
				_, params = number(params)
			}
			if _, params = number(params); code == 48 {
				background = from
			}
		case code == 0, code >= 40 && code <= 49, code >= 100 && code <= 107:
			background = nil
		}
	}
	return background
}

func colourOf(background []byte) color.Color {
	var values [5]int
	for i := range values {
		values[i], background = number(background)
	}
	switch values[1] {
	case 5:
		return ansi.IndexedColor(values[2])
	case 2:
		return color.RGBA{uint8(values[2]), uint8(values[3]), uint8(values[4]), 0xff}
	}
	return nil
}
