package engine

import (
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/policy"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// escapeWindow is how long Esc Esc counts against a failure that comes after it.
	// OpenCode ignores the keys once the session is idle, which can be a second before
	// the turn's end is known. Any longer, and Esc Esc out of a dialog would count.
	escapeWindow = 2 * time.Second
	// lateEventTimeout is how far events can lag before the stream counts as broken.
	lateEventTimeout = 30 * time.Second
)

// userStop is all that is known of the user's wish that a job should not go on.
type userStop struct {
	// holds means that the user has stopped the job. That stays so even if OpenCode itself goes on with the session.
	holds bool
	// escapedAt is when the user last pressed Esc Esc, here or in another wrapper.
	escapedAt time.Time
	// tooLateAt is when the user cancelled a continuation that had been sent already.
	tooLateAt time.Time
	// mark is the newest Cancel mark that has been obeyed.
	mark api.Cancel
	// givenUp says why the wrapper has stopped the job on the user's behalf, as at the deadline of a run.
	givenUp string
}

func (u *userStop) givenUpEnding() policy.Ending {
	return policy.Ending{State: status.Unfinished, Cause: u.givenUp, ByUser: true}
}

// escapeEndsAt returns when the last Esc Esc stops counting against a new failure.
func (u *userStop) escapeEndsAt() time.Time { return u.escapedAt.Add(escapeWindow) }

func (u *userStop) justEscaped(now time.Time) bool { return now.Before(u.escapeEndsAt()) }

// heedEscapeAt takes Esc Esc for a stop of a turn that ended at that time, if it came after the end or just before.
// On a busy server the end may reach us long after the keys.
func (u *userStop) heedEscapeAt(ended time.Time) {
	u.holds = u.holds || !u.escapedAt.IsZero() && !ended.IsZero() && ended.Before(u.escapeEndsAt())
}

// forbids reports whether a recovery would go against the user's wish.
func (u *userStop) forbids(now time.Time) bool { return u.holds || u.justEscaped(now) }

// lift is for when the user has asked for the job to go on, or has begun a new one.
func (u *userStop) lift() { *u = userStop{mark: u.mark} }

// continuationStored lifts the stop, since a continuation after one is the user's F5 in some wrapper.
// The exception is the continuation that the stop came too late for.
func (u *userStop) continuationStored(now time.Time) {
	if now.Sub(u.tooLateAt) > lateEventTimeout {
		u.holds, u.tooLateAt = false, time.Time{}
	}
}

// cancel is Esc Esc in our own pane. Other wrappers are told whenever one of them may be about to act.
func (j *job) cancel() {
	now := j.e.now
	justFailed := j.phase == ended && j.ending.State != status.Done && now.Sub(j.endedAt) < escapeWindow
	sharedAndRunning := j.phase == running && j.e.part.Joinable
	othersMayAct := j.plan != nil || justFailed || sharedAndRunning || j.phase == rereading || j.hasCountdownMark()
	if othersMayAct && j.Position != "" {
		j.stop.mark = api.Cancel{MessageID: j.Position, At: api.Millis(now.UnixMilli())}
		if j.phase == confirming {
			j.stop.mark.MessageID = j.plan.after
		}
		j.startErrand(markCancelErrand, fact.MarkCancel{Cancel: j.stop.mark})
	}
	j.stop.escapedAt = now
	j.cancelPlan("recovery cancelled")
}

// stopNow is cancel, and also interrupts what runs. It is for a stop that none of OpenCode's own clients sends.
// If the stop is the wrapper's own, givenUp says why.
func (j *job) stopNow(givenUp string) {
	j.stop.givenUp = givenUp
	j.cancel()
	j.stop.holds, j.goal.outlivesStop = true, j.GoalIs(fact.GoalActive)
	for member := range j.family() {
		if member == j.session && member.Running() || member.InBackground() {
			member.stopAtOnce()
		}
	}
	if givenUp != "" && j.phase == ended && j.goesOn() {
		j.becomeEnded(j.stop.givenUpEnding())
	}
}

// heedCancelMark obeys Esc Esc in another wrapper, once.
func (j *job) heedCancelMark(mark api.Cancel) {
	// The turn may have moved by one position since the keys were pressed.
	justBefore := mark.MessageID == j.EarlierPosition && j.e.now.Sub(mark.At.Time()) < escapeWindow
	beingContinued := j.phase == confirming && mark.MessageID == j.plan.after
	applies := mark.MessageID == j.Position || justBefore || beingContinued
	if !applies || mark.At <= j.stop.mark.At {
		return
	}
	j.stop.mark = mark
	// One from before this wrapper took the turn over is judged with the turn's end.
	if j.phase != rereading {
		j.stop.escapedAt = j.e.now
		j.cancelPlan("recovery cancelled")
	}
}

// cancelPlan gives up whatever is planned, at the user's wish.
func (j *job) cancelPlan(cause string) {
	switch j.phase {
	case inspecting, interrupting, standingBy:
		// The turn is still OpenCode's, or ends as stopped.
		j.abandonPlan("stopped by the user")
	case countingDown, checking, delegating, confirming:
		j.becomeEnded(policy.Cancelled(cause))
	case rereading:
		j.stop.holds = true
	}
}
