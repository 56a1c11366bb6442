package engine

import (
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/classify"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

const (
	// shortestPause keeps a model that names a tiny wait from being picked again before any other.
	shortestPause = time.Second
	// longestPause caps the doubling of pauses.
	longestPause = 30 * time.Minute
	// ownModelWait is how long a turn waits for its own model rather than go to one that is too small for it.
	ownModelWait = 2 * time.Minute
	// An outage moves a turn at this failure in a row. A fallback is left at the other, whatever its trouble.
	outageFailures, fallbackFailures = 2, 3
)

// pause is the time for which no turn is moved to a model. All sessions share it.
type pause struct {
	since, until time.Time
	// stated means that the provider named the time, so that it is no guess of ours.
	stated bool
}

// ownModel returns the model that the user chose. A plugin's prompt on a model outside the chain counts as a choice.
func (e *Engine) ownModel(s *session) api.Model {
	if s.models.Borrowed || slices.Contains(e.settings.Fallback.Models, s.models.Model) || s.leftFor != nil {
		return s.models.Own
	}
	return s.models.Model
}

// onFallback reports whether a failure is that of a model which we moved the turn to.
func (e *Engine) onFallback(s *session, f failure) bool {
	return f.model != e.ownModel(s) && f.model == s.models.Model
}

// shouldFallBack reports whether this failure moves the turn to another model.
func (e *Engine) shouldFallBack(s *session, f failure) bool {
	if len(e.chain(s)) == 0 || f.keepsModel {
		return false
	}
	wanted := f.FallsBack(e.settings.Fallback)
	switch f.Action {
	case classify.Limit:
		return wanted || e.onFallback(s, f)
	case classify.Stop:
		return wanted || e.onFallback(s, f) && f.Kind != classify.KindRequest && f.Kind != classify.KindOverflow && f.Rule != "never"
	}
	return f.lasting || wanted && e.outageHasLasted(f) || e.onFallback(s, f) && f.inARow >= fallbackFailures
}

// outageHasLasted reports whether a transient failure has cost, or would cost, more time than is sat out.
func (e *Engine) outageHasLasted(f failure) bool {
	after := e.settings.Fallback.InterruptAfter
	return f.inARow >= outageFailures || after >= 0 && max(f.waited, f.Wait) > after
}

// setAside pauses the model that failed, or bars it from this turn if it failed for good.
func (e *Engine) setAside(s *session, f failure) {
	if !slices.Contains(s.tried, f.model) {
		s.tried = append(s.tried, f.model)
	}
	if f.model == e.ownModel(s) {
		s.leftFor, s.ownBack = &f, time.Time{}
		if f.Wait > 0 && f.Action != classify.Stop && s.ownFailures <= maxWrongWaits {
			s.ownBack = e.now.Add(f.Wait)
		}
	}
	switch {
	case f.Action == classify.Limit, f.Action == classify.Continue && (e.outageHasLasted(f) || f.lasting):
		e.pauseModel(s, f)
	case f.Action == classify.Stop && e.shouldFallBack(s, f):
		s.barred = append(s.barred, f.model)
		if f.Kind == classify.KindAuth {
			s.barredProviders = append(s.barredProviders, f.model.ProviderID)
		}
	}
}

func (e *Engine) pauseModel(s *session, f failure) {
	limits := e.settings.Recover
	cooldown := max(e.settings.Fallback.Cooldown, shortestPause)
	stated := f.Wait > 0 && !f.waitDoubted
	length := max(f.Wait, shortestPause)
	if !stated {
		length = max(length, cooldown, min(f.Window/time.Duration(limits.MaxAttempts), longestPause))
	}
	if extra := s.moves + 1 - limits.MaxAttempts; extra > 0 {
		length = max(length, doubled(min(length, cooldown), extra, longestPause))
	}
	// A guess shortens no pause.
	if until := e.now.Add(length); stated || until.After(e.pauses[f.model].until) {
		e.pauses[f.model], e.sharedChange = pause{since: e.now, until: until, stated: stated}, true
	}
}

// modelWorked ends a model's pause, if a request that began during it has succeeded.
func (e *Engine) modelWorked(model api.Model, began time.Time) {
	if pause, ok := e.pauses[model]; ok && began.After(pause.since) {
		delete(e.pauses, model)
		e.sharedChange = true
	}
}

func (s *session) isBarred(model api.Model) bool {
	return slices.Contains(s.barred, model) || slices.Contains(s.barredProviders, model.ProviderID)
}

// suits reports whether a model can read the whole session.
func (s *session) suits(offer fact.Offer) bool {
	return (offer.Window == 0 || offer.Window > s.contextTokens) && (offer.SeesImages || !s.hasImages)
}

// nextModel returns the model that a failure moves the turn to, and when that is
// free. ok is false if the turn is to be tried again where it is, or not at all.
//
// After a limit the turn waits for whichever model is free first. After an outage
// it moves only to one that is free now and has not failed in this streak, so that
// an outage of them all ends after the usual number of attempts.
func (e *Engine) nextModel(s *session, f failure) (model api.Model, free time.Time, ok bool) {
	switch {
	case !e.shouldFallBack(s, f):
		return model, free, false
	case f.Action == classify.Continue && !f.lasting:
		model, free, ok = e.bestModel(s, s, append([]api.Model{f.model}, s.failedOn...)...)
		return model, free, ok && !free.After(e.now)
	}
	return e.bestModel(s, s)
}

// bestModel returns the best model for member, which is s or a subagent that
// follows it, and when that is free. ok is false if all are barred or left out.
func (e *Engine) bestModel(s, member *session, leftOut ...api.Model) (best api.Model, free time.Time, ok bool) {
	own := e.ownModel(s)
	usable := func(model api.Model) bool { return !s.isBarred(model) && !slices.Contains(leftOut, model) }
	if usable(own) {
		best, free, ok = own, e.pauses[own].until, true
		// What the user picked is tried first, paused or not.
		if !free.After(e.now) || !slices.Contains(s.tried, own) {
			return own, e.now, true
		}
	}
	ownIsNear := ok && free.Sub(e.now) <= ownModelWait
	var lesser []api.Model
	for _, offer := range e.chain(s) {
		switch until := e.pauses[offer.Model].until; {
		case !usable(offer.Model), ownIsNear && !member.suits(offer):
		case until.After(e.now):
			if !ok || until.Before(free) {
				best, free, ok = offer.Model, until, true
			}
		case member.suits(offer):
			return offer.Model, e.now, true
		default:
			lesser = append(lesser, offer.Model)
		}
	}
	if len(lesser) > 0 {
		return lesser[0], e.now, true
	}
	return best, free, ok
}

// retryModel returns the model for a plain continuation: the user's own once it is free again.
func (e *Engine) retryModel(s *session) api.Model {
	if own := e.ownModel(s); !s.isBarred(own) && !e.pauses[own].until.After(e.now) {
		return own
	}
	return s.models.Model
}

// movesAlongChain reports whether a plan is a move along the chain, be it to the model that failed.
func (e *Engine) movesAlongChain(s *session, p *plan) bool {
	return p.purpose == retry && e.shouldFallBack(s, p.failure) && (p.model != p.failure.model || p.Action == classify.Limit)
}

// giveBack returns the user's own model to a session that a fallback took it from, or removes a stray mark.
func (e *Engine) giveBack(s *session) {
	if s.giveBackAsked {
		return
	}
	if s.models.Borrowed {
		e.note(s, Decision{Message: "giving the user's model back", Model: s.models.Own, Fallback: true})
	}
	s.giveBackAsked = true
	e.startSessionErrand(s, giveBackJob, fact.GiveBack{})
}

// giveBackAtReset does so in a running turn, for its next step, once the reset that the own model stated has passed.
func (e *Engine) giveBackAtReset(s *session) {
	fallbackAnswers := s.running() && s.working.Model == s.models.Model
	if fallbackAnswers && e.acts(s) && !s.ownBack.IsZero() && e.reached(s, s.ownBack) && s.models.Borrowed {
		e.giveBack(s)
	}
}
