package engine

import (
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/activity"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/classify"
)

const (
	// abortMargin is how much of OpenCode's wait must be left. An abort is
	// unconditional: one that came late would cut a model off as it streams.
	abortMargin = time.Second
	// abortSettle lets the idle event of a user's abort, right around ours, come in.
	abortSettle = 300 * time.Millisecond
	// refusalPause is how long a fresh read that speaks against an abort holds.
	refusalPause = 10 * time.Second
	// abortPatience is how long our abort may take to show.
	abortPatience = time.Minute
)

// parkedWait is a retry wait of OpenCode's, judged once.
type parkedWait struct {
	failure
	next api.Millis
	// movesOn means that it is one for the fallback chain, and unmoved that an abort did not end it.
	movesOn, unmoved bool
	quietUntil       time.Time
	// endsAt is when the leader means to end it, if it does.
	endsAt time.Time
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

// follows reports whether a subagent would run on whatever model its parent is
// moved to. A command's would not: the parent's model never called it.
func (e *Engine) follows(t *turn, subagent *activity.Session) bool {
	catalog, known := e.catalogs[t.Directory]
	return known && !t.Prompt.Subtask && !slices.Contains(catalog.PinnedAgents, subagent.Prompt.Agent) && subagent.Reply.Model == t.Prompt.Asked.Model
}

// considerInterrupt plans to end OpenCode's own retry wait when another model is
// free. A prompt alone would only queue behind that wait.
func (e *Engine) considerInterrupt(t *turn) {
	t.parked.endsAt = time.Time{}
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
	if !t.parked.movesOn || t.parked.unmoved || e.role == Remote || t.spent >= e.settings.Recover.MaxPerPrompt {
		return
	}
	// A prompt queued since has reset the budget, and with it what was tried.
	if !slices.Contains(t.tried, t.parked.failed) {
		e.setAside(t, t.parked.failure)
	}
	// Another session may have ended the parked model's rest, but not this wait.
	model, free, ok := e.bestModel(t, t.parked.failed)
	if lastChance := t.parked.next.Time().Add(-abortMargin); !ok || !free.Before(lastChance) {
		return
	}
	t.parked.endsAt = free
	if e.role != Leader || !e.reached(t, free) || !e.reached(t, t.escapedAt.Add(escapeWindow)) || !e.reached(t, t.parked.quietUntil) {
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
		// The wait has no status code. When its words name no other cause, it is a 429's.
		if f.verdict.Rule == "opencode-retried" && wait > e.settings.Fallback.InterruptAfter {
			f.verdict.Action, f.verdict.Cause = classify.Limit, "rate limit"
		}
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

func (e *Engine) putOffInterrupt(t *turn) {
	t.plan, t.parked.quietUntil = nil, e.now.Add(refusalPause)
}

func (e *Engine) abortIfStillParked(t *turn, fresh api.Status) {
	p := t.plan
	if fresh.Type != api.Retry || fresh.Next != t.parked.next || fresh.Next.Time().Sub(e.now) < abortMargin || e.role != Leader {
		e.putOffInterrupt(t)
		return
	}
	p.stage, p.interrupts, p.probes, t.decided = aborting, false, 0, p.anchor
	e.switchModel(t)
	e.note(t, Decision{Message: "ending OpenCode's retry wait with an abort", Fallback: true})
	e.act(Abort{e.request(t)})
}

// aborted tells whose abort ends the turn. OpenCode answers the first one when the
// message is complete, and any that comes meanwhile at once and with no event.
func (e *Engine) aborted(t *turn, last api.Message) {
	t.plan.due = e.now.Add(abortSettle)
	t.plan.preempted = last.ID == t.plan.anchor && !last.Completed()
}

func (e *Engine) awaitAbort(t *turn) {
	p := t.plan
	switch {
	case t.Status.Running() || !p.reply.Completed():
		if e.reached(t, p.due.Add(abortPatience)) {
			e.note(t, Decision{Message: "recovery ended", Reason: "the abort had no effect"})
			t.plan, t.decided, t.parked.unmoved = nil, "", true
		}
	case finished(p.reply):
		t.plan = nil
	case p.preempted:
		e.stop(t, "recovery cancelled")
	case e.reached(t, p.due):
		p.stage = waiting
		e.advance(t)
	}
}
