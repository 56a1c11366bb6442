package engine

import (
	"errors"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// confirmDelay is how long a continuation has to start. It doubles each time that it is sent.
	confirmDelay = 3 * time.Second
	// maxSends bounds the requests for one continuation.
	maxSends = 4
	// maxPuzzledChecks bounds the checks that show something which no event has explained. They span lateEventTimeout.
	maxPuzzledChecks = 6
	notStartedRule   = "not-started"
	// longWait is the wait after which the project may have moved on without this session.
	// It is just over the default maximum backoff, so that an ordinary backoff never counts as a long wait.
	longWait = 30*time.Minute + 10*time.Second
)

// checkWhenDue asks for a fresh read.
func (e *Engine) checkWhenDue(s *session) {
	if s.ticket != 0 || !e.reached(s, s.checkAt) {
		return
	}
	p, subject := s.plan, s.subject()
	check := fact.Check{Position: p.after}
	switch s.phase {
	case inspecting:
		check = subject.checkOfRunning()
	case checking:
		// The turn has stood still since its end, which a gap or a takeover may have kept from us for long.
		since := p.since
		if len(p.subagents) == 0 {
			since = earliest(since, s.judged.At)
		}
		if p.timing != onRequest && e.now.Sub(since) > longWait {
			check.OtherWorkSince = since
		}
	}
	s.ticket = e.send(subject, check)
}

// checkOfRunning asks about a running session, and about the waits and tools of all that run below it.
func (s *session) checkOfRunning() fact.Check {
	check := fact.Check{Position: s.position}
	for member := range s.family() {
		if member.running() {
			check.Running = append(check.Running, member.id)
		}
	}
	return check
}

// checked acts on a fresh read. Every command that moves a turn is given from here, or from subagentChecked.
func (e *Engine) checked(s *session, answer fact.Answer) {
	reading := answer.Reading
	if errors.Is(answer.Err, fact.ErrGone) && s.phase != inspecting {
		e.becomeEnded(s, cancelled("the session was deleted"))
		return
	}
	before := s.phase
	e.heedCancelMark(s, reading.Cancel)
	switch {
	case s.phase != before:
	case s.phase == inspecting:
		e.inspected(s, answer)
	case answer.Err != nil:
		e.checkAgain(s, "the server did not answer")
	case reading.Undone:
		e.becomeEnded(s, cancelled("undone"))
	case reading.Running:
		e.checkAgain(s, "the session stayed busy")
	case reading.Newest == fact.NewerPrompt || reading.Newest == fact.NewerStep || reading.Newest == fact.Continuation && s.phase == checking:
		// Its events should be on their way. If none come, another OpenCode process wrote it.
		e.checkAgainOr(s, ending{state: status.Stopped, cause: "the session has a newer message", decision: "recovery ended"})
	case reading.OtherWork:
		e.becomeEnded(s, s.plan.otherwise.because("user-moved-on", "not resumed, since you have worked in another session here"))
	case s.phase == confirming:
		e.sendAgain(s, reading.Newest == fact.Continuation)
	case !e.delegate(s):
		e.becomeConfirming(s)
		e.sendContinuation(s, false)
	}
}

// checkAgain keeps trying for as long as a turn may wait, since the server may come back.
func (e *Engine) checkAgain(s *session, problem string) {
	if e.now.After(s.deadline) {
		e.becomeEnded(s, s.plan.otherwise.because("unconfirmed", problem))
		return
	}
	s.checkAt = e.now.Add(repeatDelay(s.checks))
	s.checks++
}

// checkAgainOr tries a few times, and then ends the turn so.
func (e *Engine) checkAgainOr(s *session, end ending) {
	if s.puzzledChecks++; s.puzzledChecks >= maxPuzzledChecks {
		e.becomeEnded(s, end)
		return
	}
	s.checkAt = e.now.Add(repeatDelay(s.puzzledChecks - 1))
}

// sendAgain deals with a continuation that has not started. stored says that it has at least arrived.
func (e *Engine) sendAgain(s *session, stored bool) {
	p := s.plan
	notStarted := p.otherwise.because(notStartedRule, "the continuation did not start")
	switch {
	case p.compacts(s):
		// A compaction has no fixed id, so a second request could run it twice.
		e.checkAgainOr(s, notStarted)
	case p.sends >= maxSends, stored && p.eventsMissed:
		e.becomeEnded(s, notStarted)
	default:
		s.checkAt = e.now.Add(confirmDelay << p.sends)
		e.sendContinuation(s, stored)
	}
}

// compacts reports whether the plan goes on by way of a compaction. One that failed is resumed badly by a plain message.
func (p *plan) compacts(s *session) bool { return p.purpose == compact || s.judged.InCompaction }

func (p *plan) notice() string { return strings.Replace(notices[p.purpose], "CAUSE", p.Cause, 1) }

func (e *Engine) sendContinuation(s *session, stored bool) {
	p := s.plan
	p.sends++
	order := fact.Continue{After: p.after, Model: p.model, Line: e.line(s, p), Notice: p.notice(), Stored: stored}
	decision := Decision{Message: "sending continuation", Model: p.model}
	if p.fallsBack = e.movesAlongChain(s, p); p.fallsBack {
		order.Message = e.settings.Fallback.RetryMessage
		decision.Message, decision.Fallback = "Sending new prompt on fallback model", true
	}
	if stored {
		decision = Decision{Message: "starting a continuation that was stored and not run"}
	}
	e.note(s, decision)
	if p.compacts(s) {
		// Its answer is not waited for, since that comes only when all the work is done.
		e.send(s, fact.Compact{After: p.after, Model: p.model, Line: order.Line, Notice: order.Notice})
		return
	}
	for _, sub := range p.subagents {
		order.Subagents = append(order.Subagents, sub.Subagent)
	}
	s.ticket = e.send(s, order)
}

func (e *Engine) recoveryLine(p *plan) string {
	return "🔄 Auto-recovering · " + e.attemptLabel(p) + " · " + p.Cause
}

// line returns what the user sees of a continuation.
func (e *Engine) line(s *session, p *plan) string {
	line := e.recoveryLine(p)
	switch {
	case e.movesAlongChain(s, p) && p.model != p.failure.model && p.model != s.models.Model:
		return takesOver(p.model, p.failure)
	case p.model != s.models.Model && p.model == e.ownModel(s):
		return line + " · back on " + p.model.String()
	case p.model != s.models.Model:
		return line + " · on " + p.model.String()
	}
	return line
}

// continuationStored notes a continuation in the session, be it ours or another wrapper's.
func (e *Engine) continuationStored(s *session) {
	switch s.phase {
	case countingDown, checking:
		s.yield()
		if e.role(s) == Bystander {
			e.becomeRunning(s)
			return
		}
		e.becomeConfirming(s)
		s.plan.stored = true
	case confirming:
		s.plan.stored = true
	}
}

// resumed ends a plan whose continuation has started.
func (e *Engine) resumed(s *session) {
	p := s.plan
	if !p.stored {
		s.recoveries++
	}
	if p.fallsBack {
		e.note(s, Decision{Message: "Fallback prompt sent successfully", Model: p.model, Fallback: true})
	}
	e.note(s, Decision{Message: "turn resumed", Model: s.models.Model})
	e.becomeRunning(s)
}
