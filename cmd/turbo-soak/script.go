package main

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

const (
	// countdownLength leaves a user time to act on a loaded machine.
	countdownLength = 10 * time.Second
	// effectsFile gets a line from each tool call that really ran. Undo does not reach into .git.
	effectsFile = ".git/effects"
)

// script is the model's side of an episode. Each new user message, be it a
// continuation, begins a leg; leg n meets fault n, and those after the last succeed.
type script struct {
	episode
	tally *tally
	// name is unique in the run.
	name string

	mu    sync.Mutex
	legs  []*leg
	users int
}

// leg is the model's requests for one user message.
type leg struct {
	// given is the text of the user messages that began it.
	given string
	tries int
	// failedAt is when its fault was first served.
	failedAt time.Time
	// text is what it wrote before a cut, and effects what its tool calls would write.
	text    string
	effects []string
}

func (s *script) answer(request oc.Request) oc.Reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(request.User) != s.users {
		s.legs = append(s.legs, &leg{given: strings.Join(request.User[min(s.users, len(request.User)):], "\n")})
		s.users = len(request.User)
	}
	number := len(s.legs) - 1
	now := s.legs[number]
	now.tries++
	switch {
	case number == 0 && s.stepFirst && now.tries == 1:
		return oc.Reply{Calls: []oc.Call{oc.Bash("true")}}
	case number < len(s.faults):
		return s.fail(now, number, request.Model)
	case s.ending == stopStreaming || s.ending == stopInterrupt:
		return oc.Reply{Text: "Going on ", Hold: oc.Forever}
	}
	return oc.Reply{Text: "All done."}
}

func (s *script) fail(now *leg, number int, model string) oc.Reply {
	kind, dice, first := s.faults[number], s.dice+number, now.failedAt.IsZero()
	// With the whole chain parked for an hour, no turn could finish.
	if kind == limitParked && model != "main" {
		kind = limitStated
	}
	if first {
		now.failedAt = time.Now()
		s.tally.count(faults, string(kind))
	}
	linger := func(context.Context) { time.Sleep(time.Duration(dice%1500) * time.Millisecond) }
	mark := fmt.Sprintf("%s-leg%d", s.name, number)
	switch kind {
	case statusAtOnce:
		return oc.Failure([]int{400, 402, 403, 405, 422}[dice%5], "The gateway had a hiccup", 0)
	case reset:
		if first {
			return oc.Reply{Text: "About to be reset ", Hold: linger, Reset: true}
		}
	case cutText:
		now.text = "So far " + mark + " has writ"
		return oc.Reply{Text: now.text, Error: oc.StreamCut}
	case cutThought:
		return oc.Reply{Thought: "Let me thi", Error: oc.StreamCut}
	case cutCalls:
		now.effects = []string{mark + "-quick", mark + "-slow"}
		return oc.Reply{Hold: linger, Error: oc.StreamCut, Calls: []oc.Call{
			oc.Bash("echo " + now.effects[0] + " >> " + effectsFile),
			oc.Bash("echo " + now.effects[1] + " >> " + effectsFile + "; sleep 60"),
			{Tool: "bash", Input: `{"command": "never whole`},
		}}
	case limitStated:
		return oc.Failure(400, "Usage limit reached", 1500*time.Millisecond)
	case limitVague:
		return oc.Failure(403, "Rate limit exceeded", 0)
	case limitParked:
		return oc.Failure(429, "Rate limit exceeded", time.Hour)
	case countdown:
		return oc.Failure(400, "The gateway had a hiccup", countdownLength)
	case outageParked:
		return oc.Failure(503, "Service unavailable", time.Hour)
	}
	return oc.Failure([]int{408, 429, 500, 502, 503, 504, 529}[dice%7], "Try again", time.Millisecond)
}

// played returns the legs so far.
func (s *script) played() (legs []leg) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, leg := range s.legs {
		legs = append(legs, *leg)
	}
	return legs
}

// lastFault returns when the episode's last fault was served, or the zero time.
func (s *script) lastFault() time.Time {
	if legs := s.played(); len(legs) >= len(s.faults) {
		return legs[len(s.faults)-1].failedAt
	}
	return time.Time{}
}
