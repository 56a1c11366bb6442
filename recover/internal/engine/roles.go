package engine

import (
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/policy"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// Role is a wrapper's part in a job, among the wrappers on one server.
type Role int

const (
	// Leader acts.
	Leader Role = iota
	// Follower displays, and continues a turn only when the leader is long overdue.
	Follower
	// Remote cannot tell whether there is a leader. It gives way briefly, and never interrupts.
	Remote
	// Bystander only displays: the job is not one of its own.
	Bystander
)

// acts reports whether no other wrapper is known to act for the job.
func (r Role) acts() bool { return r == Leader || r == Remote }

const (
	// remoteGrace lets a wrapper on the server's machine go first.
	remoteGrace = 1500 * time.Millisecond
	// followerGrace covers a leader that cannot act, as after Ctrl+Z.
	followerGrace = 15 * time.Second
	// standByTimeout is how long after a stop the leader's continuation may take to show.
	standByTimeout = 3 * time.Second
)

func (j *job) role() Role {
	switch {
	case !j.e.part.ClaimsOnly:
		return j.e.part.Role
	case j.owner.claim == yielded, j.owner.holder.Is == fact.HeldByOther:
		return Follower
	case j.owner.claim == claimed:
		return j.e.part.Role
	}
	return Bystander
}

// grace returns how long another wrapper is given to carry out the plan first.
func (j *job) grace() time.Duration {
	switch role := j.role(); {
	case role == Leader || j.plan.warrant == retryKey:
		return 0
	case role == Remote:
		return remoteGrace
	}
	return followerGrace
}

// foresight is what the leader is expected to do to a running turn. It keeps its interrupt from showing as the user's stop.
type foresight struct {
	plan *plan
	// until is set once the reason for the plan has gone.
	until time.Time
}

// foresee takes what the leader would now do, or nil.
func (s *session) foresee(p *plan) {
	switch {
	case s.job().role() == Leader:
	case p != nil && !p.tells():
		s.foresight = foresight{plan: p}
	case s.foresight.until.IsZero():
		// Subagents end a moment before their parent does.
		s.foresight.until = s.e.now.Add(standByTimeout)
	}
}

// expectsContinuation reports whether the stop that has just come may be the leader's interrupt.
func (j *job) expectsContinuation() bool {
	expired := !j.foresight.until.IsZero() && !j.e.now.Before(j.foresight.until)
	return j.foresight.plan != nil && !expired && !j.stop.justEscaped(j.e.now)
}

// standBy waits for the leader's continuation. Without one, the stop was the user's.
func (j *job) standBy() {
	j.wakeAt(j.leaderContinuesBy)
	switch {
	case j.plan.Purpose == policy.Halt && j.role() != Bystander:
		j.becomeEnded(j.plan.Otherwise)
	case !j.e.now.Before(j.leaderContinuesBy):
		j.becomeRunning()
	}
}
