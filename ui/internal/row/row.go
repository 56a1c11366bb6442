// Package row turns a snapshot into the status row: which session it shows,
// when a new state replaces the old, and what fits.
package row

import (
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"github.com/opencode-turbo/opencode-turbo/pkg/redact"
)

const (
	// shortestWidth is the width below which an elastic piece says nothing.
	shortestWidth = 16
	// separatorWidth is that of " · ", and gapWidth the least between the row's two ends.
	separatorWidth, gapWidth = 3, 2
	// maxText is the most characters of anyone else's text that leave the screen.
	maxText = 200
)

// Renderer draws rows. Its zero value draws them without colour, for a log.
type Renderer struct {
	ASCII bool
	// InPane is for the row under OpenCode. It shows which keys work, and the
	// commands and questions that OpenCode shows too. All other output may end up
	// in a log, so it has no command's arguments, and secrets are masked.
	InPane bool
	// RetryKey is the name of the key that retries. Empty means F5.
	RetryKey string
	// Still leaves out what changes by the second.
	Still bool
	// Indent is the margin at each end of the row.
	Indent  int
	colours *colours
}

// worth orders pieces: when the row is too long, the least go first.
type worth int

const (
	trivia worth = iota
	modelName
	detail
	job
	extra
	neighbours
	wording
	attempts
	reason
	keys
	figure
	identity
	label
)

// piece is one item of the row.
type piece struct {
	text  string
	worth worth
	tone  tone
	// elastic means that the text is cut before it is dropped.
	elastic bool
	// short, if set, replaces the text once pieces worth shortAt have to go.
	short   string
	shortAt worth
}

// givesWayAt is the worth at which the piece is next made shorter or dropped.
func (p piece) givesWayAt() worth {
	if p.short != "" {
		return p.shortAt
	}
	return p.worth
}

// Row draws view in at most width cells, and reports whether the view's Name is among them.
func (r Renderer) Row(view View, now time.Time, width int) (row string, named bool) {
	indent := min(r.Indent, max(width, 0)/4)
	width -= indent
	left, right := r.fit(cleaned(r.left(view, now)), cleaned(r.right(view, now)), width)
	row = strings.Repeat(" ", indent) + r.join(left)
	if len(right) > 0 {
		// The last column is never written, so it is part of the right margin.
		gap := width - widthOf(left) - widthOf(right) - max(indent-1, 0)
		row += strings.Repeat(" ", max(gap, gapWidth)) + r.join(right)
	}
	return r.colours.fill(row), len(right) > 0 && right[0].worth == identity
}

// Line draws view at whatever length it takes, for a log.
func (r Renderer) Line(view View, now time.Time) string {
	return r.join(cleaned(append(r.left(view, now), r.right(view, now)...)))
}

// fit shortens and drops the pieces of least worth until the rest fit.
func (r Renderer) fit(left, right []piece, width int) ([]piece, []piece) {
	for {
		excess := widthOf(left) + widthOf(right) - width
		if len(right) > 0 {
			excess += gapWidth
		}
		if excess <= 0 {
			return left, right
		}
		if len(left) <= 1 && len(right) == 0 {
			for i := range left {
				left[i].text = ansi.Truncate(left[i].text, max(width, 0), "")
			}
			return left, nil
		}
		side, at := leastWorth(&left, &right)
		least := &(*side)[at]
		room := ansi.StringWidth(least.text) - excess
		switch {
		case least.elastic && room >= max(shortestWidth, ansi.StringWidth(least.short)):
			least.text = r.cut(least.text, room)
		case least.short != "":
			least.text, least.short = least.short, ""
		default:
			*side = slices.Delete(*side, at, at+1)
		}
	}
}

// leastWorth finds the piece that gives way next: of equals, the rightmost.
func leastWorth(left, right *[]piece) (side *[]piece, at int) {
	least := label
	for _, candidate := range []*[]piece{left, right} {
		for i, p := range *candidate {
			if p.givesWayAt() <= least {
				least, side, at = p.givesWayAt(), candidate, i
			}
		}
	}
	return side, at
}

func widthOf(pieces []piece) (width int) {
	for _, p := range pieces {
		width += ansi.StringWidth(p.text) + separatorWidth
	}
	return max(width-separatorWidth, 0)
}

func (r Renderer) join(pieces []piece) string {
	texts := make([]string, len(pieces))
	for i, p := range pieces {
		texts[i] = r.colours.paint(p.text, p.tone)
	}
	return strings.Join(texts, r.symbol(" · ", " | "))
}

func (r Renderer) symbol(unicode, ascii string) string {
	if r.ASCII {
		return ascii
	}
	return unicode
}

func (r Renderer) cut(text string, width int) string {
	return ansi.Truncate(text, width, r.symbol("…", "..."))
}

// cutMiddle keeps both ends, since titles that look alike may differ only at the last.
func (r Renderer) cutMiddle(text string, width int) string {
	whole := ansi.StringWidth(text)
	if whole <= width {
		return text
	}
	return r.cut(text, width/2) + ansi.TruncateLeft(text, whole-width/2, "")
}

// foreign prepares text that came from a provider, a model or a user.
func (r Renderer) foreign(text string) string {
	if r.InPane || text == "" {
		return Clean(text)
	}
	return redact.Line(text, maxText)
}

func cleaned(pieces []piece) []piece {
	for i := range pieces {
		pieces[i].text, pieces[i].short = Clean(pieces[i].text), Clean(pieces[i].short)
	}
	return slices.DeleteFunc(pieces, func(p piece) bool { return p.text == "" })
}

// Clean makes one line of plain text: control characters, line breaks and
// marks that reverse the text's direction become spaces.
func Clean(text string) string {
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
	}), " ")
}
