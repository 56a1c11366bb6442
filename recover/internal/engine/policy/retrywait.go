package policy

import (
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/moment"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/track"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

const (
	// InterruptMargin is how much of a retry wait must be left. An interrupt is
	// unconditional, so one that came late would cut a model off as it streams.
	InterruptMargin = time.Second
	// switchSlack is how much longer than fallback.interruptAfterMs the waits may
	// come to, where a switch of the model can do in place of an interrupt.
	switchSlack = 2 * time.Second
	// SubagentSettleDelay lets a parent's stream deliver its further tool calls before it is interrupted.
	SubagentSettleDelay = time.Second
)

// Follows reports whether member, which is in a retry wait, runs on whatever model the turn is moved to.
func (t *Turn) Follows(member *track.Session) bool {
	if member == t.Session {
		return true
	}
	catalog := t.catalog()
	hasOwnModel := catalog == nil || member.Wait.Model != t.Session.Models.Model || slices.Contains(catalog.PinnedAgents, member.Prompt.Agent)
	return !hasOwnModel && slices.Equal(t.Of(member).fallbacks(), t.fallbacks())
}

// ModelForWait returns the model that member, which is in a retry wait, can move to, and when that is free.
func (t *Turn) ModelForWait(member *track.Session) (model api.Model, free time.Time, ok bool) {
	// Another session may have ended the failed model's pause, but not this wait.
	leftOut := []api.Model{member.Wait.Model}
	// A subagent with a model of its own was not meant to run on the user's.
	if own := t.OwnModel(); !t.Follows(member) && !t.Of(member).IsFallback(own) {
		leftOut = append(leftOut, own)
	}
	model, free, ok = t.bestModel(member, leftOut...)
	// An outage's backoff does not say when the model will be back. A limit's wait, or a stated one, does.
	f := t.Of(member).WaitFailure
	soonBack := (member.Wait.Stated || f.IsLimit()) && f.waited <= ownModelWait
	unsuited := slices.ContainsFunc(t.Of(member).chain(), func(offer fact.Offer) bool { return offer.Model == model && !suits(offer, member) })
	return model, free, ok && !(soonBack && unsuited)
}

// ModelForLongWait is ModelForWait, for a wait that is worth an interrupt and has time left for one.
func (t *Turn) ModelForLongWait(member *track.Session) (model api.Model, free time.Time, ok bool) {
	model, free, ok = t.ModelForWait(member)
	waiter := t.Of(member)
	return model, free, ok && waiter.waitIsLong() && t.ShouldFallBack(waiter.WaitFailure) && InTimeFor(member.Wait, free)
}

// InTimeFor reports whether an interrupt at that time is sure to fall inside the wait.
func InTimeFor(wait *fact.WaitingToRetry, at time.Time) bool {
	return at.Before(wait.Next.Add(-InterruptMargin))
}

// waitIsLong reports whether the waits for one failure, the present one included, are more than is sat out.
func (t *Turn) waitIsLong() bool {
	satOut, wait := t.Settings.Fallback.InterruptAfter, t.Session.Wait
	if satOut < 0 {
		return false
	}
	if wait.Switchable && wait.Next.Sub(t.Now) <= satOut {
		satOut += switchSlack
	}
	return t.WaitFailure.waited > satOut
}

// WaitsEndAt returns when the retry waits that hold up the turn should be interrupted, or the zero time.
func (t *Turn) WaitsEndAt() (at time.Time) {
	waiters := t.Session.Waiters()
	for _, member := range waiters {
		_, free, ok := t.ModelForLongWait(member)
		if !ok {
			return time.Time{}
		}
		if at = moment.Later(at, free); member != t.Session {
			at = moment.Later(at, t.Session.Heard.Add(SubagentSettleDelay))
		}
	}
	if slices.ContainsFunc(waiters, func(member *track.Session) bool { return !InTimeFor(member.Wait, at) }) {
		return time.Time{}
	}
	return at
}
