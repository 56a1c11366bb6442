package row

import (
	"fmt"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// commandWidth is how much of a command line is shown.
const commandWidth = 40

// tools describes the calls that are yet to end. The first has the heading, and
// several subagents count as one.
func (r Renderer) tools(tools []status.Tool, now time.Time) []piece {
	var calls [][]piece
	if subagents := where(tools, isSubagent); len(subagents) > 1 {
		calls = append(calls, r.subagents(subagents, now))
		tools = where(tools, func(tool status.Tool) bool { return !isSubagent(tool) })
	}
	for _, tool := range tools {
		calls = append(calls, r.tool(tool, now))
	}
	pieces := calls[0]
	if len(calls) > 1 {
		pieces[0].text += fmt.Sprintf(" +%d", len(calls)-1)
	}
	for _, call := range calls[1:] {
		call[0].text, call[1] = call[0].text+" "+call[1].text, piece{}
		pieces = append(pieces, atMost(extra, call)...)
	}
	return pieces
}

// tool describes one call: its name, its timer and then the rest.
func (r Renderer) tool(tool status.Tool, now time.Time) []piece {
	name, elapsed := r.foreign(tool.Name), r.elapsed(tool.Since, now)
	if tool.Background {
		name += " in background"
	}
	if tool.Timeout > 0 && !r.Still {
		elapsed.text += " / " + limit(tool.Timeout)
	}
	pieces := []piece{r.toolHeading(name, now), elapsed, {text: tokens(tool.Tokens), worth: extra}}
	if r.InPane {
		pieces = append(pieces, piece{text: r.cut(Clean(tool.Command), commandWidth), worth: job, tone: faint, elastic: true})
	}
	if tool.Subagent != nil {
		inner := r.activity(*tool.Subagent, now)
		inner[0].text, inner[0].short = r.symbol("↳ ", "-> ")+inner[0].text, ""
		pieces = append(pieces, atMost(reason, inner)...)
	}
	return pieces
}

// subagents sums up several, with the wait that ends first.
func (r Renderer) subagents(tools []status.Tool, now time.Time) []piece {
	oldest := slices.MinFunc(tools, func(a, b status.Tool) int { return a.Since.Compare(b.Since) })
	waits := where(tools, func(tool status.Tool) bool { return onlyWaits(*tool.Subagent) })
	behind := where(tools, func(tool status.Tool) bool { return tool.Background })
	pieces := []piece{
		r.toolHeading(some(len(tools), "subagents"), now),
		{text: some(len(waits), "waiting"), worth: figure, tone: caution},
		{text: some(len(behind), "in background"), worth: neighbours},
		r.elapsed(oldest.Since, now),
	}
	if wait := FirstWait(status.Activity{Tools: tools}); wait != nil {
		next := countdown(now, wait.Next)
		if next.text != "" {
			next.text, next.short = "retry "+next.text, ""
		}
		pieces = append(pieces, atMost(reason, []piece{next, r.cause(*wait)})...)
	}
	return pieces
}

func (r Renderer) toolHeading(name string, now time.Time) piece {
	head := headings[status.UsingTools]
	head.word = name
	return r.heading(head, now)
}

func (r Renderer) elapsed(since, now time.Time) piece {
	if r.Still {
		return piece{}
	}
	return piece{text: timer(now.Sub(since)), worth: figure}
}

// FirstWait returns the countdown of a session or, failing that, the one of its
// subagents' that ends first. It returns nil if there is none.
func FirstWait(activity status.Activity) (first *status.Activity) {
	if !activity.Next.IsZero() {
		return &activity
	}
	for _, tool := range where(activity.Tools, isSubagent) {
		if wait := FirstWait(*tool.Subagent); wait != nil && (first == nil || wait.Next.Before(first.Next)) {
			first = wait
		}
	}
	return first
}

func isSubagent(tool status.Tool) bool { return tool.Subagent != nil }

func where(tools []status.Tool, wanted func(status.Tool) bool) []status.Tool {
	return slices.DeleteFunc(slices.Clone(tools), func(tool status.Tool) bool { return !wanted(tool) })
}

// atMost lowers the worth of pieces that describe something minor.
func atMost(most worth, pieces []piece) []piece {
	for i := range pieces {
		pieces[i].worth, pieces[i].shortAt = min(pieces[i].worth, most), min(pieces[i].shortAt, most)
	}
	return pieces
}
