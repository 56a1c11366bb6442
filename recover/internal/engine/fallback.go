package engine

import (
	"math"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/classify"
)

const (
	// shortestRest keeps a model that names a tiny wait from being picked again before any other.
	shortestRest = time.Second
	// fallbackRetries is how often a fallback is tried again while another model is free.
	fallbackRetries = 2
	// longestRest caps the doubling of rests.
	longestRest = 30 * time.Minute
)

// rest is the time for which no session is moved to a model.
type rest struct{ since, until time.Time }

func (e *Engine) offered(directory string, catalog api.Catalog) {
	// A server may offer thousands of models; only those of the chain matter.
	var offered []api.Model
	for _, model := range e.settings.Fallback.Models {
		warning := "fallback model " + model.String() + " is not offered by OpenCode"
		if slices.Contains(catalog.Models, model) {
			offered = append(offered, model)
			e.warnings = slices.DeleteFunc(e.warnings, func(w string) bool { return w == warning })
		} else if !slices.Contains(e.warnings, warning) {
			e.warnings = append(e.warnings, warning)
			e.act(Decision{Message: "fallback model skipped", Reason: "the server does not offer it", Model: model, Fallback: true})
		}
	}
	e.catalogs[directory] = api.Catalog{Models: offered, PinnedAgents: catalog.PinnedAgents}
	e.reviewAll()
}

// chain returns the fallback models that can be used in the turn's folder.
func (e *Engine) chain(t *turn) []api.Model {
	if catalog, ok := e.catalogs[t.Directory]; ok {
		return catalog.Models
	}
	return e.settings.Fallback.Models
}

// home returns the session's own model: the newest prompt's, unless we put that on a fallback.
func (e *Engine) home(t *turn) api.Model {
	current := t.Prompt.Asked.Model
	if t.Typed != nil && slices.Contains(e.settings.Fallback.Models, current) {
		return t.Typed.Asked.Model
	}
	return current
}

// movesOn reports whether a failure is one for the fallback chain.
func (e *Engine) movesOn(t *turn, f failure) bool {
	if len(e.chain(t)) == 0 {
		return false
	}
	// A compaction agent with a model of its own would not follow a switch.
	if reply := t.Current(); reply != nil && bool(reply.Summary) && t.Answered() && reply.Model != t.Prompt.Asked.Model {
		return false
	}
	switch verdict := f.verdict; verdict.Action {
	case classify.Limit:
		return true
	case classify.Stop:
		return verdict.ModelOnly && verdict.Matched || e.onFallback(t, f) && verdict.Rule != "never"
	}
	return false
}

// onFallback reports whether a failure is that of a model which we moved the turn to.
func (e *Engine) onFallback(t *turn, f failure) bool {
	return f.failed != e.home(t) && f.failed == t.Prompt.Asked.Model && t.Prompt != t.Typed
}

// fallbackIsDown reports whether to leave a fallback that fails with no limit: after
// a few tries if another model is free, and in any case before the turn is given up on it.
func (e *Engine) fallbackIsDown(t *turn, f failure) bool {
	if !e.onFallback(t, f) {
		return false
	}
	_, free, ok := e.bestModel(t, f.failed)
	limits := e.settings.Recover
	return ok && (t.faults >= limits.MaxAttempts || f.verdict.Wait > limits.MaxWait || t.faults >= fallbackRetries && !free.After(e.now))
}

// setAside rests the failed model, or bars it from this turn if it failed for good.
func (e *Engine) setAside(t *turn, f failure) {
	if !slices.Contains(t.tried, f.failed) {
		t.tried = append(t.tried, f.failed)
	}
	if f.failed == e.home(t) {
		t.leftFor = f.verdict.Cause
	}
	if f.verdict.Action == classify.Stop {
		t.barred = append(t.barred, f.failed)
		return
	}
	cooldown := max(e.settings.Fallback.Cooldown, shortestRest)
	length := cooldown
	if f.verdict.Wait > 0 {
		length = max(f.verdict.Wait, shortestRest)
	}
	if extra := t.limits + 1 - e.settings.Recover.MaxAttempts; extra > 0 {
		length = max(length, grow(min(length, cooldown), math.Pow(2, float64(min(extra, 64))), longestRest))
	}
	// A cooldown is a guess, and shortens no rest that a provider has stated.
	if until := e.now.Add(length); f.verdict.Wait > 0 || until.After(e.rests[f.failed].until) {
		e.rests[f.failed] = rest{since: e.now, until: until}
	}
}

// bestModel returns the first model that is free, the session's own before the
// chain, or else the one whose rest ends first. ok is false if all are barred or left out.
func (e *Engine) bestModel(t *turn, leftOut ...api.Model) (best api.Model, free time.Time, ok bool) {
	home := e.home(t)
	for _, model := range slices.Concat([]api.Model{home}, e.chain(t)) {
		if slices.Contains(t.barred, model) || slices.Contains(leftOut, model) {
			continue
		}
		until := e.rests[model].until
		// What the user picked is tried first, resting or not.
		if !until.After(e.now) || model == home && !slices.Contains(t.tried, home) {
			return model, e.now, true
		}
		if !ok || until.Before(free) {
			best, free, ok = model, until, true
		}
	}
	return best, free, ok
}

// retryModel returns the model for a plain retry: the session's own once it is free again.
func (e *Engine) retryModel(t *turn) api.Model {
	if home := e.home(t); !slices.Contains(t.barred, home) && !e.rests[home].until.After(e.now) {
		return home
	}
	return t.Prompt.Asked.Model
}

func (e *Engine) planFallback(t *turn, f failure) {
	e.setAside(t, f)
	if t.failingSince.IsZero() {
		t.failingSince = e.now
	}
	model, free, ok := e.bestModel(t)
	switch {
	case !ok:
		e.giveUp(t, f.verdict.Rule, f.verdict.Cause+"; no fallback model is left", f.detail)
	case free.After(e.now) && free.Sub(t.failingSince) > e.settings.Recover.MaxWait:
		e.giveUpWaiting(t, f, free)
	default:
		p := e.newPlan(t, f)
		p.model, p.due = model, free
		e.switchModel(t)
	}
}

// switchModel counts and announces the plan as a move along the chain.
func (e *Engine) switchModel(t *turn) {
	t.limits++
	t.spent++
	t.plan.chained, t.plan.attempt = true, t.limits
	e.announce(t, Decision{Message: "Failure detected, switching to fallback", Fallback: true})
}
