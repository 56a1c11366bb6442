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
	loopRule    = "loop"
)

// sleeps matches a command that waits on purpose, which makes a repeat of it polling.
var sleeps = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(^|[\s;&|('"/])(sleep|start-sleep|wait|timeout /t)\s|\s(--watch|--wait|watch)(\s|$)`)
})

// loopWatch keeps enough of a session's recent steps to tell whether it goes round in circles.
type loopWatch struct {
	// steps has a digest of each recent step's calls. A step that cannot be part of a loop empties it.
	steps []uint64
	// calls are the digests of recent calls, by which something new is known.
	calls []uint64
	// empties counts empty replies in a row, and compactions those since something new was done.
	empties, compactions int
	// told means that the model has been told of a loop, and stepsSinceTold counts its steps since.
	told           bool
	stepsSinceTold int
}

func (w *loopWatch) ignoresWarning() bool { return w.told && w.stepsSinceTold >= stepsToHeed }

func (w *loopWatch) add(step fact.StepEnded) {
	w.stepsSinceTold++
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

// loopWarning returns the words for a loop that a running session of the turn is in, or "".
func (s *session) loopWarning() string {
	for member := range s.family() {
		if warning := member.loop.warning(); member.started && warning != "" {
			return warning
		}
	}
	return ""
}

// forgetLoops gives the turn and its subagents a fresh start.
func (s *session) forgetLoops() {
	for member := range s.family() {
		member.loop = loopWatch{}
	}
}

// loopToStop returns the words for the loop that a session is in, if the user wants loops stopped, or "".
func (e *Engine) loopToStop(member *session) string {
	if !e.settings.Recover.StopLoops || !member.started {
		return ""
	}
	return member.loop.warning()
}

// againstLoop plans to tell each model of its loop once, and to stop the turn if that does not help.
func (e *Engine) againstLoop(s *session) *plan {
	for member := range s.family() {
		switch loop := e.loopToStop(member); {
		case loop == "" || s.lastStepEnded:
		case !member.loop.told:
			return e.warningOfLoop(s, member, loop)
		case member.loop.ignoresWarning():
			return e.halting(s, loopEnding(loop))
		}
	}
	return nil
}

func loopEnding(loop string) ending {
	return ending{state: status.Unfinished, cause: loop, decision: turnStopped, rule: loopRule}
}

func (e *Engine) warningOfLoop(s, member *session, loop string) *plan {
	p := e.newPlan(s, warnOfLoop, ownFailure(loopRule, loop), ending{})
	p.target = member
	return p
}

func (e *Engine) tellOfLoop(s *session, p *plan) {
	target := p.target
	target.loop.told, target.loop.stepsSinceTold = true, 0
	e.note(s, Decision{Message: "telling the model of its loop", Rule: p.Rule, Reason: p.Cause})
	e.recordFailure(s, status.Failure{Model: target.models.Model, Cause: p.Cause, Response: "told the model"})
	e.send(target, fact.Tell{Position: target.position, Line: "🔄 Loop noticed · " + p.Cause, Notice: p.notice()})
}
