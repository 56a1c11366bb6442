package soak

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// group is a heading of the report.
type group string

const (
	faults  group = "Faults"
	endings group = "Turns"
	stream  group = "Breaks"
	checked group = "Checked"
	races   group = "Races"
)

// tally counts what really happened, which may be less than was planned.
type tally struct {
	progress io.Writer
	began    time.Time

	mu         sync.Mutex
	counts     map[group]map[string]int
	violations []string
}

func newTally(progress io.Writer) *tally {
	return &tally{progress: progress, began: time.Now(), counts: map[group]map[string]int{faults: {}, endings: {}, stream: {}, checked: {}, races: {}}}
}

func (t *tally) count(in group, name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts[in][name]++
	if done := sum(t.counts[faults]); in == faults && done%100 == 0 {
		fmt.Fprintf(t.progress, "%d faults after %s\n", done, time.Since(t.began).Round(time.Second))
	}
}

func (t *tally) of(in group, name string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[in][name]
}

func (t *tally) total(in group) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return sum(t.counts[in])
}

func sum(counts map[string]int) (total int) {
	for _, count := range counts {
		total += count
	}
	return total
}

func (t *tally) violated(violation string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.violations = append(t.violations, violation)
	fmt.Fprintln(t.progress, "VIOLATION", violation)
}

func (t *tally) String() string {
	var out strings.Builder
	for _, in := range []group{faults, endings, stream, checked, races} {
		fmt.Fprintf(&out, "%s: %d\n", in, sum(t.counts[in]))
		for _, name := range slices.Sorted(maps.Keys(t.counts[in])) {
			fmt.Fprintf(&out, "%7d  %s\n", t.counts[in][name], name)
		}
	}
	fmt.Fprintf(&out, "Violations: %d, in %s\n", len(t.violations), time.Since(t.began).Round(time.Second))
	return out.String()
}
