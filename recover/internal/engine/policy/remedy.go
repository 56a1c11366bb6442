package policy

import (
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/classify"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// Purpose is what a remedy is for.
type Purpose int

const (
	// Retry continues a turn after a failure or a crash, on the same model or another.
	Retry Purpose = iota
	// ByHand continues a turn because the user pressed F5.
	ByHand
	// Lengthen continues a reply that reached the limit on output.
	Lengthen
	// Nudge asks a model that ended with no proper answer to finish.
	Nudge
	// Compact summarises a session that has overflowed, and goes on.
	Compact
	// Unstall interrupts a silent model and continues.
	Unstall
	// ResumeSubagent has a parent resume a subagent that failed.
	ResumeSubagent
	// WarnOfLoop tells the model of a running turn that it repeats itself.
	WarnOfLoop
	// GoBack sends the model back to a prompt that a failure cut off, once it has answered those that were queued behind it.
	GoBack
	// Halt interrupts a turn and leaves it unfinished.
	Halt
)

const (
	automatic = "This is an automatic notice, not a message from the user. "
	carryOn   = "Carry on with the task from where it broke off, without starting over and without remarking on the interruption."
	brokeOff  = automatic + "Your last response was interrupted (CAUSE). The user did not stop you. " + carryOn
)

// notices say what the model is told for each purpose. CAUSE stands for one of our own phrases, never a provider's.
var notices = map[Purpose]string{
	Retry:    brokeOff,
	Unstall:  brokeOff,
	Compact:  brokeOff,
	ByHand:   automatic + "Your last response was interrupted or did not finish, and the user has asked you to go on. " + carryOn,
	Lengthen: automatic + "Your last response reached the limit on output. Go on from exactly where it ended, in smaller pieces, and repeat nothing.",
	Nudge: automatic + "Your turn ended without a proper answer (CAUSE). If work remains, go on with it, and make tool calls as real calls. " +
		"If you have finished, say so and give your answer.",
	ResumeSubagent: automatic + "A subagent's work was interrupted (CAUSE), and can now go on. The user did not stop it.",
	WarnOfLoop: automatic + "You are going round in circles (CAUSE). Do not repeat those steps. " +
		"Try another way, or stop and tell the user what is in the way.",
}

// Remedy is something that could be done about a turn.
type Remedy struct {
	Purpose Purpose
	// Failure is the reason for it. A purpose other than Retry uses only its Rule and Cause.
	Failure
	// Otherwise is how the turn stands if the remedy is not carried out.
	Otherwise Ending
	Attempt   int
	// NextModel is the model to go on with.
	NextModel api.Model
	// Since is when the remedy was chosen, and Due is when it is to be carried out.
	Since, Due time.Time
	// backoffEnd is the earliest time for another try on the same model.
	backoffEnd time.Time
	// betweenRounds marks the remedy for a goal whose last round ended well.
	betweenRounds bool
}

// Notice returns what the model is told.
func (r *Remedy) Notice() string {
	if r.betweenRounds {
		return automatic + "The goal was paused by a technical problem. The user did not stop you. Go on with it, and repeat nothing."
	}
	return strings.Replace(notices[r.Purpose], "CAUSE", r.Cause, 1)
}

// NewRemedy returns a first attempt that is due now.
func (t *Turn) NewRemedy(purpose Purpose, f Failure, otherwise Ending) *Remedy {
	return &Remedy{
		Purpose: purpose, Failure: f, Otherwise: otherwise, Attempt: 1,
		NextModel: t.retryModel(), Since: t.Now, Due: t.Now, backoffEnd: t.Now,
	}
}

// NeedsCatalog reports whether the judgement of the turn's end depends on the folder's catalog.
func (t *Turn) NeedsCatalog() bool {
	s := t.Session
	return s.EndedAs(fact.Failed) && !s.End.Old || s.EndedAs(fact.Answered) && (t.printedTool != "" || s.End.Reply.Step > 1)
}

// ForFailure returns the remedy for a turn that has Failed.
func (t *Turn) ForFailure() *Remedy {
	s := t.Session
	f := t.judge(s.End.Error, s.End.Model)
	f.waited = s.WaitedBeforeEnd
	// A compaction agent with a model of its own keeps it.
	f.keepsModel = s.End.InCompaction && s.End.Model != s.Models.Model
	if f.Kind == classify.KindOverflow {
		return t.NewRemedy(Compact, f, f.Ending())
	}
	return t.NewRemedy(Retry, f, f.Ending())
}

// ForCrash returns the remedy for a turn that died with its server.
func (t *Turn) ForCrash() *Remedy {
	f := Trouble("crash", "OpenCode crashed")
	f.NextStep = "send a prompt to go on"
	return t.NewRemedy(Retry, f, f.Ending())
}

// ForSubagent returns the remedy by which the turn resumes a subagent that has a remedy of its own.
func (t *Turn) ForSubagent(own *Remedy) *Remedy {
	r := t.NewRemedy(ResumeSubagent, own.Failure, Ending{State: status.Unfinished, Cause: "a subagent failed: " + own.Cause, Detail: own.Detail})
	r.Attempt, r.Since, r.Due = own.Attempt, own.Since, own.Due
	return r
}

// ForLostTurn returns the remedy for a turn that OpenCode has lost with no error, or nil if it is not known to have.
func (t *Turn) ForLostTurn() *Remedy {
	var f Failure
	switch s := t.Session; {
	case s.EndedAs(fact.Dropped):
		f = Trouble("dropped", "OpenCode dropped the turn")
	case s.EndedAs(fact.NotStarted) && s.Prompt.Announces && s.Parent == nil:
		// A service that restarts cancels background work, and leaves the news of that in the inbox.
		f = Trouble("background-cancelled", "a restart of OpenCode cancelled background work")
	default:
		return nil
	}
	return t.NewRemedy(Retry, f, f.Ending())
}

// ForAnswer returns the remedy for a turn that was Answered, or nil, and how the turn stands without one.
func (t *Turn) ForAnswer() (*Remedy, Ending) {
	flaw := t.flaw()
	if flaw == nil {
		return nil, Ending{State: status.Done}
	}
	nudgeWanted := flaw.remedy == Nudge && t.Settings.Recover.Unfinished
	if flaw.remedy == Lengthen || nudgeWanted {
		return t.NewRemedy(flaw.remedy, Trouble(flaw.rule, flaw.cause), flaw.ending()), flaw.ending()
	}
	return nil, flaw.ending()
}

// Hopeless reports whether the remedy is for a failure that neither another try nor another model would cure.
func (t *Turn) Hopeless(r *Remedy) bool {
	return r.Purpose == Retry && r.Action == classify.Stop && !t.ShouldFallBack(r.Failure)
}

// Schedule sets the remedy's model and time. Pauses are shared and settings can
// change, so the best choice may be another by the end of a countdown.
func (t *Turn) Schedule(r *Remedy) {
	if model, free, ok := t.nextModel(r.Failure); ok && r.Purpose == Retry {
		// A time that has passed stays, since other wrappers count their grace from it.
		if free.After(t.Now) || r.Due.After(t.Now) {
			r.Due = free
		}
		r.NextModel = model
		return
	}
	r.NextModel, r.Due = t.retryModel(), r.backoffEnd
	pause := t.pauses[r.NextModel]
	learntSince := r.IsLimit() && pause.stated && pause.since.After(r.Since)
	if learntSince && pause.until.Sub(r.Since) <= t.Settings.Recover.MaxWait && pause.until.After(r.Due) {
		// Another session has found that the limit lasts longer.
		r.Due = pause.until
	}
}

// TakeUp gives a remedy the time and count of the countdown that an earlier wrapper marked.
// The failure's own stated wait would be counted from now, and so end too late.
func (t *Turn) TakeUp(r *Remedy, mark api.Countdown) {
	r.Attempt, r.backoffEnd, r.Due = mark.Attempt, mark.Due.Time(), mark.Due.Time()
	if r.IsLimit() {
		t.tried = append(t.tried, mark.Model)
		t.pauses[mark.Model] = t.pauseFor(r.Failure, mark.Model, r.Due, true)
	}
}
