package engine

import (
	"errors"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/classify"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// switchSlack is how much longer than fallback.interruptAfterMs the waits may
	// come to, where a switch of the model can do in place of an interrupt.
	switchSlack = 2 * time.Second
	// subagentSettleDelay lets a parent's stream deliver its further tool calls before it is interrupted.
	subagentSettleDelay = time.Second
)

// retryWait is a retry wait of OpenCode's, with its failure judged.
type retryWait struct {
	fact.WaitingToRetry
	failure failure
	// switchedTo is the model that we have asked for its next try.
	switchedTo api.Model
}

// waiters returns the sessions whose retry waits are all that the turn waits
// for: the turn's own, or every one of its subagents. Otherwise it returns none.
func (s *session) waiters() (waiters []*session) {
	if s.anyInFamily((*session).unsafeToInterrupt) {
		return nil
	}
	if s.wait != nil {
		return []*session{s}
	}
	for _, tool := range s.tools() {
		child := s.child(tool.SessionID)
		// A command's subagent was not called by the model, which therefore cannot resume it.
		if child == nil || child.wait == nil || s.prompt.Command {
			return nil
		}
		waiters = append(waiters, child)
	}
	return waiters
}

// follows reports whether a session runs on whatever model the turn is moved to.
func (e *Engine) follows(s, member *session) bool {
	catalog := e.catalog(s)
	return member == s || catalog != nil && member.wait.Model == s.models.Model && !slices.Contains(catalog.PinnedAgents, member.prompt.Agent)
}

// modelForWait returns the model that a waiting session can move to, and when that is free.
func (e *Engine) modelForWait(s, member *session) (model api.Model, free time.Time, ok bool) {
	// Another session may have ended the failed model's pause, but not this wait.
	leftOut := []api.Model{member.wait.Model}
	if !e.follows(s, member) {
		// A subagent with a model of its own was not meant to run on the user's.
		if own := e.ownModel(s); !slices.Contains(e.settings.Fallback.Models, own) {
			leftOut = append(leftOut, own)
		}
	}
	model, free, ok = e.bestModel(s, member, leftOut...)
	// An outage's backoff does not say when the model will be back. A limit's wait, or a stated one, does.
	soonBack := (member.wait.Stated || member.wait.failure.Action == classify.Limit) && member.wait.failure.waited <= ownModelWait
	lesser := slices.ContainsFunc(e.chain(s), func(offer fact.Offer) bool { return offer.Model == model && !member.suits(offer) })
	return model, free, ok && !(soonBack && lesser)
}

// isLong reports whether the waits for one failure, the present one included, are more than is sat out.
func (e *Engine) isLong(wait *retryWait) bool {
	after := e.settings.Fallback.InterruptAfter
	if wait.Switchable && wait.Next.Sub(e.now) <= after {
		after += switchSlack
	}
	return e.settings.Fallback.InterruptAfter >= 0 && wait.failure.waited > after
}

// waitEndsAt returns when the engine means to end the turn's retry waits, or the zero time.
func (e *Engine) waitEndsAt(s *session) (at time.Time) {
	if !e.settings.Recover.Enabled {
		return at
	}
	for _, member := range s.waiters() {
		_, free, ok := e.modelForWait(s, member)
		if !ok || !e.isLong(member.wait) || !e.shouldFallBack(s, member.wait.failure) {
			return time.Time{}
		}
		if at = latest(at, free); member != s {
			at = latest(at, s.heard.Add(subagentSettleDelay))
		}
	}
	for _, member := range s.waiters() {
		if !at.Before(member.wait.Next.Add(-interruptMargin)) {
			return time.Time{}
		}
	}
	return at
}

// againstWait plans to end long retry waits when another model is free. A message alone would only queue behind them.
func (e *Engine) againstWait(s *session) *plan {
	if at := e.waitEndsAt(s); at.IsZero() || !e.catalogTried(s) || !e.reached(s, at) {
		return nil
	}
	return e.endingWaits(s, retry)
}

// endingWaits returns a plan that interrupts the turn's waits, and moves each waiting session to a free model if there is one.
func (e *Engine) endingWaits(s *session, purpose purpose) *plan {
	waiters := s.waiters()
	f := waiters[0].wait.failure
	p := e.newPlan(s, purpose, f, f.ending())
	p.waits = map[string]time.Time{}
	for _, member := range waiters {
		p.waits[member.id] = member.wait.Next
		model, free, ok := e.modelForWait(s, member)
		if !ok || free.After(e.now) {
			model = member.wait.Model
		}
		follows := e.follows(s, member)
		if follows {
			p.model = model
		}
		if member != s {
			p.subagents = append(p.subagents, &subagent{
				Subagent: fact.Subagent{SessionID: member.id, Model: model},
				delegate: !follows && !member.wait.Switchable && model != member.wait.Model,
			})
		}
	}
	return p
}

// switchWaits moves the next try of each wait that allows it to a free model, which takes no interrupt.
func (e *Engine) switchWaits(s *session) {
	if !e.settings.Recover.Enabled || !e.acts(s) || s.stoppedByUser || !e.reached(s, s.escapedAt.Add(escapeWindow)) {
		return
	}
	for member := range s.family() {
		wait := member.wait
		if wait == nil || !wait.Switchable || wait.switchedTo != (api.Model{}) || member.models.Model != wait.Model ||
			s.spent >= e.settings.Recover.MaxPerPrompt || !e.shouldFallBack(s, wait.failure) || !e.catalogTried(s) {
			continue
		}
		// If the waits are about to be interrupted, that moves them too.
		if at := e.waitEndsAt(s); e.role(s) == Leader && at.After(e.now) && at.Sub(e.now) <= subagentSettleDelay {
			continue
		}
		if model, free, ok := e.modelForWait(s, member); ok && free.Before(wait.Next) && e.reached(s, free) {
			wait.switchedTo = model
			e.countFailure(s, &wait.failure)
			s.moves++
			p := e.newPlan(s, retry, wait.failure, ending{})
			p.model, p.attempt, p.due = model, s.moves, wait.Next
			e.announce(s, p)
			e.send(member, fact.Switch{From: wait.Model, To: model, Line: takesOver(model, wait.failure)})
		}
	}
}

// switched takes the answer to a Switch. One that failed is tried again at the next wait.
func (e *Engine) switched(member *session, err error) {
	switch {
	case err == nil:
		member.root().recoveries++
		member.waited = 0
	case !errors.Is(err, fact.ErrMovedOn):
		e.recordFailure(member.root(), status.Failure{Cause: "the model could not be switched", Response: "OpenCode retries"})
	}
}

func takesOver(model api.Model, f failure) string {
	return "🔄 " + model.String() + " takes over · " + f.Cause + " on " + f.model.String()
}
