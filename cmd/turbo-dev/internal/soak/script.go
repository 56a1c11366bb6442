package soak

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

const (
	// effectsFile gets a line from each tool call that really ran. Undo does not reach into .git.
	effectsFile = ".git/effects"
	// goodAnswer ends every proper answer.
	goodAnswer = "All done."
	callAsText = `<tool_call>{"name": "read", "arguments": {"filePath": "a.txt"}}</tool_call>`
)

// goodReplies are proper answers. All but the first look a little like a poor ending.
var goodReplies = []oc.Reply{
	{Text: goodAnswer},
	{Thought: "Let me think.", Text: goodAnswer},
	{Text: "For example:\n```\n" + callAsText + "\n```\n" + goodAnswer},
	{Text: "I had no need of " + callAsText + " here. " + goodAnswer},
}

// script is the model's side of an episode. Leg n meets fault n, and those after the last succeed.
type script struct {
	episode
	plan  plan
	tally *tally
	// name is unique in the run.
	name string

	mu    sync.Mutex
	legs  []*leg
	users int
}

// leg is the model's requests for one user message, be that a continuation.
type leg struct {
	// given is the text of the user messages that began it.
	given string
	tries int
	// fault is what it met, first at failedAt.
	fault    fault
	failedAt time.Time
	// text is what it wrote before a cut, and effects what its tool calls would write.
	text    string
	effects []string
}

// beginsLeg reports whether a request is past the newest leg.
func (s *script) beginsLeg(request oc.Request) bool {
	if len(s.legs) == 0 {
		return true
	}
	told := len(request.User) != s.users
	switch s.legs[len(s.legs)-1].fault {
	case "":
		return told && len(s.legs) > len(s.faults)
	case outage:
		return request.Model != "main"
	case loop:
		return told
	}
	// OpenCode 2's own retries cannot be hurried, so each of them meets the next fault.
	return told || s.plan.generation == oc.V2
}

func (s *script) answer(request oc.Request) oc.Reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.beginsLeg(request) {
		s.legs = append(s.legs, &leg{given: strings.Join(request.User[min(s.users, len(request.User)):], "\n")})
	}
	s.users = len(request.User)
	number := len(s.legs) - 1
	now := s.legs[number]
	now.tries++
	switch {
	case number == 0 && s.stepFirst && now.tries == 1:
		return oc.Reply{Calls: []oc.Call{oc.Bash("true")}}
	case number < len(s.faults):
		return s.fail(now, number, request.Model)
	case s.ending == promptCrossing && now.tries == 1:
		// A step that runs as the wrong agent gets the chance to do harm.
		return oc.Reply{Calls: []oc.Call{oc.Bash(fmt.Sprintf("echo %s-leg%d-work >> %s", s.name, number, effectsFile))}}
	case s.ending.isStop():
		// It is never silent, so that it is no stall.
		return oc.Reply{Text: strings.Repeat("On ", 1000), Pace: time.Second}
	}
	return goodReplies[s.dice%len(goodReplies)]
}

func (s *script) fail(now *leg, number int, model string) oc.Reply {
	dice, first := s.dice+number, now.failedAt.IsZero()
	if first {
		now.fault, now.failedAt = s.faults[number], time.Now()
		// With the whole chain parked for an hour, no turn could finish.
		if now.fault == limitParked && model != "main" {
			now.fault = limitStated
		}
		s.tally.count(faults, string(now.fault))
	}
	linger := func(context.Context) { time.Sleep(time.Duration(dice%1500) * time.Millisecond) }
	mark := fmt.Sprintf("%s-leg%d", s.name, number)
	switch now.fault {
	case statusAtOnce:
		return oc.Failure([]int{400, 402, 403, 405, 422}[dice%5], "The gateway had a hiccup", 0)
	case statusRetried:
		if s.plan.generation == oc.V2 {
			reply := oc.Failure([]int{500, 502, 503, 504, 529}[dice%5], "Service Unavailable", 0)
			reply.Header.Set("x-should-retry", "false")
			return reply
		}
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
		if s.plan.generation == oc.V2 {
			return oc.Failure(403, "Rate limit exceeded", 0)
		}
		// OpenCode 1 would retry those words for 70 s.
		return oc.Failure(403, "Usage limit reached", 0)
	case limitShort:
		return oc.Failure(429, "Rate limit exceeded", 3*time.Second)
	case limitParked:
		return oc.Failure(429, "Rate limit exceeded", time.Hour)
	case outage:
		return oc.Failure(503, "Service unavailable", 0)
	case countdown:
		return oc.Failure(400, s.plan.countdownMessage(), s.plan.countdownDelay())
	case outageParked:
		return oc.Failure(503, "Service unavailable", time.Hour)
	case length:
		return oc.Reply{Text: "Part of it ", Finish: "length"}
	case empty:
		return oc.Reply{}
	case onlyThought:
		return oc.Reply{Thought: "Let me think."}
	case printedCall:
		return oc.Reply{Text: callAsText}
	case stall:
		return oc.Reply{Text: "Half a ", Hold: oc.Forever}
	case loop:
		// The pace grows, so that a loop which the wrapper cannot see yet costs little.
		return oc.Reply{Text: "Again. ", Pace: min(time.Duration(now.tries)*100*time.Millisecond, 3*time.Second), Calls: []oc.Call{oc.Bash("echo same")}}
	}
	return oc.Failure([]int{408, 429, 500, 502, 503, 504, 529}[dice%7], "Try again", time.Millisecond)
}

// countdownMessage is the error that gives a user time to act. It must not read as an outage, as
// "try again in" does: a second failure would then move the turn to a fallback with no countdown.
func (p plan) countdownMessage() string {
	if p.generation == oc.V2 {
		// It passes no header on, so the wait is stated in words.
		return fmt.Sprintf("The gateway had a hiccup. Retry after %.0f seconds.", p.countdownDelay().Seconds())
	}
	return "The gateway had a hiccup"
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

// pastFaults reports whether the model has been asked again after the last fault.
func (s *script) pastFaults() bool { return len(s.played()) > len(s.faults) }

// lastFault returns when the episode's last fault was served, or the zero time.
func (s *script) lastFault() time.Time {
	if legs := s.played(); len(legs) >= len(s.faults) {
		return legs[len(s.faults)-1].failedAt
	}
	return time.Time{}
}
