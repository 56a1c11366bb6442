package recover

import (
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/classify"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine"
)

// Explanation is how a failure is judged.
type Explanation struct {
	// Action is "continue", "limit" or "stop".
	Action string
	// Rule names the rule that decided, and Cause says it in a few words.
	Rule, Cause string
	// Wait is the time to the reset that the provider stated, or 0.
	Wait time.Duration
	// NextModel marks a stop for this model alone, after which the fallback chain goes on.
	NextModel bool
}

// Explain judges a failure as a Supervisor with these settings would at now.
func Explain(settings config.Settings, failure api.Error, now time.Time) Explanation {
	verdict := engine.Rules(settings).Classify(failure, false, now)
	return Explanation{
		Action: string(verdict.Action), Rule: verdict.Rule, Cause: verdict.Cause, Wait: verdict.Wait,
		NextModel: verdict.Action == classify.Stop && verdict.ModelOnly && verdict.Matched,
	}
}
