package policy

import (
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/moment"
	"github.com/opencode-turbo/opencode-turbo/pkg/redact"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/classify"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// longestReason bounds the reviewer's words in an ending.
const longestReason = 200

// GoalPaused returns the ending of a goal that is not resumed. The reviewer's reason may quote anything, so it is masked.
func GoalPaused(goal fact.Goal) Ending {
	return Ending{
		State: status.Unfinished, Cause: "goal paused: " + redact.Line(goal.Reason, longestReason),
		ByUser: goal.Pause == fact.PausedByUser, AtLimit: goal.Round >= goal.MaxRounds,
	}
}

// ForPausedGoal returns the remedy for a goal that trouble has paused, though its last turn was Answered.
func (t *Turn) ForPausedGoal() *Remedy {
	f := Trouble("goal-paused", "the goal was paused by a failure")
	switch t.Session.Goal.Pause {
	case fact.PausedByRestart:
		f.Cause = "OpenCode restarted during the goal"
	case fact.PausedByReview:
		// OpenCode does not say why, so it counts as an outage. A limit shows as such in the next round.
		f.Cause, f.Kind, f.FailedModel, f.session = "the goal's review failed", classify.KindOutage, t.Session.End.Model, t.Session
	}
	r := t.NewRemedy(Retry, f, Ending{State: status.Unfinished, Cause: f.Cause})
	r.betweenRounds = true
	return r
}

// ForSilentReview returns the remedy for a review that has gone on since a time, or nil. OpenCode retries the
// reviewer's request in silence, for hours in a limit. Silence alone may be a slow reviewer, so there is a remedy
// only if another session has shown that the model is limited: the goal then goes on with a fallback.
func (t *Turn) ForSilentReview(since time.Time) *Remedy {
	model, satOut := t.Session.Models.Model, t.Settings.Fallback.InterruptAfter
	limit := t.pauses[model].limit
	next, free, found := t.bestModel(t.Session, model)
	due := moment.Later(since.Add(satOut), moment.Later(free, t.Now))
	f := Trouble("silent-review", limit.Cause)
	f.Action, f.Kind, f.FailedModel, f.session = classify.Limit, classify.KindLimit, model, t.Session
	if !found || satOut < 0 || !limit.Until.After(due) || !t.ShouldFallBack(f) {
		return nil
	}
	r := t.NewRemedy(Retry, f, f.Ending())
	r.NextModel, r.Due = next, due
	return r
}

// RoundBegan takes a round that OpenCode has begun by itself, which shows that a review has succeeded.
func (t *Turn) RoundBegan() { t.pausesInARow = streak{} }

// chargePause counts a pause between two rounds. The steps of each round succeed, so these failures have a streak of their own.
func (t *Turn) chargePause(r *Remedy) (end Ending, allowed bool) {
	t.streak = t.pausesInARow
	end, allowed = t.chargeFailure(r)
	t.pausesInARow = t.streak
	return end, allowed
}
