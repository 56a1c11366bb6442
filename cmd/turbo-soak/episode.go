package main

import (
	"math/rand/v2"
	"time"
)

// fault is a way for the model to end a turn, or to park it.
type fault string

const (
	statusAtOnce  fault = "status that fails at once"
	statusRetried fault = "status that outlasts OpenCode's retries"
	reset         fault = "connection reset"
	cutText       fault = "cut in text"
	cutThought    fault = "cut in reasoning"
	cutCalls      fault = "cut in tool calls"
	limitStated   fault = "limit with a reset"
	limitVague    fault = "limit without a reset"
	limitParked   fault = "limit that OpenCode sleeps on"
	// The users act during these two.
	countdown    fault = "status with a Retry-After"
	outageParked fault = "outage that OpenCode sleeps on"
)

// ending is what the user does about the episode's last fault.
type ending string

const (
	leftAlone      ending = "left alone"
	stopStreaming  ending = "stopped while the model streams"
	stopParked     ending = "stopped in OpenCode's retry wait"
	stopInterrupt  ending = "stopped around the wrapper's abort"
	cancelled      ending = "cancelled in the countdown"
	undone         ending = "undone in the countdown"
	deleted        ending = "deleted in the countdown"
	promptWaiting  ending = "prompted in the countdown"
	promptCrossing ending = "prompted around the failure"
)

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

func newEpisode(random *rand.Rand, fallback bool) episode {
	pool := []fault{statusAtOnce, statusRetried, reset, cutText, cutThought, cutCalls, cutCalls, limitStated, limitVague}
	ends := []ending{leftAlone, leftAlone, leftAlone, leftAlone, stopStreaming, stopParked, cancelled, undone, deleted, promptWaiting, promptCrossing, promptCrossing}
	if fallback {
		pool, ends = append(pool, limitParked), append(ends, stopInterrupt)
	}
	agents := []string{"build", "plan"}
	e := episode{
		agent: pick(random, agents), nextAgent: pick(random, agents), ending: pick(random, ends),
		stepFirst: random.IntN(4) == 0, dice: random.IntN(1 << 20), reaction: between(random, 0, time.Second),
	}
	for range 1 + random.IntN(3) {
		e.faults = append(e.faults, pick(random, pool))
	}
	switch e.ending {
	case stopParked:
		e.faults = append(e.faults, outageParked)
	case stopInterrupt:
		e.faults = []fault{limitParked}
	case cancelled, undone, deleted, promptWaiting:
		// After more, a fallback would count as down, and be left with no countdown.
		e.faults = append(e.faults[:1], countdown)
	}
	return e
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }
