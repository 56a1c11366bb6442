package status

import (
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// Event is one entry in the story of a turn.
//
// One with neither a Step nor a Failure says that the turn has begun, has got
// another title, model, deadline or warning, or has passed between working,
// waiting for a provider, waiting for the user and an end.
type Event struct {
	At time.Time
	// Session is the top-level session as it stands after the event.
	Session Session
	Step    *Step
	Failure *Failure
}

// Step is one finished request to a model, a subagent's too, with its tools.
type Step struct {
	Model api.Model
	Began time.Time
	// Input and Output count tokens. Cost is in dollars.
	Input, Output int
	Cost          float64
	// Files are those that its tools changed.
	Files []string
}

// Failure is something that went wrong, and what was done about it. Its texts
// are our own words, never a provider's.
type Failure struct {
	Model api.Model
	// Response is a few words such as "OpenCode retries in 4s" or "moved to openai/gpt-5".
	Cause, Response string
	// RepeatsTools means that OpenCode retries a step whose tools have already run, so they may run twice.
	RepeatsTools bool
}
