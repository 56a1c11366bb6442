package view

import (
	"strings"
	"time"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/journal"
)

const (
	maxBarWidth = 76
	// shortestGap is the least time out of sight that is worth showing. A hand-over between wrappers takes less.
	shortestGap = time.Second
)

// fills differ in shape as well as colour, so that the bar can be read without colour.
var fills = []fill{
	{journal.Worked, "█", "#", good},
	{journal.WaitedForProvider, "▒", "~", caution},
	{journal.WaitedForUser, "░", "?", asking},
	{journal.Queued, "─", "-", busy},
	{journal.NotWatched, "·", ".", faint},
}

type fill struct {
	kind        journal.SpanKind
	cell, ascii string
	style       lipgloss.Style
}

func (s Screen) barWidth() int {
	if s.Width == 0 {
		return maxBarWidth
	}
	return max(min(s.Width-4, maxBarWidth), 10)
}

// timeline draws the bar, the times of its ends and what its fills mean.
func (s Screen) timeline(story journal.Story) string {
	end := story.Timeline[len(story.Timeline)-1].To
	if !end.After(story.Started) {
		return ""
	}
	var shown []fill
	var legend []string
	for _, fill := range fills {
		total := story.Total(fill.kind)
		if total > 0 && (fill.kind != journal.NotWatched || total >= shortestGap) {
			shown = append(shown, fill)
			entry := s.paint(fill.style, s.pick(fill.cell, fill.ascii)) + " " + string(fill.kind) + " " + length(total)
			if last := len(legend) - 1; last >= 0 && ansi.StringWidth(legend[last]+entry)+3 <= s.barWidth() {
				legend[last] += "   " + entry
			} else {
				legend = append(legend, entry)
			}
		}
	}
	if len(shown) == 0 {
		return ""
	}

	var bar strings.Builder
	cells := cellsOf(story.Timeline, shown, s.barWidth())
	for from, to := 0, 0; from < len(cells); from = to {
		for to < len(cells) && cells[to] == cells[from] {
			to++
		}
		fill := shown[cells[from]]
		bar.WriteString(s.paint(fill.style, strings.Repeat(s.pick(fill.cell, fill.ascii), to-from)))
	}
	layout := "15:04"
	if end.Sub(story.Started) < 10*time.Minute {
		layout = time.TimeOnly
	}
	first, last := s.clock(story.Started, s.Now, layout), s.clock(end, story.Started, layout)
	if story.State.InTurn() {
		last = "now"
	}
	return "  " + bar.String() + "\n  " + s.paint(faint, pad(first+" ", s.barWidth()-len(last))+last) + "\n  " + strings.Join(legend, "\n  ") + "\n"
}

// cellsOf gives each cell the index of the fill that had most of its time. A fill
// that wins no cell gets the one where it had most, so that a short wait still shows.
func cellsOf(timeline []journal.Span, shown []fill, width int) []int {
	start := timeline[0].From
	whole := timeline[len(timeline)-1].To.Sub(start)
	edge := func(cell int) time.Time {
		return start.Add(time.Duration(float64(whole) * float64(cell) / float64(width)))
	}
	share := func(cell, index int) time.Duration {
		return journal.Overlap(timeline, shown[index].kind, edge(cell), edge(cell+1))
	}
	cells, won := make([]int, width), make([]int, len(shown))
	for cell := range cells {
		for index := range shown {
			if share(cell, index) > share(cell, cells[cell]) {
				cells[cell] = index
			}
		}
		won[cells[cell]]++
	}
	for index := range shown {
		best := -1
		for cell := range cells {
			if won[index] == 0 && won[cells[cell]] > 1 && (best < 0 || share(cell, index) > share(best, index)) {
				best = cell
			}
		}
		if best >= 0 && share(best, index) > 0 {
			won[cells[best]]--
			cells[best], won[index] = index, 1
		}
	}
	return cells
}
