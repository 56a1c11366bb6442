package policy

import (
	"slices"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/moment"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/classify"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// shortestPause keeps a model that names a tiny wait from being picked again before any other.
	shortestPause = time.Second
	// longestPause caps the doubling of pauses.
	longestPause = 30 * time.Minute
)

// pause is the time for which no turn is moved to a model. All sessions share it.
type pause struct {
	since, until time.Time
	// stated means that the provider named the time, so that it is no guess of ours.
	stated bool
	// limit is set if the model is paused for a limit. Its Until leaves out the margin that until has.
	limit status.Limit
}

// Limits returns the limits that have yet to end.
func (p *Policy) Limits() (limits []status.Limit) {
	for _, pause := range p.pauses {
		if pause.limit.Until.After(p.Now) {
			limits = append(limits, pause.limit)
		}
	}
	slices.SortFunc(limits, func(a, b status.Limit) int { return strings.Compare(a.Model.String(), b.Model.String()) })
	return limits
}

// pauseFor returns a pause for a failure that lasts until a time.
func (p *Policy) pauseFor(f Failure, model api.Model, until time.Time, stated bool) pause {
	made := pause{since: p.Now, until: until, stated: stated}
	if f.IsLimit() {
		made.limit = status.Limit{Model: model, Cause: f.Cause, Since: p.Now, Until: until, Stated: stated}
	}
	return made
}

// SetAside pauses the model that failed, or bars it from this turn if it failed for good.
func (t *Turn) SetAside(f Failure) {
	if !slices.Contains(t.tried, f.FailedModel) {
		t.tried = append(t.tried, f.FailedModel)
	}
	if f.FailedModel == t.OwnModel() {
		t.LeftFor, t.OwnModelBack = &f, time.Time{}
		if f.Wait > 0 && f.Action != classify.Stop && t.ownFailures <= maxWrongWaits {
			t.OwnModelBack = t.Now.Add(f.Wait)
		}
	}
	longOutage := f.Action == classify.Continue && (t.outageHasLasted(f) || f.lasting)
	switch {
	case f.IsLimit(), longOutage:
		t.pauseModel(f)
	case f.Action == classify.Stop && t.ShouldFallBack(f):
		t.barred = append(t.barred, f.FailedModel)
		if f.Kind == classify.KindAuth {
			t.barredProviders = append(t.barredProviders, f.FailedModel.ProviderID)
		}
	}
}

func (t *Turn) pauseModel(f Failure) {
	maxAttempts := t.Settings.Recover.MaxAttempts
	cooldown := max(t.Settings.Fallback.Cooldown, shortestPause)
	stated := f.Wait > 0 && !f.waitDoubted
	length := max(f.Wait, shortestPause)
	if !stated {
		length = max(length, cooldown, min(f.Window/time.Duration(maxAttempts), longestPause))
	}
	if extraMoves := t.moves + 1 - maxAttempts; extraMoves > 0 {
		length = max(length, Doubled(min(length, cooldown), extraMoves, longestPause))
	}
	// A guess shortens no pause.
	if until := t.Now.Add(length); stated || until.After(t.pauses[f.FailedModel].until) {
		made := t.pauseFor(f, f.FailedModel, until, stated)
		made.until = until.Add(f.Margin)
		t.pauses[f.FailedModel], t.PausesChanged = made, true
	}
}

// modelWorked ends a model's pause, if a request that began during the pause has succeeded.
func (p *Policy) modelWorked(model api.Model, began time.Time) {
	if pause, ok := p.pauses[model]; ok && began.After(pause.since) {
		delete(p.pauses, model)
		p.PausesChanged = true
	}
}

// freeAt returns when the turn may next use a model.
func (t *Turn) freeAt(model api.Model) time.Time {
	if reset := t.resets[model]; reset.binds {
		return moment.Later(t.pauses[model].until, reset.at)
	}
	return t.pauses[model].until
}

func (t *Turn) isBarred(model api.Model) bool {
	return slices.Contains(t.barred, model) || slices.Contains(t.barredProviders, model.ProviderID)
}
