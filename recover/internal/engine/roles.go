package engine

import (
	"math"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// Role is a wrapper's part in a turn, among the wrappers on one server.
type Role int

const (
	// Leader acts.
	Leader Role = iota
	// Follower displays, and continues a turn only when the leader is long overdue.
	Follower
	// Remote cannot tell whether there is a leader. It gives way briefly, and never interrupts.
	Remote
	// Bystander only displays: the turn was not prompted through it.
	Bystander
)

const (
	// remoteGrace lets a wrapper on the server's machine go first. followerGrace
	// covers a leader that cannot act, as after Ctrl+Z.
	remoteGrace   = 1500 * time.Millisecond
	followerGrace = 15 * time.Second
	// standByTimeout is how long after a stop the leader's continuation may take to show.
	standByTimeout = 3 * time.Second
	// notClaimedRule is the rule of an ending that a Claim undoes.
	notClaimedRule = "not-claimed"
)

// claim says whose turn it is, on a server where that matters.
type claim int

const (
	unclaimed claim = iota
	claimed
	// yielded is a turn of ours that another wrapper has since continued.
	yielded
)

// ownership is how a turn came to be this wrapper's.
type ownership struct {
	claim claim
	// claimsNext means that the user's next prompt is ours.
	claimsNext bool
	// takingOver is set until a turn that was handed to us has been read.
	takingOver *TakeOver
	// takenOver means that we answer for the session, even for an end from before we began.
	takenOver bool
}

func (e *Engine) role(s *session) Role {
	switch {
	case !e.part.ClaimsOnly || s.claim == claimed:
		return e.part.Role
	case s.claim == yielded:
		return Follower
	}
	return Bystander
}

// acts reports whether no other wrapper is known to act for the turn.
func (e *Engine) acts(s *session) bool { return e.role(s) == Leader || e.role(s) == Remote }

// graceFor returns how long another wrapper is given to carry out the plan first.
func (e *Engine) graceFor(s *session) time.Duration {
	switch role := e.role(s); {
	case role == Leader || s.plan.timing == onRequest:
		return 0
	case role == Remote:
		return remoteGrace
	}
	return followerGrace
}

// claimPrompt settles whose turn a new prompt of the user's begins.
func (s *session) claimPrompt(prompt fact.Prompted) {
	if prompt.Old {
		return
	}
	s.claim = unclaimed
	if s.claimsNext {
		s.claim, s.claimsNext = claimed, false
	}
}

func (s *session) adopt() { s.claim, s.takenOver = claimed, true }

func (s *session) yield() {
	if s.claim == claimed {
		s.claim = yielded
	}
}

func (e *Engine) claim(s *session, since time.Time) {
	if s.promptedAt.IsZero() || s.promptedAt.Before(since) {
		s.claimsNext = true
		return
	}
	if s.claim == unclaimed {
		s.adopt()
	}
	// A quick failure can come before the claim, and is then judged again.
	if s.phase == ended && s.ending.rule == notClaimedRule {
		e.becomeRunning(s)
	}
}

func (e *Engine) takeOver(s *session, turn TakeOver) {
	s.takingOver = &turn
	if s.plan == nil || s.plan.timing == asMarked {
		e.load(s, turn.Directory)
		e.becomeRereading(s)
	}
}

// awaitReread goes on with a turn that lost its server or its wrapper, once a read has shown where it stands.
func (e *Engine) awaitReread(s *session) {
	if e.errands[errandKey{job: loadJob, sessionID: s.id}] != nil || s.end == nil && !s.started {
		return
	}
	if turn := s.takingOver; turn != nil {
		s.takingOver = nil
		// In a long turn the read may reach back only to a continuation, which no other client sends.
		continued := s.promptID == "" && s.prompt.By == fact.ByRecovery
		if turn.PromptID != "" && turn.PromptID != s.promptID && !continued {
			e.becomeRunning(s)
			return
		}
		s.adopt()
		s.attempts, s.spent, s.recoveries = turn.Attempts, turn.Recoveries, max(s.recoveries, turn.Recoveries)
		// A turn that has cost more than the limit and still goes on was granted the rest with F5.
		if limit := e.settings.Recover.MaxCost; limit > 0 {
			s.charged = max(s.charged, math.Mod(s.cost, limit))
		}
		if continued {
			s.promptID = turn.PromptID
		}
		// The attempt of a countdown that is taken up has been counted already.
		if s.end != nil && s.info.Countdown.MessageID == s.end.Position {
			s.attempts = max(min(s.attempts, s.info.Countdown.Attempt)-1, 0)
		}
	}
	if s.end == nil {
		e.becomeRunning(s)
	} else if s.end.Outcome != fact.Failed || e.catalogTried(s) {
		e.decide(s)
	}
}

// foresee remembers what the leader is about to do, so that its interrupt is not shown as the user's stop.
func (e *Engine) foresee(s *session, p *plan) {
	switch {
	case e.role(s) == Leader:
	case p != nil && p.purpose != warnOfLoop:
		s.foreseen, s.foreseenUntil = p, time.Time{}
	case s.foreseenUntil.IsZero():
		// Subagents end a moment before their parent does.
		s.foreseenUntil = e.now.Add(standByTimeout)
	}
}

func (e *Engine) expectsContinuation(s *session) bool {
	return s.foreseen != nil && !e.justEscaped(s) && (s.foreseenUntil.IsZero() || e.now.Before(s.foreseenUntil))
}

// standBy waits for the leader's continuation. Without one, the stop was the user's.
func (e *Engine) standBy(s *session) {
	switch {
	case s.plan.purpose == halt && e.role(s) != Bystander:
		e.becomeEnded(s, s.plan.otherwise)
	case e.reached(s, s.deadline):
		e.becomeRunning(s)
	}
}
