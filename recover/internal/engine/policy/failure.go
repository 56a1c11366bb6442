package policy

import (
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/classify"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/track"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// sameReset is how far apart two stated times may be, and still mean the same reset.
const sameReset = time.Minute

// Failure is an error, as judged.
type Failure struct {
	classify.Verdict
	// Detail is the provider's message, and FailedModel is the model that it came from.
	Detail      string
	FailedModel api.Model
	// session is the one in which it happened.
	session *track.Session
	// waited is how long OpenCode's own retry waits for it came to.
	waited time.Duration
	// inARow counts the turn's failures on this model since a step succeeded, this one included.
	inARow int
	// waitDoubted means that the provider's stated wait has proved wrong twice.
	waitDoubted bool
	// keepsModel means that the failed request would not follow the turn to another model.
	keepsModel bool
	// lasting means that a fallback has failed so often that it is treated like one at its limit.
	lasting bool
}

// Trouble returns a reason to act that is no provider's error.
func Trouble(rule, cause string) Failure {
	return Failure{Verdict: classify.Verdict{Action: classify.Continue, Rule: rule, Cause: cause}}
}

// Ending returns how the turn stands if nothing is done about the failure.
func (f Failure) Ending() Ending {
	return Ending{State: status.Failed, Cause: f.Cause, Detail: f.Detail, NextStep: f.NextStep}
}

// IsLimit reports whether the model is rationed.
func (f Failure) IsLimit() bool { return f.Action == classify.Limit }

func (t *Turn) judge(err api.Error, model api.Model) Failure {
	f := Failure{Verdict: t.rules.Judge(err, t.Now), Detail: classify.Summary(err), FailedModel: model, session: t.Session}
	f.ModelWorked = slices.Contains(t.Session.Root().Turn.WorkedOn, model)
	return f
}

// JudgeWait sets WaitFailure for a retry wait that has just begun.
func (t *Turn) JudgeWait() {
	wait := t.Session.Wait
	f := t.judge(wait.Error, wait.Model)
	f.waited = t.Session.Waited
	// Each try states the same reset anew, a little later or earlier.
	switch reset := t.Now.Add(f.Wait); {
	case !wait.Stated || reset.Sub(wait.Next) < sameReset:
		t.WaitReset = time.Time{}
	case reset.Sub(t.WaitReset).Abs() >= sameReset:
		t.WaitReset = reset
	}
	if left := wait.Next.Sub(t.Now); wait.Stated {
		f.Wait = max(f.Wait, left)
		// A long wait that the provider asked for, and that names no other cause, is a limit's.
		causeUnknown := f.Rule == "opencode-retried" || f.Rule == "retried-refusal"
		if causeUnknown && left > t.Settings.Fallback.InterruptAfter {
			f.Action, f.Kind, f.Cause = classify.Limit, classify.KindLimit, "rate limit"
		}
	}
	t.WaitFailure = f
}
