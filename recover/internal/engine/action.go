package engine

import (
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// Action is one of the types in this file.
type Action interface{ action() }

// Ref names the session that a request is about, and goes back with its answer.
type Ref struct {
	Directory, SessionID string
	request              int
}

type (
	// Probe asks for a fresh read. With a Subagent, the Reading's status is to be that session's.
	Probe struct {
		Ref
		Subagent string
	}
	// Post sends a prompt.
	Post struct {
		Ref
		Prompt api.Prompt
		// Fallback marks a move along the fallback chain.
		Fallback bool
	}
	// Compact tries a failed compaction again.
	Compact struct {
		Ref
		Model api.Model
		Auto  bool
	}
	// Abort ends OpenCode's own retry wait.
	Abort struct{ Ref }
	// Announce tells the other wrappers of a cancel.
	Announce struct {
		Ref
		Cancel api.Cancel
	}
	// Publish tells wrappers that join later of a countdown, or of its end.
	Publish struct {
		Ref
		Countdown api.Countdown
	}
	// Toast shows a notice inside OpenCode.
	Toast struct {
		Directory string
		Toast     api.Toast
	}
	// Decision is a line for the log. It holds no provider's or user's text.
	Decision struct {
		Message, SessionID, Rule, Reason string
		Attempt                          int
		Wait                             time.Duration
		Model                            api.Model
		// Fallback marks the lines that belong in the fallback log too.
		Fallback bool
	}
)

func (Probe) action()    {}
func (Post) action()     {}
func (Compact) action()  {}
func (Abort) action()    {}
func (Announce) action() {}
func (Publish) action()  {}
func (Toast) action()    {}
func (Decision) action() {}
