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
		Subagent  bool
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

func (s *session) command(order fact.Order) fact.Command {
	return fact.Command{Directory: s.Info.Directory, SessionID: s.ID, Do: order}
}

// send gives a command about the session, unless the server's API is not understood.
// A command that moves the session goes through pass instead.
func (s *session) send(order fact.Order) (ticket int) {
	if s.e.link.state == status.Unsupported {
		return 0
	}
	return s.e.request(s.command(order))
}

// note logs a decision about the job, with the rule and attempt of its plan.
func (j *job) note(decision Decision) {
	decision.SessionID = j.ID
	if p := j.plan; p != nil {
		decision.Rule = cmp.Or(decision.Rule, p.Rule)
		decision.Attempt = p.Attempt
	}
	j.e.emit(decision)
}

type toastKind int

const (
	retryToast toastKind = iota
	recoveryToast
)

// toast shows at most one notice of a kind at a time.
func (j *job) toast(kind toastKind, message string) {
	e := j.e
	if e.policy.Settings.Status.Toasts && j.role() == Leader && e.now.Sub(e.toasted[kind]) >= toastInterval {
		e.toasted[kind] = e.now
		j.send(fact.Toast{Message: message})
	}
}
