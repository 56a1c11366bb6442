package recover

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/classify"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/policy"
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
	// FallsBack says that the turn moves to a fallback model: at once, or for
	// the action "continue", if the outage goes on.
	FallsBack bool
	// Compacts marks a stop that is answered by compacting the session once and
	// continuing, unless OpenCode's automatic compaction is off.
	Compacts bool
	// Window is the length of the window that a limit names, or 0.
	Window time.Duration
	// NextStep is what the user can do if the turn fails for good.
	NextStep string
	// Consequence says in a sentence or two what is done about the turn.
	Consequence string
}

// Explain judges a failure as a Supervisor with these settings would at now.
func Explain(settings config.Settings, failure api.Error, now time.Time) Explanation {
	e := policy.Explain(settings, failure, now)
	return Explanation{
		Action: string(e.Action), Rule: e.Rule, Cause: e.Cause, NextStep: e.NextStep, Wait: e.Wait, Window: e.Window,
		NextModel: e.Action == classify.Stop && e.FallsBack, FallsBack: e.FallsBack, Compacts: e.Compacts, Consequence: e.Consequence,
	}
}

// DecodeFailure reads the JSON of an error of either generation of OpenCode, for [Explain].
func DecodeFailure(data []byte) (api.Error, error) {
	var wire struct {
		api.Error
		Type, Message *json.RawMessage
	}
	switch err := json.Unmarshal(data, &wire); {
	case err != nil:
		return api.Error{}, err
	case wire.Name != "":
		return wire.Error, nil
	case wire.Type != nil && wire.Message != nil:
		return classify.FromOpenCode2(data)
	}
	return api.Error{}, errors.New(`it has neither a "name", nor a "type" and a "message"`)
}
