package config

import (
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// Settings is everything that a user can change.
type Settings struct {
	Fallback Fallback
	Recover  Recover
	Status   Status
	Notify   Notify
}

// Fallback says when a turn moves to another model, and to which.
type Fallback struct {
	// Models is the chain of every agent that has no list of its own, without repeats.
	Models []api.Model
	// Variants holds the variant of each of Models whose entry names one.
	Variants map[api.Model]string
	// Agents holds the agents' own lists, by the agent's name. Read all three
	// through [Fallback.Chain], [Fallback.Variant] and [Fallback.All].
	Agents map[string]List
	// RetryMessage is the text of the message sent to the next model.
	RetryMessage string
	// Cooldown is how long a limited model rests, unless its provider states a reset.
	Cooldown time.Duration
	// Patterns are substrings of errors that trigger a fallback. They are kept
	// as written, never blank, and meant to match in any letter case.
	Patterns []string
	// Logging turns on rate-limit-fallback.log.
	Logging bool
	// InterruptAfter is how much of OpenCode's own retry waiting is sat out
	// while a fallback model is free. Negative means never interrupt.
	InterruptAfter time.Duration
	// On lists the kinds of failure that move a turn to the next model. Nil
	// means [OnLimit] alone, and an empty list leaves the choice to Patterns.
	On []Reason
}

// A Reason is a kind of failure for which a turn may move to another model.
type Reason string

// The values of [Fallback.On].
const (
	OnLimit   Reason = "limit"   // a rate limit or a used-up allowance
	OnOutage  Reason = "outage"  // the provider, or the way to it, is down
	OnHistory Reason = "history" // the provider rejects the session's history
	OnModel   Reason = "model"   // a model that has worked in the job is withdrawn
	OnBilling Reason = "billing" // the account has no credit
	OnAuth    Reason = "auth"    // the key or the login is refused
)

// Recover says how failed turns are resumed.
type Recover struct {
	Enabled bool
	// MaxAttempts limits recoveries in a row, and MaxPerPrompt all those of one
	// user prompt. Both are at least 1.
	MaxAttempts, MaxPerPrompt int
	// The backoff starts at BaseDelay and is capped at MaxDelay. MaxWait is the
	// longest wait for a limit's reset. All are positive.
	BaseDelay, MaxDelay, MaxWait time.Duration
	// Always and Never are the user's own error substrings, in the form of
	// [Fallback.Patterns].
	Always, Never []string
	// RestartOnCrash starts OpenCode again when it dies in the middle of a turn.
	RestartOnCrash bool
	// AfterExit goes on supervising a turn of OpenCode 2 after its TUI has quit.
	AfterExit bool
	// Unfinished nudges a model that ended its turn with no answer.
	Unfinished bool
	// StallAfter is how long a model may be silent before it is interrupted
	// and continued. 0 means that it never is.
	StallAfter time.Duration
	// StopLoops warns a model that repeats itself, and stops the turn if it goes on.
	StopLoops bool
	// MaxCost stops a job once it has cost this many dollars. 0 means no cap.
	MaxCost float64
	// MaxTokens stops a job once it has used this many tokens. 0 means no cap.
	MaxTokens int
	// MaxTime stops a job once it has run for this long. 0 means no cap.
	MaxTime time.Duration
	// KeepAwake holds off idle sleep while a turn runs or counts down.
	KeepAwake bool
}

// Status says what is displayed.
type Status struct {
	Enabled, ASCII, Toasts bool
	// RetryKey does what F5 does in OpenCode 2's TUI. It is in OpenCode's notation, such as "ctrl+y", or empty.
	RetryKey string
}

// Notify says how the user is called back.
type Notify struct {
	Terminal bool
	// Command is a program and its arguments. Empty means none.
	Command []string
}

// Default returns the settings that apply without any file.
func Default() Settings {
	return Settings{
		Fallback: Fallback{
			RetryMessage:   "go",
			Cooldown:       5 * time.Minute,
			Patterns:       []string{"rate limit", "usage limit", "too many requests", "quota exceeded", "overloaded"},
			InterruptAfter: 10 * time.Second,
			On:             []Reason{OnLimit, OnOutage, OnHistory, OnModel},
		},
		Recover: Recover{
			Enabled:        true,
			MaxAttempts:    10,
			MaxPerPrompt:   100,
			BaseDelay:      2 * time.Second,
			MaxDelay:       30 * time.Minute,
			MaxWait:        24 * time.Hour,
			RestartOnCrash: true,
			AfterExit:      true,
		},
		Status: Status{Enabled: true, Toasts: true},
		Notify: Notify{Terminal: true},
	}
}
