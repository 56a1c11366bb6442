package engine

import (
	"fmt"
	"hash/fnv"
	"math"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/classify"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// maxSecondChances bounds the recoveries from each trouble that is no error: length, a poor ending and a stall.
	maxSecondChances = 2
	// maxWrongWaits is how often a stated wait may prove wrong before it is doubted.
	maxWrongWaits = 2
	// windowMargin puts the last try a little after the end of a limit's window.
	windowMargin = time.Minute
)

// decide judges a turn that has ended, and either plans its continuation or closes it.
func (e *Engine) decide(s *session) {
	end := s.end
	needsCatalog := end.Outcome == fact.Failed && !end.Old || end.Outcome == fact.Answered && s.printedTool != ""
	if needsCatalog && !e.catalogTried(s) {
		return
	}
	if end.Outcome == fact.Stopped && e.expectsContinuation(s) {
		e.becomeStandingBy(s, s.foreseen)
		return
	}
	p, otherwise := e.remedy(s)
	switch {
	case p == nil:
		e.becomeEnded(s, otherwise)
	case end.Old && s.info.Cancel.MessageID == end.Position:
		otherwise = cancelled("recovery cancelled")
		otherwise.decision = ""
		e.becomeEnded(s, otherwise)
	case end.Old && s.phase != rereading:
		e.becomeEnded(s, otherwise)
	default:
		e.recover(s, p)
	}
}

// remedy returns what could be done about the turn's end, or nil, and how the turn stands without it.
func (e *Engine) remedy(s *session) (*plan, ending) {
	end := s.end
	switch end.Outcome {
	case fact.Failed:
		f := e.judgeError(end.Error, end.Model)
		f.waited = s.waitedBeforeEnd
		// A compaction agent with a model of its own keeps it.
		f.keepsModel = end.InCompaction && end.Model != s.models.Model
		if f.Kind == classify.KindOverflow {
			return e.newPlan(s, compact, f, f.ending()), f.ending()
		}
		return e.newPlan(s, retry, f, f.ending()), f.ending()
	case fact.Answered:
		if s.stoppedLoop != "" {
			return nil, loopEnding(s.stoppedLoop)
		}
		flaw := e.flawOf(s)
		if flaw == nil {
			return nil, ending{state: status.Done}
		}
		if flaw.remedy == lengthen || flaw.remedy == nudge && e.settings.Recover.Unfinished {
			return e.newPlan(s, flaw.remedy, ownFailure(flaw.rule, flaw.cause), flaw.ending()), flaw.ending()
		}
		return nil, flaw.ending()
	case fact.CutOff, fact.NotStarted:
		if s.phase == rereading {
			f := ownFailure("crash", "OpenCode crashed")
			f.NextStep = "send a prompt to go on"
			return e.newPlan(s, retry, f, f.ending()), f.ending()
		}
		if end.Outcome == fact.NotStarted && s.prompt.By == fact.ByRecovery {
			return nil, ending{state: status.Unfinished, cause: "the continuation did not start"}.because(notStartedRule, "")
		}
		if end.Outcome == fact.NotStarted {
			return nil, ending{state: status.Ready}
		}
		return nil, ending{state: status.Stopped, cause: "interrupted"}
	}
	return nil, s.stopEnding()
}

// recover begins a plan's countdown, unless something forbids it.
func (e *Engine) recover(s *session, p *plan) {
	end, allowed := e.permit(s, p)
	if allowed {
		end, allowed = e.charge(s, p)
	}
	if !allowed {
		e.becomeEnded(s, end)
		if end.state == status.Failed {
			e.recordFailure(s, status.Failure{Model: p.failure.model, Cause: end.cause, Response: "not recovered"})
		}
		return
	}
	if s.phase == rereading && s.info.Countdown.MessageID == s.end.Position {
		e.takeUpMark(s, p)
	}
	e.becomeCountingDown(s, p)
	e.schedule(s)
	e.announce(s, p)
}

// permit applies the rules that hold for every continuation which the user has not asked for.
func (e *Engine) permit(s *session, p *plan) (end ending, allowed bool) {
	limits := e.settings.Recover
	switch {
	case s.stoppedByUser || e.justEscaped(s):
		return cancelled("recovery cancelled"), false
	case s.end.Obstacle != "":
		return p.otherwise.because("obstacle", s.end.Obstacle), false
	case p.purpose == retry && p.Action == classify.Stop && !e.shouldFallBack(s, p.failure):
		return p.otherwise.because(p.Rule, ""), false
	case e.role(s) == Bystander:
		return p.otherwise.because(notClaimedRule, "not prompted from here"), false
	case !limits.Enabled:
		return p.otherwise.because("recovery-off", "recovery is off"), false
	case s.spent >= limits.MaxPerPrompt:
		return p.otherwise.because("max-per-prompt", fmt.Sprintf("gave up after %d recoveries of this prompt", s.spent)), false
	case e.overspent(s) && p.otherwise.state == status.Done:
		return p.otherwise, false
	case e.overspent(s):
		return e.overspentEnding(s), false
	}
	return end, true
}

