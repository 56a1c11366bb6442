package engine

import (
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// subagentStartTimeout is how long a subagent's continuation has to start, before its parent is left to resume it.
const subagentStartTimeout = 15 * time.Second

// delegate continues the plan's subagents that would not follow their parent to
// another model, and reports whether there were any. The parent gets their results afterwards.
func (e *Engine) delegate(s *session) (delegated bool) {
	p := s.plan
	for _, sub := range p.subagents {
		child := s.child(sub.SessionID)
		if !sub.delegate || child == nil || child.end == nil || child.end.Outcome != fact.Stopped {
			continue
		}
		delegated, sub.delegate, sub.after = true, false, child.end.Position
		e.note(s, Decision{Message: "continuing a subagent on a fallback model", Model: sub.Model, Fallback: true})
		e.send(child, fact.Continue{After: sub.after, Model: sub.Model, Line: takesOver(sub.Model, p.failure), Notice: p.notice()})
	}
	if delegated {
		e.becomeDelegating(s)
	}
	return delegated
}

// awaitSubagents continues the parent once the delegated subagents have ended.
func (e *Engine) awaitSubagents(s *session) {
	p := s.plan
	for _, sub := range p.subagents {
		child := s.child(sub.SessionID)
		switch {
		case sub.after == "" || child == nil:
		case child.started:
			return
		case child.end == nil || child.end.Position == sub.after || child.end.Outcome == fact.NotStarted:
			if !e.reached(s, s.deadline) {
				return
			}
		case child.end.Outcome == fact.Stopped || child.end.Outcome == fact.Refused:
			e.becomeEnded(s, cancelled("its subagent was stopped"))
			return
		default:
			sub.Continued = true
		}
	}
	p.since, p.due = e.now, e.now
	e.becomeCountingDown(s, p)
}

// interruptSubagents ends the delegated subagents of a plan that is over, since nobody would read their results.
func (e *Engine) interruptSubagents(s *session) {
	for _, sub := range s.plan.subagents {
		if child := s.child(sub.SessionID); sub.after != "" && child != nil && (child.end == nil || child.end.Position == sub.after) {
			e.send(child, fact.Interrupt{})
		}
	}
}
