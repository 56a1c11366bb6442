package engine

import (
	"slices"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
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
	// Stop is Cancel, and also interrupts the turn if it runs. If the wrapper itself gives the job up, GivenUp says why.
	Stop struct{ SessionID, GivenUp string }
	// RetryNow is F5. Picked is the model that the user's selector shows, or zero, and Variant is its variant.
	RetryNow struct {
		SessionID string
		Picked    api.Model
		Variant   string
	}
	// Claim says that a prompt came through this wrapper, or is about to.
	// With no PromptID it is for the job that goes on in the session, and for the session's next prompt.
	Claim struct{ SessionID, PromptID string }
	// Unclaim takes back a Claim with no PromptID whose prompt has not come.
	Unclaim struct{ SessionID string }
	// Show says which session is on the user's screen, or with "" that none is.
	Show struct{ SessionID string }
	// Unattended says that no user answers this server's requests.
	Unattended struct{}
	// TakeOver gives this wrapper a job that another has left.
	TakeOver status.Turn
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

func (in Cancel) applyTo(e *Engine)  { changeJob(e.sessions[in.SessionID], (*job).cancel) }
func (Unattended) applyTo(e *Engine) { e.unattended = true }

func (in Stop) applyTo(e *Engine) {
	changeJob(e.sessions[in.SessionID], func(j *job) { j.stopNow(in.GivenUp) })
}

func (in RetryNow) applyTo(e *Engine) {
	changeJob(e.sessions[in.SessionID], func(j *job) { j.retryNow(pick{in.Picked, in.Variant}) })
}

func (in Claim) applyTo(e *Engine) {
	changeJob(e.session(in.SessionID), func(j *job) { j.claim(in.PromptID) })
}

func (in Unclaim) applyTo(e *Engine) {
	changeJob(e.sessions[in.SessionID], func(j *job) { j.owner.unclaimedAt = e.now })
}

func (in Show) applyTo(e *Engine) {
	e.shown, e.reviewAll = in.SessionID, true
	if in.SessionID == "" {
		return
	}
	// A read of its own shows nothing that the events have not, so only a session that is new to us is read.
	if s := e.session(in.SessionID); !s.Described || s.phase == idle {
		s.learn(fact.Unread{Directory: e.directory})
	}
}

func (in TakeOver) applyTo(e *Engine) {
	changeJob(e.session(in.SessionID), func(j *job) { j.takeOver(in) })
}

func (in Configured) applyTo(e *Engine) {
	turnedOnOrOff := in.Recover.Enabled != e.limits().Enabled
	e.policy.Configure(config.Settings(in))
	e.reviewAll = true
	// A wrapper with recovery off must not lead, so its role is settled again.
	if turnedOnOrOff && e.link.open {
		e.join()
	}
	clear(e.catalogAsked)
	if slices.Contains(e.link.caughtUp, e.directory) {
		e.readCatalog(e.directory)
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
		if _, isTell := in.Command.Do.(fact.Tell); isTell && in.Err != nil {
			asked.tellFailed()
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
