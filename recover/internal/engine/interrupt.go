package engine

import (
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/activity"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

const (
	// abortMargin is how much of OpenCode's wait must be left. An abort is
	// unconditional: one that came late would cut a model off as it streams.
	abortMargin = time.Second
	// abortSettle lets the idle event of a user's abort, right around ours, come in.
	abortSettle = 300 * time.Millisecond
	// abortPatience is how long our abort may take to show.
	abortPatience = time.Minute
)

// parkedWait is a retry wait of OpenCode's, judged once.
type parkedWait struct {
	failure
	next api.Millis
	// movesOn means that it is one for the fallback chain, and refused that a
	// fresh read has spoken against ending it.
	movesOn, refused bool
	quietUntil       time.Time
}

// parkedUnder returns the session whose retry wait is all that the turn waits
// for: the turn's own, or that of its one subagent. Otherwise it returns nil.
func (e *Engine) parkedUnder(t *turn) *activity.Session {
	if t.Reply == nil || t.Reply.Completed() || len(t.Requests) > 0 {
		return nil
	}
	parked := t.Session
	if t.Status.Type != api.Retry {
		open := slices.DeleteFunc(slices.Clone(t.Reply.Tools), func(tool *activity.Tool) bool { return !tool.Open() })
		if len(open) != 1 {
			return nil
		}
		parked = e.sessions.Session(open[0].Subagent)
	}
	if parked == nil || parked.Status.Type != api.Retry || parked.Reply == nil || parked.Prompt == nil ||
		slices.ContainsFunc(parked.Reply.Tools, func(tool *activity.Tool) bool { return tool.Status == api.ToolRunning }) {
		return nil
	}
	// An abort would also end subagents that run in the background.
	for other := range e.sessions.All() {
		if other != parked && other != t.Session && other.Status.Running() && e.sessions.Root(other) == t.Session {
			return nil
		}
	}
	return parked
}

// follows reports whether a subagent would run on whatever model its parent is moved to.
func (e *Engine) follows(t *turn, subagent *activity.Session) bool {
	catalog, known := e.catalogs[t.Directory]
	return known && !slices.Contains(catalog.PinnedAgents, subagent.Prompt.Agent) && subagent.Reply.Model == t.Prompt.Asked.Model
}

// considerInterrupt plans to end OpenCode's own retry wait when another model is
// free. A prompt alone would only queue behind that wait.
func (e *Engine) considerInterrupt(t *turn) {
	after := e.settings.Fallback.InterruptAfter
	if len(e.chain(t)) == 0 || after < 0 || !e.settings.Recover.Enabled || t.Prompt == nil || t.anchor() == t.decided {
		return
	}
	parked := e.parkedUnder(t)
	if parked == nil || parked.Reply.Waited <= after || parked != t.Session && !e.follows(t, parked) {
		return
	}
	if t.parked.next != parked.Status.Next {
		t.parked = e.judgeWait(t, parked)
	}
	if !t.parked.movesOn || t.parked.refused || e.role != Leader || t.spent >= e.settings.Recover.MaxPerPrompt {
		return
	}
	// A prompt queued since has reset the budget, and with it what was tried.
	if !slices.Contains(t.tried, t.parked.failed) {
		e.setAside(t, t.parked.failure)
	}
	model, free, ok := e.bestModel(t)
	lastChance := t.parked.next.Time().Add(-abortMargin)
	if !ok || model == t.parked.failed || !free.Before(lastChance) || !e.reached(t, free) ||
		!e.reached(t, t.escapedAt.Add(escapeWindow)) || !e.reached(t, t.parked.quietUntil) {
		return
	}
	p := e.newPlan(t, t.parked.failure)
	p.model, p.interrupts = model, true
	if parked != t.Session {
		p.subagent = parked.ID
	}
}

func (e *Engine) judgeWait(t *turn, parked *activity.Session) parkedWait {
	retry := parked.Status
	f := e.judge(api.Error{Name: "APIError", Data: api.ErrorData{Message: retry.Message}}, true, parked.Reply.Model)
	// OpenCode's own backoff is 2 s, doubled each time, plus up to a quarter.
	// A longer wait is one that the provider asked for.
	if wait := retry.Next.Time().Sub(e.now); wait > 1250*time.Millisecond<<min(retry.Attempt, 10) {
		f.verdict.Wait = max(f.verdict.Wait, wait)
	}
	judged := parkedWait{failure: f, next: retry.Next, movesOn: e.movesOn(t, f)}
	if judged.movesOn {
		e.setAside(t, f)
	}
	if parked != t.Session {
		// The parent's own stream may still be delivering further tool calls.
		judged.quietUntil = t.Heard.Add(abortMargin)
	}
	return judged
}

func (e *Engine) abortIfStillParked(t *turn, fresh api.Status) {
	p := t.plan
	if fresh.Type != api.Retry || fresh.Next != t.parked.next || fresh.Next.Time().Sub(e.now) < abortMargin || e.role != Leader {
		t.plan, t.parked.refused = nil, true
		return
	}
	p.stage, p.interrupts, p.probes, t.decided = aborting, false, 0, p.anchor
	e.switchModel(t)
	e.note(t, Decision{Message: "ending OpenCode's retry wait with an abort", Fallback: true})
	e.act(Abort{e.request(t)})
}

func (e *Engine) awaitAbort(t *turn) {
	p := t.plan
	switch {
	case t.Status.Running() || !p.reply.Completed():
		if e.reached(t, p.due.Add(abortPatience)) {
			e.note(t, Decision{Message: "recovery ended", Reason: "the abort had no effect"})
			t.plan, t.decided, t.parked.refused = nil, "", true
		}
	case finished(p.reply):
		t.plan = nil
	case e.reached(t, p.due):
		p.stage = waiting
		e.advance(t)
	}
}
