package view

import (
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/policy"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// Recorder remembers what was last recorded of a job, so that only changes are.
type Recorder struct{ last recordKey }

// recordKey holds what makes a change of a job worth a record.
type recordKey struct {
	promptID, title, cause, warning string
	state                           status.State
	model                           api.Model
	next                            time.Time
	round                           int
	following                       bool
}

// Change returns a record of the job's state, and whether that is another than the last one.
func (r *Recorder) Change(j Job) (event status.Event, changed bool) {
	now := j.Status()
	key := recordKey{
		promptID: now.PromptID, title: now.Title, cause: now.SafeCause, warning: now.Warning,
		state: now.State, model: now.Model, round: now.Goal.Round, following: now.Following,
	}
	switch now.State {
	case status.Waiting, status.Thinking, status.UsingTools, status.Compacting:
		key.state = status.Working
		for _, member := range j.Session.Waiters() {
			key.next = j.Of(member).WaitEnds()
		}
	case status.Retrying:
		key.next = j.WaitEnds()
	case status.Recovering:
		key.next = j.Remedy.Due
	}
	changed, r.last = key != r.last, key
	return status.Event{At: j.Now, Session: now}, changed
}

// Step returns the record of a step of the job's, or of one of its subagents.
func (j Job) Step(step fact.StepEnded) status.Event {
	recorded := status.Step{Model: step.Model, Began: step.Began, Input: step.Input, Output: step.Output, Cost: step.Cost}
	for _, call := range step.Calls {
		recorded.Files = append(recorded.Files, call.Files...)
	}
	return status.Event{At: j.Now, Session: j.Status(), Step: &recorded}
}

// End returns the record of the end of one of the job's prompts, while the job goes on with others.
func (r *Recorder) End(j Job, prompt status.Prompt, end policy.Ending) status.Event {
	session := j.Status()
	session.PromptID, session.PromptText, session.Started, session.Ended = prompt.ID, prompt.Text, prompt.Started, j.Now
	session.Activity = status.Activity{State: end.State, Cause: end.Cause, SafeCause: end.Cause, Detail: end.Detail}
	session.Remarks, r.last = nil, recordKey{}
	return status.Event{At: j.Now, Session: session}
}

// Failure returns the record of something that went wrong.
func (j Job) Failure(failure status.Failure) status.Event {
	return status.Event{At: j.Now, Session: j.Status(), Failure: &failure}
}
