package soak

import (
	"fmt"
	"math/rand/v2"
	"time"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencodetest/job"
)

// This file has the night's mix of jobs and faults. It decides the figures, so docs/maintainers/soak.md states it beside them.

const (
	// A shift is the jobs of one home, with a service and terminals of its own.
	jobsPerShift, terminalsPerShift = 50, 4
	// shortLimit is how long both models are limited, and longOutage how long the user's model is down.
	shortLimit, longOutage = 15 * time.Second, 6 * time.Second
	// slowestReaction is the longest that a user takes to stop a job or close a terminal.
	slowestReaction = 2 * time.Second
)

// client is how a job is started.
type client string

const (
	typed client = "typed"
	// run goes through the wrapper where there is one, and plainRun never does.
	run      client = "run"
	plainRun client = "plain run"
)

// trouble is what the provider does to a job, from one of its requests on.
type trouble string

const (
	noTrouble trouble = "no trouble"
	// anyLimit stands for the shift's kind of limit.
	anyLimit     trouble = "limit"
	usageLimit   trouble = "usage limit for five hours"
	rateLimit    trouble = "rate limit for an hour"
	bothLimited  trouble = "short limit on both models"
	briefOutage  trouble = "outage that OpenCode rides out"
	finalOutage  trouble = "outage that OpenCode gives up on"
	gatewayError trouble = "gateway error"
	cutStream    trouble = "cut stream"
	expiredLogin trouble = "expired login"
)

// fate is what becomes of a terminal soon after its last job has started.
type fate string

const (
	staysOpen fate = "terminal left open"
	isClosed  fate = "terminal closed"
	isKilled  fate = "terminal's program killed"
)

// shape is a kind of job and the way in which it is started.
type shape struct {
	kind   job.Kind
	client client
}

func (s shape) String() string {
	if s.client == typed {
		return string(s.kind)
	}
	return string(s.client)
}

// share is a value and how often it comes, against the others of its list.
type share[T any] struct {
	value  T
	weight int
}

var (
	shapeMix = []share[shape]{
		{shape{job.Prompt, typed}, 30}, {shape{job.Goal, typed}, 25}, {shape{job.BackgroundSubagent, typed}, 15}, {shape{job.Subagent, typed}, 5},
		{shape{job.Queue, typed}, 10}, {shape{job.Prompt, run}, 10}, {shape{job.Prompt, plainRun}, 5},
	}
	troubleMix = []share[trouble]{
		{noTrouble, 20}, {anyLimit, 45}, {briefOutage, 10}, {finalOutage, 10}, {gatewayError, 5}, {cutStream, 5}, {expiredLogin, 5},
	}
	// limitMix and crashMix are of shifts. One shift has one kind of limit, since wrappers tell each other of limits.
	limitMix = []share[trouble]{{usageLimit, 1}, {rateLimit, 1}, {bothLimited, 1}}
	crashMix = []share[bool]{{false, 2}, {true, 1}}
	// fateMix is of each shift's terminals but the first, which stays open.
	fateMix = []share[fate]{{staysOpen, 11}, {isClosed, 6}, {isKilled, 1}}
	// stopMix is of typed prompts and goals. OpenCode's own stop does not end a queue or a background subagent.
	stopMix = []share[bool]{{false, 5}, {true, 1}}
	// agentMix is of runs.
	agentMix = []share[string]{{"build", 3}, {"plan", 1}}
)

// deck returns a function that deals the values of a mix in random order. A deck of
// n cards has each value as often as its weight says, and is shuffled anew when used up.
func deck[T any](random *rand.Rand, n int, mix []share[T]) (deal func() T) {
	var all, cards []T
	for _, s := range mix {
		for range s.weight {
			all = append(all, s.value)
		}
	}
	return func() (card T) {
		if len(cards) == 0 {
			for _, i := range random.Perm(n) {
				cards = append(cards, all[(2*i+1)*len(all)/(2*n)])
			}
		}
		card, cards = cards[0], cards[1:]
		return card
	}
}

