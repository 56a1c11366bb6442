package policy

import (
	"fmt"
	"regexp"
	"slices"
	"sync"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// longestCycle is the most steps in a cycle that is noticed.
	longestCycle = 3
	// repeatsInALoop is how often in a row a cycle must come to be a loop.
	repeatsInALoop = 5
	// compactionsInALoop is how many compactions are a loop, if nothing new was done between them.
	compactionsInALoop = 3
	// stepsToHeed is how many steps a model has to leave a loop once it is told: the
	// one that was under way, and one pass through the longest cycle.
	stepsToHeed = 1 + longestCycle
	// keptCalls is how many calls are remembered, to tell a new one from a repeat.
	keptCalls = 100
)

// sleeps matches a command that waits on purpose, which makes a repeat of it polling.
var sleeps = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(^|[\s;&|('"/])(sleep|start-sleep|wait|timeout /t)\s|\s(--watch|--wait|watch)(\s|$)`)
})

// Loop keeps enough of a session's recent steps to tell whether it goes round in circles.
type Loop struct {
	// steps has a digest of each recent step's calls. A step that cannot be part of a loop empties it.
	steps []uint64
	// calls are the digests of recent calls.
	calls []uint64
	// empties counts empty replies in a row, and compactions counts those since something new was done.
	empties, compactions int
	// Told means that the model has been told of a loop.
	Told           bool
	stepsSinceTold int
}

// Tell notes that the model has been told of its loop.
func (l *Loop) Tell() { l.Told, l.stepsSinceTold = true, 0 }

// IgnoresWarning reports whether the model has had its time to leave the loop.
func (l *Loop) IgnoresWarning() bool { return l.Told && l.stepsSinceTold >= stepsToHeed }

func (l *Loop) add(step fact.StepEnded) {
	l.stepsSinceTold++
	switch step.Kind {
	case fact.Empty:
		l.empties++
		return
	case fact.Compaction:
		l.compactions++
		return
	}
	l.empties = 0
	var digest uint64
	polls := false
	for _, call := range step.Calls {
		digest += call.Digest // a sum, since parallel calls end in any order
		polls = polls || call.Command != "" && sleeps().MatchString(call.Command)
		if !slices.Contains(l.calls, call.Digest) {
			l.compactions, l.calls = 0, lastOf(append(l.calls, call.Digest), keptCalls)
		}
	}
	l.steps = lastOf(append(l.steps, digest), repeatsInALoop*longestCycle)
	if polls || len(step.Calls) == 0 {
		l.steps = nil
	}
}

func lastOf(list []uint64, n int) []uint64 { return list[max(len(list)-n, 0):] }

// LoopWarning returns the words for the loop that the running session is in, or "".
func (t *Turn) LoopWarning() string {
	l := &t.Loop
	switch {
	case !t.Session.Started:
		return ""
	case l.empties >= repeatsInALoop:
		return "empty replies in a loop"
	case l.compactions >= compactionsInALoop:
		return "compacting again and again with no progress"
	}
	for cycle := 1; cycle <= longestCycle; cycle++ {
		recent := lastOf(l.steps, cycle*repeatsInALoop)
		if len(recent) < cycle*repeatsInALoop || !slices.Equal(recent[cycle:], recent[:len(recent)-cycle]) {
			continue
		}
		if cycle == 1 {
			return "the same tool calls in a loop"
		}
		return fmt.Sprintf("the same %d steps in a loop", cycle)
	}
	return ""
}

// LoopToStop is LoopWarning if the user wants loops stopped, and otherwise "".
func (t *Turn) LoopToStop() string {
	if !t.Settings.Recover.StopLoops {
		return ""
	}
	return t.LoopWarning()
}

// LoopEnding returns the ending of a turn that was stopped for a loop.
func LoopEnding(loop string) Ending {
	return Ending{State: status.Unfinished, Cause: loop, AtLimit: true, Decision: TurnStopped, Rule: LoopRule}
}
