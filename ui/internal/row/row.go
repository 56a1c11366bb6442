// Package row turns a snapshot into the status row: which session it shows,
// when a new state replaces the old, and what fits.
package row

import (
	"io"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
	"github.com/muesli/termenv"
)

// shortest is the width below which an elastic piece says nothing.
const shortest = 16

// Renderer draws rows. Its zero value draws them without colour.
type Renderer struct {
	ASCII bool
	// Keys shows which keys work, and Still leaves out running timers.
	Keys, Still bool
	styles      []lipgloss.Style
}

// InColour returns r with colours. They are the terminal's own palette, less
// yellow and white, so they suit a light background as well as a dark one and
// the terminal need not be asked which it has.
func (r Renderer) InColour() Renderer {
	renderer := lipgloss.NewRenderer(io.Discard)
	renderer.SetColorProfile(termenv.ANSI)
	renderer.SetHasDarkBackground(true)
	style := renderer.NewStyle()
	r.styles = []lipgloss.Style{
		plain:   style,
		faint:   style.Faint(true),
		busy:    style.Bold(true).Foreground(lipgloss.Color("6")),
		caution: style.Bold(true).Foreground(lipgloss.Color("5")),
		good:    style.Bold(true).Foreground(lipgloss.Color("2")),
		bad:     style.Bold(true).Foreground(lipgloss.Color("1")),
	}
	return r
}

// Row draws view in at most width cells.
func (r Renderer) Row(view View, now time.Time, width int) string {
	left, right := cleaned(r.left(view, now)), cleaned(r.right(view))
	for {
		excess := r.width(left) + r.width(right) - width
		if len(right) > 0 {
			excess += 2
		}
		if excess <= 0 {
			break
		}
		if len(left) == 1 && len(right) == 0 {
			left[0].text = ansi.Truncate(left[0].text, max(width, 0), "")
			break
		}
		side, at := leastWorth(&left, &right)
		if least := &(*side)[at]; least.elastic && ansi.StringWidth(least.text)-excess >= shortest {
			least.text = ansi.Truncate(least.text, ansi.StringWidth(least.text)-excess, r.pick("…", "..."))
		} else {
			*side = slices.Delete(*side, at, at+1)
		}
	}
	if len(right) == 0 {
		return r.join(left)
	}
	return r.join(left) + strings.Repeat(" ", width-r.width(left)-r.width(right)) + r.join(right)
}

// Line draws view at whatever length it takes, for a log.
func (r Renderer) Line(view View, now time.Time) string {
	return r.join(cleaned(append(r.left(view, now), r.right(view)...)))
}

// leastWorth finds the piece to give up: of equals, the rightmost. It is never the first.
func leastWorth(left, right *[]piece) (side *[]piece, at int) {
	least := label
	for _, candidate := range []*[]piece{left, right} {
		for i, p := range *candidate {
			if p.worth <= least {
				least, side, at = p.worth, candidate, i
			}
		}
	}
	return side, at
}

func (r Renderer) width(pieces []piece) (width int) {
	for _, p := range pieces {
		width += ansi.StringWidth(p.text) + 3
	}
	return max(width-3, 0)
}

func (r Renderer) join(pieces []piece) string {
	texts := make([]string, len(pieces))
	for i, p := range pieces {
		texts[i] = p.text
		if r.styles != nil && p.tone != plain {
			texts[i] = r.styles[p.tone].Render(p.text)
		}
	}
	return strings.Join(texts, r.pick(" · ", " | "))
}

func cleaned(pieces []piece) []piece {
	for i := range pieces {
		pieces[i].text = Clean(pieces[i].text)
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