// order is a job as the seed fixes it.
type order struct {
	shape
	name, agent string
	trouble     trouble
	// from is the number of the first request that meets the trouble.
	from int
	// stopped means that the user presses Esc Esc, reaction after that request.
	stopped  bool
	reaction time.Duration
}

// couldFinish reports whether the job counts. A plain run is there only to be left alone.
func (o order) couldFinish() bool {
	return !o.stopped && o.trouble != expiredLogin && o.client != plainRun
}

// desk is a terminal, or the script that starts the runs, with its jobs in order.
type desk struct {
	orders []order
	fate   fate
}

// shiftPlan is one shift as the seed fixes it.
type shiftPlan struct {
	terminals []desk
	runs      desk
	// crashAfter is the number of jobs that have started when the service is killed, or 0.
	crashAfter int
}

func planNight(seed uint64, jobs int) []shiftPlan {
	random := rand.New(rand.NewPCG(seed, 1))
	shifts := make([]shiftPlan, (jobs+jobsPerShift-1)/jobsPerShift)
	shapes, troubles := deck(random, jobs, shapeMix), deck(random, jobs, troubleMix)
	limits, crashes := deck(random, 3, limitMix), deck(random, 3, crashMix)
	fates, stops, agents := deck(random, 18, fateMix), deck(random, 6, stopMix), deck(random, 4, agentMix)
	for i := range shifts {
		shift, limit, size := &shifts[i], limits(), min(jobsPerShift, jobs-i*jobsPerShift)
		if crashes() {
			shift.crashAfter = 1 + size/4 + random.IntN(size/2+1)
		}
		shift.terminals = []desk{{fate: staysOpen}}
		for range terminalsPerShift - 1 {
			shift.terminals = append(shift.terminals, desk{fate: fates()})
		}
		for n := range size {
			o := order{shape: shapes(), name: fmt.Sprint("job", i*jobsPerShift+n), agent: "build", trouble: troubles(), reaction: between(random, 0, slowestReaction)}
			o.from = random.IntN(o.kind.Requests())
			if o.trouble == anyLimit {
				o.trouble = limit
			}
			at := &shift.terminals[n%terminalsPerShift]
			switch {
			case o.client != typed:
				at, o.agent = &shift.runs, agents()
			case o.kind == job.Prompt, o.kind == job.Goal:
				o.stopped = stops()
			}
			at.orders = append(at.orders, o)
		}
	}
	return shifts
}

// refusal returns what the provider answers for that model, or nil if it works.
// The trouble has lasted for elapsed, and first is set for the request with which it begins.
func (t trouble) refusal(model string, first bool, elapsed time.Duration) *oc.Reply {
	const usageMessage = "You have reached your usage limit"
	own := model == "main"
	switch {
	case t == usageLimit && own:
		return new(oc.Failure(429, usageMessage, 5*time.Hour-elapsed))
	case t == rateLimit && own:
		return new(oc.Failure(429, "Rate limit exceeded", time.Hour-elapsed))
	case t == bothLimited && elapsed < shortLimit:
		return new(oc.Failure(429, usageMessage, (shortLimit-elapsed).Truncate(time.Second)+time.Second))
	case t == briefOutage && first:
		return new(oc.Failure(503, "Service unavailable", 0))
	case t == finalOutage && own && elapsed < longOutage:
		// The header stands for an outage that outlasts OpenCode's 90 s of retries.
		reply := oc.Failure(503, "Service unavailable", 0)
		reply.Header.Set("x-should-retry", "false")
		return &reply
	case t == gatewayError && first:
		return new(oc.GatewayFailure())
	case t == cutStream && first:
		return &oc.Reply{Text: "Half a sen", Error: oc.StreamCut}
	case t == expiredLogin:
		return new(oc.Failure(401, "Invalid API key", 0))
	}
	return nil
}
