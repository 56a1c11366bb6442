package policy

import (
	"fmt"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/classify"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/track"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// Explanation is what becomes of a turn at its first failure.
type Explanation struct {
	classify.Verdict
	// FallsBack means that it moves to a fallback model, at once or if an outage goes on.
	FallsBack, Compacts bool
	// Consequence says in a sentence or two what is done.
	Consequence string
}

// Explain plays a failure through the judgements that a real turn gets.
func Explain(settings config.Settings, failure api.Error, now time.Time) Explanation {
	own := api.Model{ProviderID: "the user's", ModelID: "own"}
	p := New(settings)
	p.Now = now
	t := p.Of(&track.Session{Models: fact.ModelSet{Model: own, Own: own}, End: &fact.TurnEnded{Outcome: fact.Failed, Error: failure, Model: own}})
	r := t.ForFailure()
	explained := Explanation{Verdict: r.Verdict}
	if !settings.Recover.Enabled {
		explained.Consequence = "Nothing is retried, since recover.enabled is false."
		return explained
	}
	explained.FallsBack, explained.Compacts = r.FallsBack(settings.Fallback), r.Purpose == Compact
	nextStep := " Next step: " + r.NextStep + "."
	_, allowed := t.Charge(r)
	switch {
	case explained.Compacts:
		explained.Consequence = "The session is compacted once and continued, unless OpenCode's automatic compaction is off."
	case r.NextModel != own:
		explained.Consequence = "The turn moves to the next free fallback model."
	case r.Action == classify.Stop:
		explained.Consequence = "The turn is not retried." + nextStep
	case !allowed:
		explained.Consequence = "The turn is not retried, since the wait is beyond recover.maxWaitMs." + nextStep
	case explained.FallsBack:
		explained.Consequence = "The turn is resumed, and moves to the next free fallback model if the outage goes on."
	case r.Wait == 0 && r.Window > 0:
		explained.Consequence = fmt.Sprintf("The tries are spread over the limit's window of %g hours, or recover.maxWaitMs if that is less.", r.Window.Hours())
	case r.IsLimit():
		explained.Consequence = "The turn is resumed after a wait."
	default:
		explained.Consequence = "The turn is resumed."
	}
	return explained
}
