package engine

import (
	"cmp"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// toastInterval is how long OpenCode shows a toast.
const toastInterval = 5 * time.Second

// Output is one of the types below.
type Output interface{ output() }

type (
	// Request is a command for the adapter. Its Ticket tells its answer from an older one.
	Request struct {
		Ticket  int
		Command fact.Command
	}
	// Decision is a line for the log. It holds no provider's or user's text.
	Decision struct {
		Message, SessionID, Rule, Reason string
		Attempt                          int
		Wait                             time.Duration
		Model                            api.Model
		// Fallback marks the lines that belong in the fallback log too.
		Fallback bool
	}
	// Transition is a change of a session's phase.
	Transition struct {
		SessionID string
		From, To  phase
	}
	// Record is an entry for the story of a turn.
	Record status.Event
)

func (Request) output()    {}
func (Decision) output()   {}
func (Transition) output() {}
func (Record) output()     {}

func (e *Engine) emit(output Output) { e.outputs = append(e.outputs, output) }

func (e *Engine) request(command fact.Command) (ticket int) {
	e.tickets++
	e.emit(Request{Ticket: e.tickets, Command: command})
	return e.tickets
}

// send gives a command about a session, unless the server's API is not understood.
func (e *Engine) send(s *session, order fact.Order) (ticket int) {
	if e.link.state == status.Unsupported {
		return 0
	}
	return e.request(s.command(order))
}

// note logs a decision about a session, with the rule and attempt of its plan.
func (e *Engine) note(s *session, decision Decision) {
	decision.SessionID = s.id
	if p := s.plan; p != nil {
		decision.Rule = cmp.Or(decision.Rule, p.Rule)
		decision.Attempt = p.attempt
	}
	e.emit(decision)
}

type toastKind int

const (
	retryToast toastKind = iota
	recoveryToast
)

// toast shows at most one notice of a kind at a time.
func (e *Engine) toast(s *session, kind toastKind, message string) {
	if e.settings.Status.Toasts && e.role(s.root()) == Leader && e.now.Sub(e.toasted[kind]) >= toastInterval {
		e.toasted[kind] = e.now
		e.send(s, fact.Toast{Message: message})
	}
}
