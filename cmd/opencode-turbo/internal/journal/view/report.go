package view

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/journal"
	"github.com/opencode-turbo/opencode-turbo/pkg/plural"
	"github.com/opencode-turbo/opencode-turbo/ui"
)

// maxFiles is how many changed files a report names.
const maxFiles = 12

// Report tells the stories, in their order.
func (s Screen) Report(stories []journal.Story) string {
	var reports []string
	for _, story := range stories {
		sections := []string{s.summary(story), s.timeline(story), s.failures(story), s.models(story), s.files(story), s.next(story)}
		reports = append(reports, strings.Join(slices.DeleteFunc(sections, func(text string) bool { return text == "" }), "\n"))
	}
	return strings.Join(reports, "\n"+s.paint(faint, strings.Repeat(s.pick("─", "-"), s.barWidth()+2))+"\n\n")
}

func (s Screen) summary(story journal.Story) string {
	heading := s.heading(story.State) + "  "
	text := heading + s.title(story.Turn, ansi.StringWidth(heading)) + "\n"
	if details := s.wrapList(2, append(s.details(story.Turn), s.quoted(story.LastSentence))...); details != "" {
		text += "  " + details + "\n"
	}
	took, ended, cost := length(story.Length()), "ended "+span(s.Now.Sub(story.Since))+" ago", ""
	if story.State.InTurn() {
		took, ended = took+" so far", ""
	}
	if story.Cost > 0 {
		cost = dollars(story.Cost)
	}
	return text + "  " + s.wrapList(2, took, plural.Count(story.Recoveries, "recovery", "recoveries"), cost, ended) + "\n"
}

func (s Screen) failures(story journal.Story) string {
	if len(story.Failures) == 0 {
		return ""
	}
	text := s.paint(bold, "Failures") + "\n"
	alike := func(a, b int) bool {
		return b >= 0 && b < len(story.Failures) && story.Failures[a].Model == story.Failures[b].Model && story.Failures[a].Cause == story.Failures[b].Cause
	}
	// A long run of one failure keeps its first and its last two.
	skipped, repeats := 0, 0
	for i, failure := range story.Failures {
		if failure.RepeatsTools {
			repeats++
		}
		if alike(i, i-1) && alike(i, i+1) && alike(i, i+2) && (skipped > 0 || alike(i, i+3)) {
			skipped++
			continue
		}
		at := "  " + s.clock(failure.At, story.Started, time.TimeOnly) + "  "
		if skipped > 0 {
			text += pad("", len(at)) + s.paint(faint, fmt.Sprintf("and %d more of the same", skipped)) + "\n"
			skipped = 0
		}
		line := s.paint(caution, ui.Clean(failure.Cause))
		if failure.Model != "" {
			line += " on " + ui.Clean(failure.Model)
		}
		text += s.paint(faint, at) + s.wrap(line+s.pick(" → ", " -> ")+ui.Clean(failure.Response), len(at)) + "\n"
	}
	if repeats > 0 {
		note := "OpenCode retried " + plural.Count(repeats, "step", "steps") + " whose tools had already run, so they may have run twice."
		text += "  " + s.paint(bad.Bold(true), s.pick("▲", "!")) + " " + s.wrap(note, 4) + "\n"
	}
	return text
}

func (s Screen) models(story journal.Story) string {
	if len(story.Models) == 0 {
		return ""
	}
	rows := [][]string{{"Models", "time", "steps", "tokens in", "out", "cost"}}
	for _, usage := range story.Models {
		rows = append(rows, []string{"  " + ui.Clean(usage.Model), length(usage.Time), thousands(usage.Steps), thousands(usage.Input), thousands(usage.Output), dollars(usage.Cost)})
	}
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for column, cell := range row {
			widths[column] = max(widths[column], ansi.StringWidth(cell))
		}
	}
	var text strings.Builder
	for i, row := range rows {
		name, figures := pad(row[0], widths[0]), ""
		for column, cell := range row[1:] {
			figures += fmt.Sprintf("%*s", widths[column+1]+3, cell)
		}
		if i == 0 {
			name, figures = s.paint(bold, name), s.paint(faint, figures)
		}
		text.WriteString(name + figures + "\n")
	}
	return text.String()
}

func (s Screen) files(story journal.Story) string {
	if len(story.Files) == 0 {
		return ""
	}
	text := s.paint(bold, "Files changed") + "\n"
	for _, file := range story.Files[:min(len(story.Files), maxFiles)] {
		if relative, err := filepath.Rel(story.Folder, file); err == nil && filepath.IsLocal(relative) {
			file = relative
		}
		text += "  " + ui.Clean(file) + "\n"
	}
	if more := len(story.Files) - maxFiles; more > 0 {
		text += "  " + s.paint(faint, fmt.Sprintf("and %d more; --json lists all", more)) + "\n"
	}
	return text
}

func (s Screen) next(story journal.Story) string {
	if !story.Newest {
		return ""
	}
	text := s.paint(bold, "Next") + "\n  " + s.wrap(ui.Clean(advice(story.Session)), 2) + "\n"
	if !story.OnlyInItsTerminal() {
		text += "  " + s.paint(busy, story.OpenCommand(s.Home)) + "\n"
	}
	if story.State == journal.Recovering {
		text += "  To cancel the recovery:\n  " + s.paint(busy, story.StopCommand()) + "\n"
	}
	if story.State.LeftUndone() {
		text += "  Or go on with no terminal:\n  " + s.paint(busy, story.ResumeCommand()) + "\n"
	}
	return text
}

// advice says what the user can do about a session. The command that opens it follows.
func advice(session journal.Session) string {
	switch state := session.State; {
	case state == journal.Suspended:
		return fmt.Sprintf("Type `fg` in its terminal (pid %d). Until then nothing recovers it.", session.Wrapper.PID)
	case session.OnlyInItsTerminal() && session.Wrapper.Mode == journal.Detached:
		return "Nothing: it goes on in the background, in a private server. Open the session once it has ended."
	case session.OnlyInItsTerminal() && state == journal.NeedsYou:
		return fmt.Sprintf("Answer it in its terminal (pid %d).", session.Wrapper.PID)
	case session.OnlyInItsTerminal():
		return fmt.Sprintf("Nothing: it goes on in its terminal (pid %d).", session.Wrapper.PID)
	case state == journal.NeedsYou:
		return "Open the session and answer it."
	case state.InTurn():
		return "Nothing: it goes on by itself. You can open the session to watch."
	case state == journal.Done:
		return "Open the session to read the answer."
	case state == journal.Unwatched:
		return "Open the session to see how it ended. F5 continues a turn that did not finish."
	case session.NextStep != "":
		first, size := utf8.DecodeRuneInString(session.NextStep)
		return string(unicode.ToUpper(first)) + session.NextStep[size:] + ". In the session, F5 continues the turn."
	}
	return "Open the session and press F5 to continue."
}
