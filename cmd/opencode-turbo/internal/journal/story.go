package journal

import (
	"cmp"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"
)

// clockSlack is how far the time of a turn's start, which is the server's, may be ahead of the times of our files.
const clockSlack = time.Hour

// Story is all that happened in one turn. What several wrappers recorded is in it once.
type Story struct {
	Session
	// Newest means that the session has had no later prompt.
	Newest bool
	// Timeline runs without a gap from the turn's start to its end, or to now.
	Timeline []Span
	Failures []TimedFailure
	// Models are in the order of their first use.
	Models []Usage
	// Files are those that tools changed, sorted.
	Files []string
	Cost  float64
	// InTrouble marks a turn that was Replaced while it waited for a provider.
	InTrouble bool
	// LastSentence is the end of the turn's answer. The journal never holds it: a caller may read it from OpenCode.
	LastSentence string

	// restarts counts the times that a restarted `serve` took up the turn, and
	// fruitlessRestarts those since the last step that succeeded.
	restarts, fruitlessRestarts int
	// inARow is the number of our last attempt since that step.
	inARow int
}

// TimedFailure is a Failure and its moment.
type TimedFailure struct {
	At time.Time
	Failure
}

// Usage is what one model did in a turn, in subagents too.
type Usage struct {
	Model string
	// Time is how long its steps ran, with their tools and without the turn's waits.
	Time                 time.Duration
	Steps, Input, Output int
	Cost                 float64
}

// Total returns how much of the turn's time was spent in that way.
func (s Story) Total(kind SpanKind) time.Duration {
	return Overlap(s.Timeline, kind, time.Time{}, s.Timeline[len(s.Timeline)-1].To)
}

// Length returns how long the turn took, or has taken so far.
func (s Story) Length() time.Duration { return s.Timeline[len(s.Timeline)-1].To.Sub(s.Started) }

// Stories tells the turns of all sessions that have run since then, the oldest first.
func (j Journal) Stories(since, now time.Time) ([]Story, error) {
	sessions, err := j.sessionsSince(since)
	each := make([][]Story, len(sessions))
	var readers sync.WaitGroup
	for reader, count := 0, runtime.GOMAXPROCS(0); reader < count; reader++ {
		readers.Go(func() {
			for i := reader; i < len(sessions); i += count {
				each[i] = sessions[i].Stories(since, now)
			}
		})
	}
	readers.Wait()
	stories := slices.Concat(each...)
	slices.SortStableFunc(stories, func(a, b Story) int { return a.Started.Compare(b.Started) })
	return stories, err
}

// Stories tells the session's turns that have run since then, the oldest first.
func (s Session) Stories(since, now time.Time) []Story {
	if !s.State.InTurn() && s.Since.Before(since) {
		return nil
	}
	turns := s.turnsSince(since)
	newest := turns[s.Prompt]
	if len(newest) == 0 { // pruned since the session was read
		newest = s.lasts
	}
	delete(turns, s.Prompt)

	stories := []Story{storyOf(s, newest, now)}
	stories[0].Newest = true
	for _, entries := range slices.SortedFunc(maps.Values(turns), func(a, b []Entry) int { return b[0].Started.Compare(a[0].Started) }) {
		lines := told(entries)
		last := lines[len(lines)-1]
		earlier := s
		earlier.Turn, earlier.lasts = last.Turn, nil
		if last.State.InTurn() {
			earlier.Turn = last.replaced(stories[len(stories)-1].Started)
		}
		earlier.Title = cmp.Or(earlier.Title, s.Title)
		story := storyOf(earlier, entries, now)
		story.InTrouble = last.State == Recovering || last.State == Retrying
		stories = append(stories, story)
	}
	slices.Reverse(stories)
	return slices.DeleteFunc(stories, func(story Story) bool { return !story.Newest && story.Since.Before(since) })
}

// turnsSince returns lines by their prompt, among them all those of each turn that has run since then.
// It reads back only as far as the start of such a turn, so a session's older files cost nothing.
func (s Session) turnsSince(since time.Time) map[string][]Entry {
	read := make([][]Entry, len(s.files))
	for from, reached := earliest(since, s.Started), false; !reached; {
		reached = true
		for i, f := range s.files {
			if read[i] != nil || !f.writtenAfter(from.Add(-clockSlack)) {
				continue
			}
			read[i] = f.entries()
			for _, entry := range read[i] {
				if !entry.At.Before(since) && entry.Started.Before(from) {
					from, reached = entry.Started, false
				}
			}
		}
	}
	turns := map[string][]Entry{}
	for _, entries := range read {
		for len(entries) > 0 {
			prompt, run := entries[0].Prompt, 1
			for run < len(entries) && entries[run].Prompt == prompt {
				run++
			}
			turns[prompt], entries = append(turns[prompt], entries[:run]...), entries[run:]
		}
	}
	return turns
}

func earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// Story tells the session's newest turn.
func (s Session) Story(now time.Time) Story {
	stories := s.Stories(s.Since, now)
	return stories[len(stories)-1]
}

