package engine

import (
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// Input is one of the types in this file.
type Input interface{ applyTo(*Engine) }

// Inputs from the server and the machine.
type (
	// Told is a fact from the adapter.
	Told fact.Fact
	// Answered says how a Request went. Every Request gets one.
	Answered struct {
		Request
		fact.Answer
	}
	// Tick says that the Deadline may have passed.
	Tick struct{}
	// Woke says that the wrapper has not run for a while, as when the machine slept.
	Woke struct{}
	// LinkDown says, for the displays, why the server cannot be followed.
	LinkDown struct {
		Link    status.Link
		Problem string
	}
	// Crashed says that OpenCode died, and that the next connection is to a new one.
	Crashed struct{}
	// Elected gives the wrapper's part among those on the server.
	Elected struct {
		Role Role
		// Joinable means that other wrappers can reach the server.
		Joinable bool
		// ClaimsOnly means that the role holds only for turns that were claimed.
		ClaimsOnly bool
	}
)

// Inputs from the user.
type (
	// Cancel is Esc Esc.
	Cancel struct{ SessionID string }
	// Stop is Cancel, and also interrupts the turn if it runs.
	Stop struct{ SessionID string }
	// RetryNow is F5.
	RetryNow struct{ SessionID string }
	// Claim says that a prompt came through this wrapper: the session's newest if
	// that came at or after Since, and otherwise its next.
	Claim struct {
		SessionID string
		Since     time.Time
	}
	// TakeOver gives this wrapper a turn that another supervised until it ended.
	TakeOver struct {
		Directory, SessionID string
		// PromptID, if set, is the only prompt whose turn may be taken.
		PromptID string
		// Attempts in a row and Recoveries in all have been used already.
		Attempts, Recoveries int
	}
	// Find asks for the stored history of the sessions whose title begins so.
	Find struct{ Title string }
	// Configured gives new settings.
	Configured config.Settings
)

func (in Told) applyTo(e *Engine)     { e.told(fact.Fact(in)) }
func (in Answered) applyTo(e *Engine) { e.answered(in) }
func (Tick) applyTo(e *Engine)        { e.reviewAll = true }
func (Woke) applyTo(e *Engine)        { e.restartStallClocks() }
func (in LinkDown) applyTo(e *Engine) { e.linkDown(in) }
func (Crashed) applyTo(e *Engine)     { e.crashed() }
func (in Elected) applyTo(e *Engine)  { e.part, e.reviewAll = in, true }

func (in Cancel) applyTo(e *Engine)   { changeJob(e.sessions[in.SessionID], (*job).cancel) }
func (in Stop) applyTo(e *Engine)     { changeJob(e.sessions[in.SessionID], (*job).stopNow) }
func (in RetryNow) applyTo(e *Engine) { changeJob(e.sessions[in.SessionID], (*job).retryNow) }

func (in Claim) applyTo(e *Engine) {
	changeJob(e.session(in.SessionID), func(j *job) { j.claim(in.Since) })
}

func (in TakeOver) applyTo(e *Engine) {
	changeJob(e.session(in.SessionID), func(j *job) { j.takeOver(in) })
}

func (in Find) applyTo(e *Engine) {
	e.startErrand(errandKey{kind: findErrand}, fact.Command{Directory: e.directory, Do: fact.Find{Title: in.Title}})
}

func (in Configured) applyTo(e *Engine) {
	e.policy.Configure(config.Settings(in))
	e.reviewAll = true
	for directory, f := range e.folders {
		f.catalogAsked = false
		if directory == e.directory {
			e.readCatalog(directory)
		}
	}
}

// changeJob applies change to the job of a session, if there is such a session, and reviews the job.
func changeJob(s *session, change func(*job)) {
	if s != nil {
		j := s.job()
		change(j)
		j.review()
	}
}

// answered gives an answer to the errand or the phase that still waits for it.
func (e *Engine) answered(in Answered) {
	if e.errandAnswered(in) {
		return
	}
	asked := e.sessions[in.Command.SessionID]
	changeJob(asked, func(j *job) {
		if _, isSwitch := in.Command.Do.(fact.Switch); isSwitch {
			asked.switched(in.Err)
		}
		// The job's own plan may have asked about a subagent.
		for _, s := range []*session{asked, j.session} {
			if s.ticket == in.Ticket {
				s.answered(in)
			}
		}
	})
}

func (s *session) answered(in Answered) {
	s.ticket = 0
	// A continuation's answer decides nothing: one that failed may have arrived all the same.
	switch in.Command.Do.(type) {
	case fact.Check:
		s.checked(in.Answer)
	case fact.Interrupt:
		s.interrupted(in.Answer)
	}
}
