package engine

import (
	"fmt"
	"regexp"
	"slices"
	"sync"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// A loop is a cycle of up to longestCycle steps that comes loopRounds times running.
	loopRounds, longestCycle = 5, 3
	// loopCompactions are a loop too, if nothing new was done between them.
	loopCompactions = 3
	// stepsToHeed is how many steps a model has to leave a loop once it is told: the
	// one that was under way, and one round of the longest cycle.
	stepsToHeed = 1 + longestCycle
)

// sleeps matches a command that waits on purpose, which makes a repeat of it polling.
var sleeps = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(^|[\s;&|(])(sleep|start-sleep|wait|timeout /t)\s|\s(--watch|--wait|watch)(\s|$)`)
})

// loopWatch keeps enough of a session's recent steps to tell whether it goes round in circles.
type loopWatch struct {
	// steps has a digest of each recent step's calls. A step that cannot be part of a loop empties it.
	steps []uint64
	// calls are the digests of recent calls, by which something new is known.
	calls []uint64
	// empties counts empty replies in a row, and compactions those since something new was done.
	empties, compactions int
}

func (w *loopWatch) add(step fact.StepEnded) {
	switch step.Kind {
	case fact.Empty:
		w.empties++
		return
	case fact.Compaction:
		w.compactions++
		return
	}
	w.empties = 0
	var digest uint64
	polls := false
	for _, call := range step.Calls {
		digest += call.Digest // a sum, since parallel calls end in any order
		polls = polls || call.Command != "" && sleeps().MatchString(call.Command)
		if !slices.Contains(w.calls, call.Digest) {
			w.compactions, w.calls = 0, lastOf(append(w.calls, call.Digest), 100)
		}
	}
	w.steps = lastOf(append(w.steps, digest), loopRounds*longestCycle)
	if polls || len(step.Calls) == 0 {
		w.steps = nil
	}
}

func lastOf(list []uint64, n int) []uint64 { return list[max(len(list)-n, 0):] }

// warning says what the loop is, or returns "".
func (w *loopWatch) warning() string {
	if w.empties >= loopRounds {
		return "empty replies in a loop"
	}
	if w.compactions >= loopCompactions {
		return "compacting again and again with no progress"
	}
	for cycle := 1; cycle <= longestCycle; cycle++ {
		if rounds := lastOf(w.steps, cycle*loopRounds); len(rounds) == cycle*loopRounds && slices.Equal(rounds[cycle:], rounds[:len(rounds)-cycle]) {
			if cycle == 1 {
				return "the same tool calls in a loop"
			}
			return fmt.Sprintf("the same %d steps in a loop", cycle)
		}
	}
	return ""
}

// looping returns the running session of the turn that is in a loop, and the words for that.
func (s *session) looping() (*session, string) {
	for member := range s.family() {
		if warning := member.loop.warning(); member.started && warning != "" {
			return member, warning
		}
	}
	return nil, ""
}

// againstLoop plans to tell the model of a loop once, and to stop the turn if that does not help.
func (e *Engine) againstLoop(s *session) *plan {
	member, warning := s.looping()
	switch {
	case !e.settings.Recover.StopLoops || member == nil || s.lastStepEnded:
		return nil
	case !s.loopTold:
		p := e.newPlan(s, warnOfLoop, ownFailure("loop", warning), ending{})
		p.target = member
		return p
	case s.stepsSinceTold >= stepsToHeed:
		return e.halting(s, ending{state: status.Unfinished, cause: warning, rule: "loop"})
	}
	return nil
}

func (e *Engine) tellOfLoop(s *session) {
	p := s.plan
	target := s.subject()
	s.loopTold, s.stepsSinceTold = true, 0
	e.note(s, Decision{Message: "telling the model of its loop", Reason: p.Cause})
	e.recordFailure(s, status.Failure{Model: target.models.Model, Cause: p.Cause, Response: "told the model"})
	e.send(target, fact.Tell{Position: target.position, Line: "🔄 Loop noticed · " + p.Cause, Notice: p.notice()})
	e.becomeRunning(s)
}