func storyOf(session Session, entries []Entry, now time.Time) Story {
	story := Story{Session: session}
	lines := told(entries)
	story.Started = slices.MinFunc(entries, func(a, b Entry) int { return a.Started.Compare(b.Started) }).Started
	end := story.Since
	if story.State.InTurn() {
		end = now
	}
	story.Timeline = timeline(lines, entries, story.Started, end)
	story.addFailures(lines)
	story.addSteps(entries)
	story.count(lines)
	return story
}

// told merges the lines of several wrappers so that one wrapper speaks for each
// moment: one that acted before one that followed, and then the first to come.
func told(entries []Entry) (lines []Entry) {
	byWrapper := map[string][]Entry{}
	for _, entry := range entries {
		byWrapper[entry.Wrapper.ID] = append(byWrapper[entry.Wrapper.ID], entry)
	}
	rankOf := func(own []Entry) int {
		if slices.ContainsFunc(own, func(e Entry) bool { return !e.Following }) {
			return 0
		}
		return 1
	}
	tellers := slices.SortedFunc(maps.Values(byWrapper), func(a, b []Entry) int {
		return cmp.Or(rankOf(a)-rankOf(b), a[0].At.Compare(b[0].At), cmp.Compare(a[0].Wrapper.ID, b[0].Wrapper.ID))
	})
	for rank, own := range tellers {
		for _, line := range own {
			covers := func(other []Entry) bool {
				return !line.At.Before(other[0].At) && !line.At.After(other[len(other)-1].At)
			}
			if !slices.ContainsFunc(tellers[:rank], covers) {
				lines = append(lines, line)
			}
		}
	}
	slices.SortStableFunc(lines, func(a, b Entry) int { return a.At.Compare(b.At) })
	return lines
}

// addFailures lists each failure once. A wrapper that takes over a wait records its failure again.
func (s *Story) addFailures(lines []Entry) {
	var previous Entry
	for _, line := range lines {
		if line.Failure == nil {
			continue
		}
		// All of OpenCode's own tries of one step fail at the same message.
		again := previous.Failure != nil && previous.Wrapper.ID != line.Wrapper.ID &&
			previous.Failure.Message == line.Failure.Message && previous.Failure.Cause == line.Failure.Cause &&
			(line.State != Retrying || previous.Attempt == line.Attempt)
		if !again {
			s.Failures = append(s.Failures, TimedFailure{line.At, *line.Failure})
		}
		previous = line
	}
}

// addSteps adds up the steps of all wrappers. Each wrapper has a step's figures
// from the server, so equal figures are the same step, unless one wrapper saw them twice.
func (s *Story) addSteps(entries []Entry) {
	type figures struct {
		model                string
		began, input, output int64
	}
	type sighting struct {
		figures
		wrapperID string
	}
	counted, seen := map[figures]int{}, map[sighting]int{}
	isNew := func(step Step, wrapperID string) bool {
		key := sighting{figures{step.Model, step.Began.UnixMilli(), int64(step.Input), int64(step.Output)}, wrapperID}
		if seen[key]++; seen[key] <= counted[key.figures] {
			return false
		}
		counted[key.figures]++
		return true
	}
	oneWrapper := !slices.ContainsFunc(entries, func(e Entry) bool { return e.Wrapper.ID != entries[0].Wrapper.ID })
	// spans has the steps of each of Models.
	var spans [][]Span
	use := func(model string) int {
		at := slices.IndexFunc(s.Models, func(u Usage) bool { return u.Model == model })
		if at < 0 {
			at, s.Models, spans = len(s.Models), append(s.Models, Usage{Model: model}), append(spans, nil)
		}
		return at
	}
	files := map[string]bool{}
	for _, entry := range slices.SortedStableFunc(slices.Values(entries), func(a, b Entry) int { return a.At.Compare(b.At) }) {
		if entry.Failure != nil && entry.Failure.Model != "" {
			use(entry.Failure.Model)
		}
		for _, step := range entry.steps() {
			if !oneWrapper && !isNew(step.Step, entry.Wrapper.ID) {
				continue
			}
			at := use(step.Model)
			usage := &s.Models[at]
			usage.Steps++
			usage.Input += step.Input
			usage.Output += step.Output
			usage.Cost += step.Cost
			s.Cost += step.Cost
			spans[at] = append(spans[at], Span{From: step.Began, To: step.ended})
			for _, file := range step.Files {
				files[file] = true
			}
		}
	}
	for at := range s.Models {
		s.Models[at].Time = workedDuring(s.Timeline, spans[at])
	}
	s.Files = slices.Sorted(maps.Keys(files))
}

// count counts restarts and recoveries. Each wrapper counts recoveries for itself,
// so from one that came later only what it added is taken.
func (s *Story) count(lines []Entry) {
	s.Recoveries = lines[0].Recoveries
	for i, line := range lines {
		if i > 0 && line.Wrapper.ID == lines[i-1].Wrapper.ID {
			s.Recoveries += max(line.Recoveries-lines[i-1].Recoveries, 0)
		}
		s.Recoveries = max(s.Recoveries, line.Recoveries)
		if line.Step != nil {
			s.fruitlessRestarts, s.inARow = 0, 0
		}
		if line.State == Recovering && line.Attempt > 0 {
			s.inARow = line.Attempt
		}
		if line.Restart {
			s.restarts++
			s.fruitlessRestarts++
		}
	}
}
