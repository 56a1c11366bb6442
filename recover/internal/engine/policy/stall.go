package policy

import (
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/moment"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/track"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// silenceTimeout is how long a model may send nothing, or a tool run past its timeout, before the user is warned.
	silenceTimeout = 10 * time.Minute
	// untimedToolTimeout is the same for a tool that has no timeout.
	untimedToolTimeout = 30 * time.Minute
)

// StallWarningDelay is how long a model may be silent before that is shown.
func (p *Policy) StallWarningDelay() time.Duration {
	if after := p.Settings.Recover.StallAfter; after > 0 {
		return min(after, silenceTimeout)
	}
	return silenceTimeout
}

// AllowedSilence lengthens a limit on silence while a model writes a tool's input, which not every OpenCode reports as it comes.
func (t *Turn) AllowedSilence(limit time.Duration) time.Duration {
	if t.Session.AnyInFamily((*track.Session).WritesToolInput) {
		return max(limit, silenceTimeout)
	}
	return limit
}

// NextStall returns when the session counts as stalled if nothing changes, and the words for that. The time is zero for never.
func (t *Turn) NextStall() (at time.Time, warning string) {
	s := t.Session
	if since, silent := s.SilentSince(); silent {
		allowed := t.AllowedSilence(t.StallWarningDelay())
		return since.Add(allowed), "the model has sent nothing for " + Span(allowed)
	}
	for _, tool := range s.Tools() {
		if !tool.Running || tool.SessionID != "" || len(s.Requests) > 0 {
			continue
		}
		allowed, words := untimedToolTimeout, " has run for "+Span(untimedToolTimeout)
		if tool.Timeout > 0 {
			allowed, words = tool.Timeout+silenceTimeout, " is "+Span(silenceTimeout)+" past its timeout"
		}
		if due := moment.Later(tool.Since, s.ListeningSince).Add(allowed); at.IsZero() || due.Before(at) {
			at, warning = due, tool.Name+words
		}
	}
	return at, warning
}

// SilenceEndsAt returns when a silence that began at since should be interrupted, or the zero time.
func (t *Turn) SilenceEndsAt(since time.Time) time.Time {
	after := t.Settings.Recover.StallAfter
	if after == 0 || t.stalls >= maxSecondChances {
		return time.Time{}
	}
	return since.Add(t.AllowedSilence(after))
}

// ForSilence returns a remedy that interrupts a silent model and continues.
func (t *Turn) ForSilence(purpose Purpose) *Remedy {
	f := Trouble("stall", "the model went silent")
	return t.NewRemedy(purpose, f, Ending{State: status.Unfinished, Cause: f.Cause})
}
