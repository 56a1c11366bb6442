package policy

import (
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/classify"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/track"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

const (
	// ownModelWait is how long a turn waits for its own model rather than go to one that is too small for it.
	ownModelWait = 2 * time.Minute
	// failuresBeforeFallback is how many outage failures in a row move a turn to a fallback model.
	failuresBeforeFallback = 2
	// failuresBeforeLeavingFallback is how many failures in a row move a turn off a fallback model, whatever the settings.
	failuresBeforeLeavingFallback = 3
)

// OwnModel returns the model that the user chose. A plugin's prompt on a model outside the chain counts as a choice.
func (t *Turn) OwnModel() api.Model {
	models := t.Session.Models
	if models.Borrowed || t.IsFallback(models.Model) || t.LeftFor != nil {
		return models.Own
	}
	return models.Model
}

// onFallback reports whether a failure is that of a model which we moved the turn to.
func (t *Turn) onFallback(f Failure) bool {
	return f.FailedModel != t.OwnModel() && f.FailedModel == t.Session.Models.Model
}

// ShouldFallBack reports whether this failure moves the turn to another model.
func (t *Turn) ShouldFallBack(f Failure) bool {
	if f.session == nil || len(t.Of(f.session).chain()) == 0 || f.keepsModel {
		return false
	}
	wanted := f.FallsBack(t.Settings.Fallback)
	switch f.Action {
	case classify.Limit:
		return wanted || t.onFallback(f)
	case classify.Stop:
		anyModelWouldFail := f.Kind == classify.KindRequest || f.Kind == classify.KindOverflow
		usersWish := f.Rule == "never" || f.Rule == UserStopRule
		return wanted || t.onFallback(f) && !anyModelWouldFail && !usersWish
	}
	leavesOutage := wanted && t.outageHasLasted(f)
	leavesFallback := t.onFallback(f) && f.inARow >= failuresBeforeLeavingFallback
	return f.lasting || leavesOutage || leavesFallback
}

// MovesAlongChain reports whether a remedy is a move along the chain, even one to the model that failed.
func (t *Turn) MovesAlongChain(r *Remedy) bool {
	return r.Purpose == Retry && t.ShouldFallBack(r.Failure) && (r.NextModel != r.FailedModel || r.IsLimit())
}

// outageHasLasted reports whether a transient failure has cost, or would cost, more time than is sat out.
func (p *Policy) outageHasLasted(f Failure) bool {
	satOut := p.Settings.Fallback.InterruptAfter
	return f.inARow >= failuresBeforeFallback || satOut >= 0 && max(f.waited, f.Wait) > satOut
}

// suits reports whether a model can read the whole session.
func suits(offer fact.Offer, s *track.Session) bool {
	return (offer.Window == 0 || offer.Window > s.ContextTokens) && (offer.SeesImages || !s.HasImages)
}

// nextModel returns the model that a failure moves the turn to, and when that is
// free. ok is false if the turn is to be tried again where it is, or not at all.
//
// After a limit the turn waits for whichever model is free first. After an outage
// it moves only to one that is free now and has not failed in this streak, so that
// an outage of them all ends after the usual number of attempts.
func (t *Turn) nextModel(f Failure) (model api.Model, free time.Time, ok bool) {
	switch {
	case !t.ShouldFallBack(f):
		return model, free, false
	case f.Action == classify.Continue && !f.lasting:
		model, free, ok = t.bestModel(t.Session, append([]api.Model{f.FailedModel}, t.failedOn...)...)
		return model, free, ok && !free.After(t.Now)
	}
	return t.bestModel(t.Session)
}

// bestModel returns the best model for member, and when that is free. member is the turn's
// own session, or a subagent that moves with it. ok is false if all are barred or left out.
func (t *Turn) bestModel(member *track.Session, leftOut ...api.Model) (best api.Model, free time.Time, ok bool) {
	own := t.OwnModel()
	usable := func(model api.Model) bool { return !t.isBarred(model) && !slices.Contains(leftOut, model) }
	if usable(own) {
		best, free, ok = own, t.freeAt(own), true
		// What the user picked is tried first, paused or not.
		if !free.After(t.Now) || !slices.Contains(t.tried, own) {
			return own, t.Now, true
		}
	}
	ownIsNear := ok && free.Sub(t.Now) <= ownModelWait
	var unsuited []api.Model
	for _, offer := range t.Of(member).chain() {
		switch until := t.freeAt(offer.Model); {
		case !usable(offer.Model), ownIsNear && !suits(offer, member):
		case until.After(t.Now):
			if !ok || until.Before(free) {
				best, free, ok = offer.Model, until, true
			}
		case suits(offer, member):
			return offer.Model, t.Now, true
		default:
			unsuited = append(unsuited, offer.Model)
		}
	}
	if len(unsuited) > 0 {
		return unsuited[0], t.Now, true
	}
	return best, free, ok
}

// retryModel returns the model for a plain continuation, which is the user's own once that is free again.
func (t *Turn) retryModel() api.Model {
	if own := t.OwnModel(); !t.isBarred(own) && !t.freeAt(own).After(t.Now) {
		return own
	}
	return t.Session.Models.Model
}
