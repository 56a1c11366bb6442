package engine

import (
	"cmp"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// subagentStartTimeout is how long a subagent's continuation has to start, before its parent is left to resume it.
const subagentStartTimeout = 15 * time.Second

// delegate continues the plan's subagents that would not follow their parent to
// another model, and reports whether there were any. The parent gets their results afterwards.
func (e *Engine) delegate(s *session) (delegated bool) {
	p := s.plan
	for _, sub := range p.subagents {
		child := s.child(sub.SessionID)
		delegated = delegated || child != nil && sub.after != "" && child.started
		if !sub.delegate || child == nil || child.end == nil || child.end.Outcome != fact.Stopped {
			continue
		}
		delegated, sub.delegate, sub.after, child.action = true, false, child.end.Position, subagentAction{}
		reason := cmp.Or(sub.again, p)
		line := takesOver(sub.Model, reason.failure)
		if reason.purpose == unstall {
			line = e.recoveryLine(reason)
		}
		e.note(s, Decision{Message: "continuing a subagent on a fallback model", Model: sub.Model, Fallback: true})
		e.send(child, fact.Continue{After: sub.after, Model: sub.Model, Line: line, Notice: reason.notice()})
	}
	if delegated {
		e.becomeDelegating(s)
	}
	return delegated
}

// awaitSubagents goes back to the countdown once the delegated subagents have ended, so that their
// parent is continued. It does so too when we have interrupted one of them in order to continue it again.
func (e *Engine) awaitSubagents(s *session) {
	p := s.plan
	waiting, again := false, false
	for _, sub := range p.subagents {
		child := s.child(sub.SessionID)
		switch {
		case sub.after == "" || child == nil:
		case child.started || child.action.ticket != 0:
			waiting = true
		case child.end == nil || child.end.Position == sub.after || child.end.Outcome == fact.NotStarted:
			waiting = !e.reached(s, s.deadline) || waiting
		case child.stoppedByUs() && child.action.plan.purpose == halt:
			e.becomeEnded(s, child.action.plan.otherwise)
			return
		case child.stoppedByUs():
			sub.delegate, sub.after, sub.again, sub.Model = true, "", child.action.plan, child.action.plan.model
			again = true
		case child.stopEnding().state == status.Unfinished:
			e.becomeEnded(s, child.stopEnding())
			return
		case child.end.Outcome == fact.Stopped || child.end.Outcome == fact.Refused:
			e.becomeEnded(s, cancelled("its subagent was stopped"))
			return
		default:
			sub.Continued = true
		}
	}
	if again || !waiting {
		p.since, p.due = e.now, e.now
		e.becomeCountingDown(s, p)
	}
}

// interruptSubagents ends the delegated subagents of a plan that is over, since nobody would read their results.
// Only the user's stop ends one in a tool. One that has passed a bound is stopped after a check, like any other.
func (e *Engine) interruptSubagents(s *session, end ending) {
	_, past := e.pastBound(s)
	for _, sub := range s.plan.subagents {
		switch child := s.child(sub.SessionID); {
		case sub.after == "" || child == nil || child.end != nil && child.end.Position != sub.after:
		case end.rule != userStopRule && (child.anyInFamily((*session).runsTool) || past && child.started):
		default:
			e.send(child, fact.Interrupt{})
		}
	}
}
