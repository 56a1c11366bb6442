package engine

import (
	"slices"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// silenceTimeout is how long a model may send nothing, or a tool run past its timeout, before the user is warned.
	silenceTimeout = 10 * time.Minute
	// untimedToolTimeout is the same for a tool that has no timeout.
	untimedToolTimeout = 30 * time.Minute
	silentModel        = "the model went silent"
)

// stallWarningDelay is how long a model may be silent before that is shown.
func (e *Engine) stallWarningDelay() time.Duration {
	if after := e.settings.Recover.StallAfter; after > 0 {
		return min(after, silenceTimeout)
	}
	return silenceTimeout
}

// restartStallClocks is for after a time in which a model could not have been heard.
func (e *Engine) restartStallClocks() {
	e.sharedChange = true
	for _, s := range e.sessions {
		s.clockStart = e.now
	}
}

// silentSince returns since when the session has waited for its model to send
// something. ok is false if it waits for anything else: a tool, the user or a retry.
func (s *session) silentSince() (since time.Time, ok bool) {
	toolRuns := slices.ContainsFunc(s.tools(), func(tool fact.Tool) bool { return tool.Running })
	return latest(s.heard, s.clockStart), s.started && s.wait == nil && len(s.requests) == 0 && !toolRuns
}

// allowSilence lengthens a limit on silence while a model writes a tool's input, which not every OpenCode reports as it comes.
func (s *session) allowSilence(limit time.Duration) time.Duration {
	if s.anyInFamily(func(member *session) bool {
		return slices.ContainsFunc(member.tools(), func(tool fact.Tool) bool { return !tool.Running })
	}) {
		return max(limit, silenceTimeout)
	}
	return limit
}

// nextStall returns when the session counts as stalled if nothing changes, and the words for that. The time is zero for never.
func (e *Engine) nextStall(s *session) (at time.Time, warning string) {
	if since, ok := s.silentSince(); ok {
		allowed := s.allowSilence(e.stallWarningDelay())
		return since.Add(allowed), "the model has sent nothing for " + span(allowed)
	}
	// A development server never ends, so without this nobody would hear that the model has finished.
	if s.onlyShellsRemain() && !s.old() {
		return latest(s.endedAt, s.clockStart).Add(untimedToolTimeout), "the model has finished, but a background command still runs after " + span(untimedToolTimeout)
	}
	for _, tool := range s.tools() {
		if !tool.Running || tool.SessionID != "" || len(s.requests) > 0 {
			continue
		}
		allowed, words := untimedToolTimeout, " has run for "+span(untimedToolTimeout)
		if tool.Timeout > 0 {
			allowed, words = tool.Timeout+silenceTimeout, " is "+span(silenceTimeout)+" past its timeout"
		}
		if due := latest(tool.Since, s.clockStart).Add(allowed); at.IsZero() || due.Before(at) {
			at, warning = due, tool.Name+words
		}
	}
	return at, warning
}

// stallWarning says how the turn has stalled, or returns "".
func (e *Engine) stallWarning(s *session) string {
	for member := range s.family() {
		if at, warning := e.nextStall(member); e.online() && !at.IsZero() && !at.After(e.now) {
			return warning
		}
	}
	return ""
}

// wakeForStalls asks for a review when the snapshot will first show a stall.
func (e *Engine) wakeForStalls(s *session) {
	for member := range s.family() {
		at, _ := e.nextStall(member)
		e.reached(s, at)
	}
}

// allSilentSince returns since when every model that the turn waits for has been
// silent. ok is false if anything else goes on, which an interrupt would end too.
func (s *session) allSilentSince() (since time.Time, ok bool) {
	if s.anyInFamily((*session).unsafeToInterrupt) || s.prompt.Command && len(s.tools()) > 0 {
		return since, false
	}
	for member := range s.family() {
		if from, silent := member.silentSince(); silent {
			since, ok = latest(since, from), true
		} else if member.wait != nil {
			return since, false
		}
	}
	return since, ok
}

func (e *Engine) againstStall(s *session) *plan {
	if since, ok := s.allSilentSince(); !ok || !e.stallIsDue(s, since) {
		return nil
	}
	return e.endingStall(s, unstall)
}

// stallIsDue reports whether a silence that began at since is to be interrupted now.
func (e *Engine) stallIsDue(s *session, since time.Time) bool {
	after := e.settings.Recover.StallAfter
	return after > 0 && s.stalls < maxSecondChances && e.reached(s, since.Add(s.allowSilence(after)))
}

// endingStall returns a plan that interrupts a silent turn and continues it.
func (e *Engine) endingStall(s *session, purpose purpose) *plan {
	f := ownFailure("stall", silentModel)
	p := e.newPlan(s, purpose, f, ending{state: status.Unfinished, cause: f.Cause})
	for _, child := range s.children {
		if child.running() {
			p.subagents = append(p.subagents, &subagent{Subagent: fact.Subagent{SessionID: child.id, Model: child.models.Model}})
		}
	}
	return p
}

// span writes a length of time without the zero units at its end: "3h" and not "3h0m0s".
func span(d time.Duration) string {
	return strings.Replace(strings.Replace(d.String(), "h0m0s", "h", 1), "m0s", "m", 1)
}
