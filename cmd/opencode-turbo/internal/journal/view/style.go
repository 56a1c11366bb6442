// Package view shows the journal: as text for a terminal or a pipe, and as JSON.
package view

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
	"github.com/muesli/termenv"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/journal"
	"github.com/opencode-turbo/opencode-turbo/ui"
)

// Screen says how text is drawn. Its zero value draws plain text of any width.
type Screen struct {
	Colour, ASCII bool
	// Width is the terminal's, or 0 for a pipe, where nothing is cut or wrapped.
	Width int
	// Home is the folder that is written as "~".
	Home string
	Now  time.Time
}

// The colours are the row's: the terminal's own, and none that a light background hides.
var (
	plain = func() lipgloss.Style {
		// The profile is given, so that lipgloss asks the terminal nothing.
		renderer := lipgloss.NewRenderer(io.Discard)
		renderer.SetColorProfile(termenv.ANSI)
		renderer.SetHasDarkBackground(true)
		return renderer.NewStyle()
	}()
	bold    = plain.Bold(true)
	faint   = plain.Faint(true)
	bad     = plain.Foreground(lipgloss.Color("1"))
	good    = plain.Foreground(lipgloss.Color("2"))
	asking  = plain.Foreground(lipgloss.Color("4"))
	caution = plain.Foreground(lipgloss.Color("5"))
	busy    = plain.Foreground(lipgloss.Color("6"))
)

// look is how a state is shown. Each icon is one cell wide in every terminal, so that columns line up.
type look struct {
	icon, ascii, word string
	style             lipgloss.Style
}

var looks = map[journal.State]look{
	journal.NeedsYou:   {"◆", "?", "Needs you", asking},
	journal.Suspended:  {"■", "#", "Suspended", bad},
	journal.Failed:     {"✗", "x", "Failed", bad},
	journal.Unfinished: {"▲", "!", "Unfinished", bad},
	journal.CutOff:     {"✗", "x", "Cut off", bad},
	journal.Unwatched:  {"○", "o", "Unwatched", bad},
	journal.Recovering: {"↻", "@", "Recovering", caution},
	journal.Retrying:   {"↻", "@", "Retrying", caution},
	journal.Working:    {"●", "*", "Working", busy},
	journal.Done:       {"✓", "+", "Done", good},
	journal.Stopped:    {"■", "#", "Stopped", plain},
	journal.Replaced:   {"→", ">", "Replaced", plain},
}

func (s Screen) heading(state journal.State) string {
	look, known := looks[state]
	if !known {
		return ui.Clean(string(state))
	}
	return s.paint(look.style.Bold(true), s.pick(look.icon, look.ascii)+" "+look.word)
}

func (s Screen) paint(style lipgloss.Style, text string) string {
	if !s.Colour || text == "" {
		return text
	}
	return style.Render(text)
}

func (s Screen) pick(unicode, ascii string) string {
	if s.ASCII {
		return ascii
	}
	return unicode
}

// list joins the texts that are not empty. It cleans them, since anything may have written to the journal.
func (s Screen) list(texts ...string) string {
	var kept []string
	for _, text := range texts {
		if text = ui.Clean(text); text != "" {
			kept = append(kept, text)
		}
	}
	return strings.Join(kept, s.pick(" · ", " | "))
}

// cut shortens text to the screen's width less a margin.
func (s Screen) cut(text string, margin int) string {
	if s.Width == 0 {
		return text
	}
	return ansi.Truncate(text, max(s.Width-margin, 8), s.pick("…", "..."))
}

// wrap breaks text to fit the screen, and indents every line but the first.
func (s Screen) wrap(text string, indent int) string {
	if s.Width >= indent+20 {
		text = ansi.Wrap(text, s.Width-indent, "")
	}
	return strings.ReplaceAll(text, "\n", "\n"+strings.Repeat(" ", indent))
}

// wrapList is list and wrap together. It breaks between two texts where it can.
func (s Screen) wrapList(indent int, texts ...string) string {
	lines := []string{""}
	for _, text := range texts {
		last := &lines[len(lines)-1]
		if joined := s.list(*last, text); s.Width == 0 || *last == "" || text == "" || indent+ansi.StringWidth(joined) <= s.Width {
			*last = joined
		} else {
			lines = append(lines, s.list(text))
		}
	}
	return s.wrap(strings.Join(lines, "\n"), indent)
}

// title names a session and its folder in the width that a margin leaves. The folder keeps its end.
func (s Screen) title(turn journal.Turn, margin int) string {
	title, folder := nameOf(turn), turn.Folder
	if rest, below := strings.CutPrefix(folder, s.Home); below && s.Home != "" && (rest == "" || os.IsPathSeparator(rest[0])) {
		folder = "~" + rest
	}
	folder = ui.Clean(folder)
	if s.Width > 0 {
		room := max(s.Width-margin-2-ansi.StringWidth(title), (s.Width-margin)/3, 8)
		if dots := s.pick("…", "..."); ansi.StringWidth(folder) > room {
			folder = ansi.TruncateLeft(folder, ansi.StringWidth(folder)-room+ansi.StringWidth(dots), dots)
		}
	}
	return s.paint(bold, s.cut(title, margin+2+ansi.StringWidth(folder))) + "  " + s.paint(faint, folder)
}

func nameOf(turn journal.Turn) string { return cmp.Or(ui.Clean(turn.Title), "Untitled") }

func pad(text string, width int) string {
	return text + strings.Repeat(" ", max(width-ansi.StringWidth(text), 0))
}

// span shows the two largest units, or one if the second is zero.
func span(d time.Duration) string {
	units := []struct {
		size time.Duration
		name string
	}{{24 * time.Hour, "d"}, {time.Hour, "h"}, {time.Minute, "m"}, {time.Second, "s"}}
	d = max(d, 0).Round(time.Second)
	for i, unit := range units[:len(units)-1] {
		if d >= unit.size {
			text := fmt.Sprint(int64(d/unit.size), unit.name)
			if rest := d % unit.size / units[i+1].size; rest > 0 {
				text += fmt.Sprint(" ", int64(rest), units[i+1].name)
			}
			return text
		}
	}
	return fmt.Sprint(int64(d/time.Second), "s")
}

// length is span for a time that is known to have passed, so that it never reads 0s.
func length(d time.Duration) string {
	if d > 0 && d < time.Second {
		return "<1s"
	}
	return span(d)
}

// clock names a moment in a layout such as "15:04", with its date unless that is the same as other's.
func (s Screen) clock(moment, other time.Time, layout string) string {
	moment, other = moment.In(s.Now.Location()), other.In(s.Now.Location())
	if moment.Format(time.DateOnly) != other.Format(time.DateOnly) {
		layout = "Jan 2 " + layout
	}
	return moment.Format(layout)
}

func dollars(cost float64) string {
	if cost > 0 && cost < 0.005 {
		return "<$0.01"
	}
	return fmt.Sprintf("$%.2f", cost)
}

func thousands(n int) string {
	digits := fmt.Sprint(max(n, 0))
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// lines breaks text at the screen's edge, as a terminal does. Bubble Tea would
// cut a long line, and half a command must not pass for a whole one.
func (s Screen) lines(text string) []string {
	return strings.Split(ansi.Hardwrap(strings.TrimSuffix(text, "\n"), s.Width, true), "\n")
}
