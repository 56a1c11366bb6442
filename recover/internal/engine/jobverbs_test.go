package engine

import (
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// wholeJob has the verbs for queued prompts, for work in other sessions, and for jobs that die with no error.
func (a *arguments) wholeJob(verb string) (known bool) {
	s := a.focused()
	switch verb {
	case "dequeue": // TEXT [typed=HOW_LONG_AGO] [STATUS MESSAGE]: OpenCode takes the next prompt from its queue, after an answer or that failure
		next := fact.Prompted{By: fact.ByUser, Agent: "build", Dequeued: true}
		typed := a.duration(a.named("typed"))
		s.nextText = a.next()
		if len(a.words) == 1 && a.next("restart") != "" { // a restart has cut the earlier prompt off
			next.Failure = &fact.TurnEnded{Outcome: fact.CutOff, Model: s.models.Model}
		} else if len(a.words) > 0 {
			next.Failure = &fact.TurnEnded{Outcome: fact.Failed, Model: s.models.Model, Error: apiError(a.number(a.next()), 0, a.rest())}
		}
		s.step = &fact.Working{} // a queued prompt counts as one that came during a turn
		a.now = a.now.Add(-typed)
		a.store(s, next)
		a.now = a.now.Add(typed)
		a.beginStep(s)
	case "fail-before-queue": // STATUS MESSAGE: OpenCode leaves its queue waiting
		a.endTurn(s, fact.TurnEnded{Outcome: fact.Failed, QueueWaits: true, Error: apiError(a.number(a.next()), 0, a.rest())})
	case "edit": // a step that changes a file
		if !s.failed {
			a.edited[s] = s.prompt.At
		}
		a.endStep(s, fact.StepEnded{Calls: []fact.Call{{Name: "edit", Digest: uint64(a.serial), Files: []string{"a.go"}}}})
		a.beginStep(s)
	case "reviewing": // a goal's round has ended, and its reviewer has been asked
		a.endStep(s, fact.StepEnded{})
		s.step.Reviewing = true
		a.say(s, *s.step)
	case "goal-fails": // the pause of a goal whose failure has no fact of its own
		a.setGoal(s, fact.GoalPaused, fact.PausedByFailure, "It did not end well")
	case "cut-off": // a restart has left the turn with no end
		a.endTurn(s, fact.TurnEnded{Outcome: fact.CutOff})
	case "lend": // another wrapper switches the session to a fallback
		a.setModel(s, model("spare"), false)
	case "drop":
		a.endTurn(s, fact.TurnEnded{Outcome: fact.Dropped})
	case "note": // [announces]: OpenCode stores a message that starts no turn
		a.store(s, fact.Prompted{By: fact.ByOpenCode, Agent: s.prompt.Agent, Announces: a.next("", "announces") != ""})
	case "mcp-dies": // FOLDER SERVER
		a.facts = append(a.facts, fact.Fact{Body: fact.ToolsLost{Directory: a.next(), Server: a.next()}})
	case "mends-history":
		a.catalog.CompactionMendsHistory = true
		a.facts = append(a.facts, fact.Fact{Body: fact.Reloaded{Directory: project}})
	case "step-limit": // AGENT STEPS
		a.catalog.StepLimits = map[string]int{a.next(): a.number(a.next())}
		a.facts = append(a.facts, fact.Fact{Body: fact.Reloaded{Directory: project}})
	case "finish-at": // STEP
		a.finish(s, fact.Reply{Text: "Done.", Step: a.number(a.next())})
	case "retry-capped": // WAIT STATED: OpenCode waits for less than the provider asked
		a.waitToRetry(s, a.duration(a.next()), apiError(429, a.duration(a.next()), "Rate limit reached"))
	default:
		return false
	}
	return true
}
