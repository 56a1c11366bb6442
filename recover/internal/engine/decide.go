package engine

import (
	"fmt"
	"hash/fnv"
	"math"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/classify"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// failure is a turn's end, as judged.
type failure struct {
	verdict classify.Verdict
	// detail is the provider's message.
	detail string
	// failed is the model that it happened on.
	failed api.Model
}

func (e *Engine) judge(err api.Error, retried bool, model api.Model) failure {
	return failure{e.rules.Classify(err, retried, e.now), classify.Summary(err), model}
}

// considerFailure decides, once, on an idle session that has failed.
func (e *Engine) considerFailure(t *turn) {
	reply := t.Current()
	if t.Error != nil && !e.reached(t, t.looseErrorDue()) {
		return
	}
	if reply == nil && t.Prompt != nil && !t.Prompt.Ran {
		e.reached(t, t.Prompt.At.Add(startGrace)) // the snapshot changes then
	}
	if t.anchor() == t.decided || t.Info.Revert != nil {
		t.crashed = false
		return
	}
	switch {
	case reply != nil && reply.Completed() && reply.Error != nil:
		switch {
		case reply.Error.Aborted():
		case e.countsDownElsewhere(t):
			e.adopt(t, e.judge(*reply.Error, true, reply.Model))
		case reply.Witnessed:
			e.decide(t, e.judge(*reply.Error, reply.Retried, reply.Model))
		}
	case reply == nil && t.Prompt != nil && t.Error != nil:
		// No model was reached: an unknown model, or a database error.
		if !t.Error.Aborted() {
			e.decide(t, e.judge(*t.Error, false, t.Prompt.Asked.Model))
		}
	case t.crashed && !finished(reply):
		e.decide(t, failure{verdict: classify.Verdict{Action: classify.Continue, Rule: "crash", Cause: "OpenCode crashed"}})
	}
	t.crashed = false
}

func (e *Engine) decide(t *turn, f failure) {
	t.decided = t.anchor()
	limits := e.settings.Recover
	switch {
	case e.justEscaped(t):
		e.stop(t, "recovery cancelled")
	case t.Prompt == nil:
		e.giveUp(t, "prompt-unknown", f.verdict.Cause+"; its prompt could not be read", f.detail)
	case f.verdict.Action == classify.Stop && !e.movesOn(t, f):
		e.giveUp(t, f.verdict.Rule, f.verdict.Cause, f.detail)
	case !limits.Enabled:
		e.giveUp(t, "recovery-off", f.verdict.Cause+"; recovery is off", f.detail)
	case t.spent >= limits.MaxPerPrompt:
		e.giveUp(t, "max-per-prompt", fmt.Sprintf("%s; gave up after %d recoveries of this prompt", f.verdict.Cause, t.spent), f.detail)
	case e.movesOn(t, f):
		e.planFallback(t, f)
	case e.fallbackIsDown(t, f):
		t.faults = 0
		e.planFallback(t, f)
	case t.faults >= limits.MaxAttempts:
		e.giveUp(t, "max-attempts", fmt.Sprintf("%s; gave up after %d attempts", f.verdict.Cause, t.faults), f.detail)
	case f.verdict.Wait > limits.MaxWait:
		e.giveUpWaiting(t, f, e.now.Add(f.verdict.Wait))
	default:
		e.planRetry(t, f)
	}
}

func (e *Engine) giveUpWaiting(t *turn, f failure, until time.Time) {
	e.giveUp(t, "max-wait", lasting(f.verdict.Cause, until), f.detail)
}

func lasting(cause string, until time.Time) string {
	return cause + " until " + until.Format("Mon 2 Jan 15:04")
}

func (e *Engine) planRetry(t *turn, f failure) {
	t.faults++
	t.spent++
	t.tried = append(t.tried, f.failed)
	// A limit that names no reset is likely to last, so its tries span hours.
	factor := 2.0
	if f.verdict.Action == classify.Limit && f.verdict.Wait == 0 {
		factor = 4
	}
	wait := max(e.backoff(t.faults, factor, t.decided), f.verdict.Wait)
	p := e.newPlan(t, f)
	p.attempt, p.due, p.model = t.faults, e.now.Add(wait), e.retryModel(t)
	e.announce(t, Decision{Message: "recovery planned"})
}

// backoff is the wait before an attempt. Its jitter, of up to a fifth, comes from the
// failed message's id, so that every wrapper on a server shows the same countdown.
func (e *Engine) backoff(attempt int, factor float64, seed string) time.Duration {
	if attempt <= 1 {
		return 0
	}
	hash := fnv.New32a()
	hash.Write([]byte(seed))
	jitter := 1 + float64(hash.Sum32()%1000)/5000
	return grow(e.settings.Recover.BaseDelay, jitter*math.Pow(factor, float64(min(attempt-2, 64))), e.settings.Recover.MaxDelay)
}

// grow multiplies base, up to ceiling, without overflow.
func grow(base time.Duration, factor float64, ceiling time.Duration) time.Duration {
	if grown := float64(base) * factor; grown < float64(ceiling) {
		return time.Duration(grown)
	}
	return ceiling
}

// announce logs a new plan and toasts it.
func (e *Engine) announce(t *turn, decision Decision) {
	p := t.plan
	decision.Reason, decision.Wait, decision.Model = p.verdict.Cause, max(p.due.Sub(e.now), 0), p.model
	e.note(t, decision)
	t.latest = status.Recovery{Activity: e.recovering(p), Model: p.model, Switch: p.model != t.Prompt.Asked.Model}
	t.latest.Since = e.now
	e.toast(t.Session, "recovery", "🔄 Auto-recovering · "+e.attemptLabel(p))
}

// maxAttempts is 0 for a plan that is past the bound, as a wait for a fallback may be.
func (e *Engine) maxAttempts(p *plan) int {
	if p.attempt > e.settings.Recover.MaxAttempts {
		return 0
	}
	return e.settings.Recover.MaxAttempts
}

func (e *Engine) attemptLabel(p *plan) string {
	if most := e.maxAttempts(p); most > 0 {
		return fmt.Sprintf("%d/%d", p.attempt, most)
	}
	return fmt.Sprintf("attempt %d", p.attempt)
}

// crashed marks the turns that died with OpenCode. They are decided after the
// catch-up from the new process, which shows how far they had come.
func (e *Engine) crashed() {
	e.event(api.Event{Body: api.Disconnected{}})
	e.link, e.linkProblem, e.everConnected = status.Connecting, "", false
	for _, t := range e.turns {
		switch p := t.plan; {
		case p != nil && p.stage == waiting && !p.interrupts:
			p.request = 0
		case p != nil:
			t.plan, t.crashed, t.decided = nil, true, ""
		case t.Status.Running() && !e.justEscaped(t):
			t.crashed, t.decided = true, ""
		}
	}
}