// charge counts the plan against the bound of its purpose, and reports whether it is within that.
func (e *Engine) charge(s *session, p *plan) (end ending, allowed bool) {
	switch p.purpose {
	case lengthen:
		s.lengths++
		p.attempt = s.lengths
		return p.otherwise.because(p.Rule, "continued twice"), s.lengths <= maxSecondChances
	case nudge:
		s.nudges++
		p.attempt = s.nudges
		return p.otherwise.because(p.Rule, "nudged twice"), s.nudges <= maxSecondChances
	case compact:
		catalog := e.catalog(s)
		allowed = !s.compacted && !s.end.InCompaction && catalog != nil && !catalog.ManualCompaction
		s.compacted = true
		return p.otherwise.because(p.Rule, ""), allowed
	}
	return e.chargeFailure(s, p)
}

// chargeFailure counts a failure as a move along the chain or as one more attempt.
func (e *Engine) chargeFailure(s *session, p *plan) (end ending, allowed bool) {
	limits := e.settings.Recover
	e.countFailure(s, &p.failure)
	exhausted := s.attempts >= limits.MaxAttempts || p.Wait > limits.MaxWait
	// A turn is not given up on a fallback while its own model will be back from a limit.
	if exhausted && e.onFallback(s, p.failure) && s.leftFor != nil && s.leftFor.Action == classify.Limit && p.Action == classify.Continue {
		s.attempts, p.lasting = 0, true
	}
	e.setAside(s, p.failure)
	if model, free, ok := e.nextModel(s, p.failure); ok {
		s.moves++
		p.attempt, p.model = s.moves, model
		return p.tooLong(free), !free.After(e.now) || free.Sub(s.failingSince) <= limits.MaxWait
	}
	switch {
	case p.Action == classify.Stop:
		return p.otherwise.because(p.Rule, "no fallback model is left"), false
	case s.attempts >= limits.MaxAttempts:
		return p.otherwise.because("max-attempts", fmt.Sprintf("gave up after %d attempts", s.attempts)), false
	case p.Wait > limits.MaxWait:
		return p.tooLong(e.now.Add(p.Wait)), false
	}
	s.attempts++
	p.attempt, p.backoffEnd = s.attempts, e.now.Add(e.backoff(s, p.failure))
	return end, true
}

// countFailure adds a failure to the streak, and tells it what came before.
func (e *Engine) countFailure(s *session, f *failure) {
	if s.failingSince.IsZero() {
		s.failingSince = e.now
	}
	s.failedOn = append(slices.Clip(s.failedOn), f.model)
	f.inARow = count(s.failedOn, f.model)
	if f.Wait > 0 {
		f.waitDoubted = count(s.statedOn, f.model) >= maxWrongWaits
		s.statedOn = append(slices.Clip(s.statedOn), f.model)
	}
	if f.model == e.ownModel(s) {
		s.ownFailures++
	}
}

// tooLong is the ending for a wait that would pass recover.maxWaitMs.
func (p *plan) tooLong(until time.Time) ending {
	end := p.otherwise.because("max-wait", "")
	end.cause = lastingUntil(end.cause, until)
	return end
}

func lastingUntil(cause string, until time.Time) string {
	return cause + " until " + until.Format("Mon 2 Jan 15:04")
}

// backoff returns the wait before the streak's newest attempt. Its jitter, of up to a
// fifth, comes from the position, so that every wrapper on a server shows the same countdown.
func (e *Engine) backoff(s *session, f failure) time.Duration {
	limits := e.settings.Recover
	if s.attempts <= 1 {
		return f.Wait
	}
	factor, share := 2.0, time.Duration(0)
	if f.Action == classify.Limit && (f.Wait == 0 || f.waitDoubted) {
		// A limit with no known reset is likely to last, so its tries span hours, or the window that it names.
		factor = 4
		if f.Window > 0 {
			left := s.failingSince.Add(min(f.Window+windowMargin, limits.MaxWait+windowMargin)).Sub(e.now)
			share = left / time.Duration(limits.MaxAttempts-s.attempts+1)
		}
	}
	hash := fnv.New32a()
	hash.Write([]byte(s.end.Position))
	jitter := 1 + float64(hash.Sum32()%1000)/5000
	return max(f.Wait, share, grow(limits.BaseDelay, jitter*math.Pow(factor, float64(min(s.attempts-2, 64))), limits.MaxDelay))
}

// overspent reports whether the prompt has cost all that recover.maxCost allows.
func (e *Engine) overspent(s *session) bool {
	return e.settings.Recover.MaxCost > 0 && s.charged >= e.settings.Recover.MaxCost
}

func (e *Engine) overspentEnding(s *session) ending {
	cause := fmt.Sprintf("spent $%.2f; the limit is $%.2f", s.charged, e.settings.Recover.MaxCost)
	return ending{state: status.Unfinished, cause: cause}.because("max-cost", "")
}
