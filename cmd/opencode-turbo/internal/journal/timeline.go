package journal

import (
	"slices"
	"time"
)

// Span is a stretch of a turn's time.
type Span struct {
	Kind SpanKind
	From time.Time
	To   time.Time
}

// SpanKind says how time was spent.
type SpanKind string

// Queued is time in which a turn that had failed waited for the prompts queued behind it, and was
// finished among them. NotWatched is time in which no wrapper saw the turn.
const (
	Worked            SpanKind = "working"
	WaitedForProvider SpanKind = "waiting for a provider"
	WaitedForUser     SpanKind = "waiting for you"
	Queued            SpanKind = "in the queue"
	NotWatched        SpanKind = "not watched"
)

// timeline divides the time from start to end by the lines that tell the turn.
// all also has the lines that were not chosen to tell it.
func timeline(lines, all []Entry, start, end time.Time) []Span {
	// lostAt returns when the turn went out of sight after a line, if it did before the next.
	lostAt := func(i int) (time.Time, bool) {
		line := lines[i]
		if i+1 == len(lines) {
			return line.Left, !line.Left.IsZero()
		}
		next := lines[i+1].Wrapper.ID
		if next == line.Wrapper.ID {
			return line.Left, !line.Left.IsZero()
		}
		wasThere := slices.ContainsFunc(all, func(e Entry) bool { return e.Wrapper.ID == next && !e.At.After(line.seenUntil()) })
		return line.seenUntil(), !wasThere
	}

	spans := []Span{{Worked, start, start}}
	// add goes on to a moment. It never goes back, although the clocks of a server and a wrapper may differ.
	add := func(kind SpanKind, to time.Time) {
		last := &spans[len(spans)-1]
		if to.After(end) {
			to = end
		}
		switch {
		case !to.After(last.To):
		case last.Kind == kind || last.From.Equal(last.To):
			last.Kind, last.To = kind, to
		default:
			spans = append(spans, Span{kind, last.To, to})
		}
	}
	add(Worked, lines[0].At)
	for i, line := range lines {
		until := end
		if i+1 < len(lines) {
			until = lines[i+1].At
		}
		kind := kindOf(line.State)
		// One end follows another if the work between them was recorded as another turn's, or not at all.
		if i+1 < len(lines) && !line.State.InTurn() && lines[i+1].State == Done {
			if kind = NotWatched; lines[i+1].Wrapper.ID == line.Wrapper.ID {
				kind = Queued
			}
		}
		// A wait for a provider lasts until its next try, whether or not anyone watches.
		at, lost := lostAt(i)
		if kind == WaitedForProvider && line.Next.After(at) {
			at = line.Next
		}
		if lost && line.State.InTurn() && at.Before(until) {
			add(kind, at)
			kind = NotWatched
		}
		add(kind, until)
	}
	return spans
}

func kindOf(state State) SpanKind {
	switch state {
	case Working:
		return Worked
	case Retrying, Recovering:
		return WaitedForProvider
	}
	return WaitedForUser // to answer, or to press F5 on a turn that had ended
}

// Overlap returns how much of the time between from and to the timeline gives to that kind.
func Overlap(timeline []Span, kind SpanKind, from, to time.Time) (total time.Duration) {
	for _, span := range timeline {
		if span.From.Before(from) {
			span.From = from
		}
		if span.To.After(to) {
			span.To = to
		}
		if span.Kind == kind {
			total += max(span.To.Sub(span.From), 0)
		}
	}
	return total
}

// workedDuring returns how long the turn worked during any of the steps, which overlap if they are subagents'.
func workedDuring(timeline, steps []Span) (total time.Duration) {
	slices.SortFunc(steps, func(a, b Span) int { return a.From.Compare(b.From) })
	var reached time.Time
	for _, step := range steps {
		if step.From.After(reached) {
			reached = step.From
		}
		if step.To.After(reached) {
			total += Overlap(timeline, Worked, reached, step.To)
			reached = step.To
		}
	}
	return total
}
