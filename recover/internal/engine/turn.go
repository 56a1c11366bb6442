package engine

import (
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/activity"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// looseGrace is how long an error waits for a message to carry it. One that
	// is still being written gets longer: OpenCode snapshots the project first.
	looseGrace   = time.Second
	writingGrace = 30 * time.Second
	// startGrace is how long a stored prompt is expected to start a turn.
	startGrace = 10 * time.Second
)

// turn is the recovery state of a top-level session.
type turn struct {
	*activity.Session
	budget
	plan *plan
	// decided is the message whose failure has been dealt with, and ending how
	// that came out, if not in a continuation.
	decided string
	ending  ending
	// sentLast is the last continuation that we posted.
	sentLast *sentPrompt
	// parked is the retry wait of OpenCode's that was last judged.
	parked parkedWait

	typedSeen  *activity.Prompt
	stepsSeen  int
	cancelSeen api.Cancel
	escapedAt  time.Time
	crashed    bool
	wake       time.Time
}

// budget is what a new prompt from the user resets.
type budget struct {
	streak
	// spent counts the recoveries of this prompt.
	spent int
	// tried are the models that have failed, and barred those that failed for good.
	tried, barred []api.Model
	// latest is the newest recovery as it was announced.
	latest status.Recovery
	// leftFor is why the session's own model was left.
	leftFor string
}

// streak is what a model step that succeeds resets too.
type streak struct {
	// faults counts recoveries in a row, and limits the moves along the fallback chain.
	faults, limits int
	failingSince   time.Time
}

type ending struct {
	state         status.State
	anchor        string
	cause, detail string
}

func (e *Engine) turnOf(s *activity.Session) *turn {
	t := e.turns[s.ID]
	if t == nil {
		t = &turn{Session: s}
		e.turns[s.ID] = t
	}
	return t
}

// anchor returns the id of the message at which the turn stands.
func (t *turn) anchor() string {
	if reply := t.Current(); reply != nil {
		return reply.ID
	}
	if t.Prompt != nil {
		return t.Prompt.ID
	}
	return ""
}

// looseErrorDue returns when the session's Error is taken as the turn's end.
func (t *turn) looseErrorDue() time.Time {
	if reply := t.Current(); reply != nil && !reply.Completed() {
		return t.ErrorAt.Add(writingGrace)
	}
	return t.ErrorAt.Add(looseGrace)
}

// reached reports whether at has come, and if not asks to be woken then.
func (e *Engine) reached(t *turn, at time.Time) bool {
	if !e.now.Before(at) {
		return true
	}
	if t.wake.IsZero() || at.Before(t.wake) {
		t.wake = at
	}
	return false
}

// review brings a turn's plan into line with its session, and takes the next step.
func (e *Engine) review(t *turn) {
	t.wake = time.Time{}
	e.countProgress(t)
	e.heedAnnouncedCancel(t, t.Info.Metadata.Cancel)
	if t.plan != nil {
		e.dropIfOvertaken(t)
	}
	if e.link != status.Online {
		return // events may be missing; the next connection reviews all
	}
	if t.plan == nil {
		if t.Status.Running() {
			t.crashed = false
			e.considerInterrupt(t)
		} else {
			e.considerFailure(t)
		}
	}
	if t.plan != nil {
		e.advance(t)
	}
}

func (e *Engine) countProgress(t *turn) {
	if t.Steps != t.stepsSeen {
		e.steps += t.Steps - t.stepsSeen
		t.stepsSeen, t.streak = t.Steps, streak{}
		if reply := t.Reply; reply != nil && reply.Succeeded() && reply.Time.Created.Time().After(e.rests[reply.Model].since) {
			delete(e.rests, reply.Model)
		}
	}
	if t.Typed != t.typedSeen {
		t.typedSeen, t.budget, t.escapedAt = t.Typed, budget{}, time.Time{}
		for _, other := range e.turns {
			if other != t && other.plan != nil && other.Directory == t.Directory && t.Typed.At.After(other.plan.since) {
				other.plan.userMovedOn = true
			}
		}
	}
}

// end closes the turn without a continuation.
func (e *Engine) end(t *turn, message string, end ending, rule string) {
	e.note(t, Decision{Message: message, Rule: rule, Reason: end.cause})
	e.withdraw(t)
	end.anchor = t.anchor()
	t.plan, t.ending, t.decided, t.crashed = nil, end, end.anchor, false
}

func (e *Engine) giveUp(t *turn, rule, cause, detail string) {
	e.end(t, "not recovered", ending{state: status.Failed, cause: cause, detail: detail}, rule)
}

func (e *Engine) stop(t *turn, cause string) {
	e.end(t, "recovery cancelled", ending{state: status.Stopped, cause: cause}, "user-stop")
}
