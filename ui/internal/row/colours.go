package row

import (
	"image/color"
	"io"
	"strconv"
	"strings"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
	"github.com/lucasb-eyer/go-colorful"
	"github.com/muesli/termenv"
)

// readableContrast is the least ratio that WCAG accepts for text.
const readableContrast = 4.5

type tone int

const (
	plain tone = iota
	faint
	busy
	caution
	good
	bad
)

// tones gives each tone its colours. On the terminal's own background, which may
// be light or dark, it is one of the terminal's palette other than yellow and
// white. On a known background it is one of the fixed colours from 16 up.
var tones = [...]struct {
	own             string
	onDark, onLight ansi.IndexedColor
}{
	plain:   {"", 253, 235},
	faint:   {"", 246, 241},
	busy:    {"6", 80, 24},
	caution: {"5", 215, 94},
	good:    {"2", 114, 22},
	bad:     {"1", 210, 124},
}

const black, white ansi.IndexedColor = 16, 231

// colours holds the escape sequences of a row. They are worked out once, since
// lipgloss costs more than all the rest of a frame. A nil value draws no colour.
type colours struct {
	// base sets the background and the plain text's colour.
	base  string
	tones [len(tones)]string
}

// InColour returns r with colours that can be read on background, which fills
// the row. If that is nil, the terminal's own background stays.
func (r Renderer) InColour(background color.Color) Renderer {
	renderer := lipgloss.NewRenderer(io.Discard)
	renderer.SetColorProfile(termenv.ANSI256)
	renderer.SetHasDarkBackground(true) // so that it never asks the terminal
	r.colours = new(colours)
	for i, choices := range tones {
		style := renderer.NewStyle().Bold(tone(i) > faint)
		switch {
		case background != nil:
			style = style.Foreground(lipgloss.Color(strconv.Itoa(int(readableOn(background, choices.onDark, choices.onLight)))))
		case tone(i) == faint:
			style = style.Faint(true)
		default:
			style = style.Foreground(lipgloss.Color(choices.own))
		}
		r.colours.tones[i], _, _ = strings.Cut(style.Render("|"), "|")
	}
	if background != nil {
		r.colours.base = ansi.Style{}.BackgroundColor(background).String() + r.colours.tones[plain]
	}
	return r
}

func (c *colours) paint(text string, t tone) string {
	if c == nil || t == plain {
		return text
	}
	return c.tones[t] + text + ansi.ResetStyle + c.base
}

// fill puts the background behind a whole row. Erasing reaches the last column, which text must not.
func (c *colours) fill(row string) string {
	if c == nil || c.base == "" {
		return row
	}
	return c.base + ansi.EraseLineRight + row + ansi.ResetStyle
}

// readableOn returns the first choice that can be read. Black or white always can.
func readableOn(background color.Color, choices ...ansi.IndexedColor) ansi.IndexedColor {
	for _, choice := range append(choices, black) {
		if contrast(choice, background) >= readableContrast {
			return choice
		}
	}
	return white
}

// contrast is WCAG's ratio of two colours' luminances.
func contrast(a, b color.Color) float64 {
	luminance := func(c color.Color) float64 {
		known, _ := colorful.MakeColor(c)
		_, y, _ := known.Xyz()
		return y + 0.05
	}
	return max(luminance(a), luminance(b)) / min(luminance(a), luminance(b))
}
