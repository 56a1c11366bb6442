package policy

import (
	"fmt"
	"hash/fnv"
	"math"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/classify"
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

// budget holds the counts that bound one turn's recoveries, and what its failures have shown about each model.
type budget struct {
	streak
	// pausesInARow is the streak of a goal's pauses since a review last succeeded.
	pausesInARow streak
	// nudges, stalls and lengths count the recoveries of those kinds. lengths counts only those in a row.
	nudges, stalls, lengths int
	// compacted means that an overflow was compacted, and that no ordinary step has succeeded since.
	compacted bool
	// historyMended means that a fallback has compacted a history that the own model rejected, and that no step has succeeded on that since.
	historyMended bool

	// tried are the models that have failed. barred have failed for good, and so have all models of barredProviders.
	tried, barred   []api.Model
	barredProviders []string
	// LeftFor is the failure for which the own model was left, and OwnModelBack is the reset that it stated.
	LeftFor      *Failure
	OwnModelBack time.Time
	// ownFailures counts the own model's failures since a step last succeeded on it.
	ownFailures int
}

// streak is the part of the budget that a successful step resets.
type streak struct {
	// Attempts counts the recoveries in a row that stayed on a model, and moves counts those along the chain.
	Attempts, moves int
	failingSince    time.Time
	// failedOn has the model of each failure, and statedOn has that of each failure which stated a wait.
	failedOn, statedOn []api.Model
	// resets has the newest reset that each model has stated.
	resets map[api.Model]reset
}

// reset is the time for which a model has told this turn to wait.
type reset struct {
	at time.Time
	// binds means that the turn has already come back before such a time, because the
	// model worked for another session, and was refused again. It now waits all of it.
	binds bool
}

// MaxAttempts returns the bound that a remedy's attempt counts towards.
// It returns 0 if the attempt is past that bound, as a wait for a fallback may be.
func (p *Policy) MaxAttempts(r *Remedy) int {
	bound := p.Settings.Recover.MaxAttempts
	switch r.Purpose {
	case Lengthen, Nudge, Unstall:
		bound = maxSecondChances
	case Compact:
		bound = 1
	}
	if r.Attempt > bound {
		return 0
	}
	return bound
}

// Charge counts the remedy for a turn's end against the bound of its purpose.
// If it is past that bound, allowed is false and end says so.
func (t *Turn) Charge(r *Remedy) (end Ending, allowed bool) {
	switch r.Purpose {
	case Lengthen:
		t.lengths++
		r.Attempt = t.lengths
		return r.Otherwise.Because(r.Rule, "continued twice"), t.lengths <= maxSecondChances
	case Nudge:
		t.nudges++
		r.Attempt = t.nudges
		// What is tolerable once is not after the model has been asked twice.
		return Ending{State: status.Unfinished, Cause: r.Cause}.Because(r.Rule, "nudged twice"), t.nudges <= maxSecondChances
	case GoBack:
		return end, true
	case Compact:
		catalog := t.catalog()
		triedAlready := t.compacted || t.Session.End.InCompaction
		t.compacted = true
		return r.Otherwise.Because(r.Rule, ""), !triedAlready && catalog != nil && !catalog.ManualCompaction
	}
	if r.betweenRounds {
		return t.chargePause(r)
	}
	return t.chargeFailure(r)
}

// ChargeInTurn counts a remedy that acts on a running turn. Its bound was applied when it was chosen.
func (t *Turn) ChargeInTurn(r *Remedy) {
	switch r.Purpose {
	case Retry:
		t.countFailure(&r.Failure)
		t.moves++
		r.Attempt = t.moves
	case Unstall:
		t.stalls++
		r.Attempt = t.stalls
	}
}

// chargeFailure counts a failure as a move along the chain, or as one more attempt.
func (t *Turn) chargeFailure(r *Remedy) (end Ending, allowed bool) {
	limits := t.Settings.Recover
	t.countFailure(&r.Failure)
	exhausted := t.Attempts >= limits.MaxAttempts || r.Wait > limits.MaxWait
	fallbackIsDown := t.onFallback(r.Failure) && r.Action == classify.Continue
	ownModelWillReturn := t.LeftFor != nil && t.LeftFor.IsLimit()
	if exhausted && fallbackIsDown && ownModelWillReturn {
		t.Attempts, r.lasting = 0, true
	}
	t.SetAside(r.Failure)
	if model, free, ok := t.nextModel(r.Failure); ok {
		t.moves++
		r.Attempt, r.NextModel = t.moves, model
		return r.tooLong(free), !free.After(t.Now) || free.Sub(t.failingSince) <= limits.MaxWait
	}
	switch {
	case r.Action == classify.Stop:
		return r.Otherwise.Because(r.Rule, "no fallback model is left"), false
	case t.Attempts >= limits.MaxAttempts:
		return r.Otherwise.Because("max-attempts", fmt.Sprintf("gave up after %d attempts", t.Attempts)), false
	case r.Wait > limits.MaxWait:
		return r.tooLong(t.Now.Add(r.Wait)), false
	}
	t.Attempts++
	r.Attempt, r.backoffEnd = t.Attempts, t.Now.Add(t.backoff(r.Failure))
	return end, true
}

// countFailure adds a failure to the streak, and notes in the failure what came before it.
func (t *Turn) countFailure(f *Failure) {
	if t.failingSince.IsZero() {
		t.failingSince = t.Now
	}
	t.failedOn = append(slices.Clip(t.failedOn), f.FailedModel)
	f.inARow = count(t.failedOn, f.FailedModel)
	if f.Wait > 0 {
		f.waitDoubted = count(t.statedOn, f.FailedModel) >= maxWrongWaits
		// A try that came too early does not show that the stated wait was wrong.
		tooEarly := t.Now.Before(t.resets[f.FailedModel].at)
		if !tooEarly {
			t.statedOn = append(slices.Clip(t.statedOn), f.FailedModel)
		}
		if t.resets == nil {
			t.resets = map[api.Model]reset{}
		}
		t.resets[f.FailedModel] = reset{at: t.Now.Add(f.Wait), binds: tooEarly}
	}
	if f.FailedModel == t.OwnModel() {
		t.ownFailures++
	}
}

func count(models []api.Model, wanted api.Model) (n int) {
	for _, model := range models {
		if model == wanted {
			n++
		}
	}
	return n
}

// tooLong returns the ending for a wait that would pass recover.maxWaitMs.
func (r *Remedy) tooLong(until time.Time) Ending {
	end := r.Otherwise.Because("max-wait", "")
	end.Cause = LastingUntil(end.Cause, until)
	return end
}

// backoff returns the wait before the streak's newest attempt. Its jitter, of up to a
// fifth, comes from the position, so that every wrapper on a server shows the same countdown.
func (t *Turn) backoff(f Failure) time.Duration {
	limits := t.Settings.Recover
	if t.Attempts <= 1 {
		return f.Wait + f.Margin
	}
	factor, shareOfWindow := 2.0, time.Duration(0)
	if resetUnknown := f.Wait == 0 || f.waitDoubted; f.IsLimit() && resetUnknown {
		// Such a limit is likely to last, so its tries span hours, or the window that it names.
		factor = 4
		if f.Window > 0 {
			left := t.failingSince.Add(min(f.Window, limits.MaxWait) + windowMargin).Sub(t.Now)
			shareOfWindow = left / time.Duration(limits.MaxAttempts-t.Attempts+1)
		}
	}
	hash := fnv.New32a()
	hash.Write([]byte(t.Session.End.Position))
	jitter := 1 + float64(hash.Sum32()%1000)/5000
	return max(f.Wait+f.Margin, shareOfWindow, grow(limits.BaseDelay, jitter*math.Pow(factor, float64(min(t.Attempts-2, 64))), limits.MaxDelay))
}

// grow multiplies base, up to ceiling, without overflow.
func grow(base time.Duration, factor float64, ceiling time.Duration) time.Duration {
	if grown := float64(base) * factor; grown < float64(ceiling) {
		return time.Duration(grown)
	}
	return ceiling
}

// Doubled doubles base so many times, up to ceiling.
func Doubled(base time.Duration, times int, ceiling time.Duration) time.Duration {
	return grow(base, float64(int64(1)<<min(times, 62)), ceiling)
}
