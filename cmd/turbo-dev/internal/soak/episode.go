package soak

import (
	"math/rand/v2"
	"slices"
	"time"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// fault is a way for the model to end a turn, or to park it.
type fault string

const (
	statusAtOnce  fault = "status that fails at once"
	statusRetried fault = "status that outlasts or forbids OpenCode's retries"
	reset         fault = "connection reset"
	cutText       fault = "cut in text"
	cutThought    fault = "cut in reasoning"
	cutCalls      fault = "cut in tool calls"
	limitStated   fault = "limit with a reset"
	limitVague    fault = "limit without a reset"
	limitShort    fault = "limit that OpenCode waits a moment for"
	limitParked   fault = "limit that OpenCode sleeps on"
	outage        fault = "outage that only a fallback ends"
	// The users act during these two.
	countdown    fault = "status with a stated wait"
	outageParked fault = "outage that OpenCode sleeps on"
	// These come with no error.
	length      fault = "output limit"
	empty       fault = "empty reply"
	onlyThought fault = "only reasoning"
	printedCall fault = "printed call"
	stall       fault = "stall"
	loop        fault = "loop"
)

// poorEndings are nudged with the opt-ins on, and otherwise only shown.
var poorEndings = []fault{empty, onlyThought, printedCall}

// ending is what the user does about the episode's last fault.
type ending string

const (
	leftAlone      ending = "left alone"
	leftUnfinished ending = "left alone at a poor ending"
	unwrapped      ending = "prompted through no wrapper"
	stopStreaming  ending = "stopped while the model streams"
	stopParked     ending = "stopped in OpenCode's retry wait"
	stopInterrupt  ending = "stopped around the wrapper's interrupt"
	cancelled      ending = "cancelled in the countdown"
	undone         ending = "undone in the countdown"
	deleted        ending = "deleted in the countdown"
	promptWaiting  ending = "prompted in the countdown"
	promptCrossing ending = "prompted around the failure"
)

func (e ending) isStop() bool { return e == stopStreaming || e == stopParked || e == stopInterrupt }

// episode is one prompt and all that befalls it. The seed fixes it; timing is the machine's.
type episode struct {
	// agent is the prompt's, and nextAgent that of a second one.
	agent, nextAgent string
	faults           []fault
	// stepFirst has a tool step succeed before the first fault.
	stepFirst bool
	ending    ending
	// dice vary the faults, and reaction is how long the user takes to act.
	dice     int
	reaction time.Duration
}

// choices returns the faults and the endings that a part draws from.
func choices(generation oc.Generation, part part) (pool []fault, ends []ending) {
	pool = []fault{statusAtOnce, statusRetried, reset, cutText, cutThought, cutCalls, limitStated, limitVague, length}
	ends = []ending{leftAlone, leftAlone, leftAlone, leftAlone, stopStreaming, cancelled, undone, deleted, promptWaiting, promptCrossing, promptCrossing}
	if generation == oc.V2 {
		// It cures cuts by itself, so it gets more of what it leaves to the wrapper.
		pool, ends = append(pool, statusAtOnce, statusRetried, limitStated, limitShort), append(ends, unwrapped, unwrapped)
	} else {
		pool = append(pool, cutCalls)
	}
	if part.fallback {
		pool, ends = append(pool, limitParked, outage), append(ends, stopInterrupt)
	} else {
		ends = append(ends, stopParked)
	}
	if part.optIns {
		pool = slices.Concat(pool, poorEndings, poorEndings, []fault{stall, stall, loop, loop})
	} else {
		ends = append(ends, leftUnfinished)
	}
	return pool, ends
}

// mayFollow reports whether a turn with those faults and then this one is still within the wrapper's bounds.
func (f fault) mayFollow(before []fault) bool {
	switch f {
	case outage:
		// An outage moves a turn only to a model that has not failed in it.
		return len(before) == 0
	case length, stall, loop:
		return !slices.Contains(before, f)
	}
	// A prompt gets two nudges.
	return !slices.Contains(poorEndings, f) || len(before) < 2
}

func newEpisode(random *rand.Rand, generation oc.Generation, part part) episode {
	pool, ends := choices(generation, part)
	agents := []string{"build", "plan"}
	e := episode{
		agent: pick(random, agents), nextAgent: pick(random, agents), ending: pick(random, ends),
		stepFirst: random.IntN(4) == 0, dice: random.IntN(1 << 20), reaction: between(random, 0, time.Second),
	}
	for wanted := 1 + random.IntN(3); len(e.faults) < wanted; {
		if next := pick(random, pool); next.mayFollow(e.faults) {
			e.faults = append(e.faults, next)
		}
	}
	switch e.ending {
	case leftUnfinished:
		e.faults = append(e.faults, pick(random, poorEndings))
	case unwrapped:
		e.faults = []fault{pick(random, []fault{statusAtOnce, statusRetried, limitStated, limitShort, limitParked, onlyThought, stall})}
	case stopParked:
		e.faults = append(e.faults, outageParked)
	case stopInterrupt:
		e.faults = []fault{pick(random, []fault{limitParked, outageParked})}
	case cancelled, undone, deleted, promptWaiting:
		// After more, a fallback would count as down, and be left with no countdown.
		e.faults = append(e.faults[:1], countdown)
	}
	return e
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }
