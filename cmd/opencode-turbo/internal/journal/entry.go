// Package journal stores the story of each turn, for `turbo status`, `turbo report`
// and a restarted `serve`. docs/maintainers/stored.md describes the format.
//
// Each wrapper appends to files of its own, so writers never wait for each other
// and a killed one can damage only its last line. Each line says in full how its
// turn stands, so the last line of a file is enough to list a session. Readers
// merge what several wrappers wrote about one turn.
package journal

import (
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/redact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// version marks each line. A reader skips the lines of any other version.
	version = 1
	// maxText bounds a title or a cause in characters, and maxFiles the files of one step.
	maxText  = 200
	maxFiles = 100
)

// Entry is one line of the journal.
type Entry struct {
	Version int       `json:"v"`
	At      time.Time `json:"at"`
	Wrapper Wrapper   `json:"wrapper"`
	Turn
	// Following means that another wrapper acts for the turn.
	Following bool `json:"following,omitzero"`
	// Left is when the wrapper ended, or lost its server, with the turn still going on.
	Left time.Time `json:"left,omitzero"`
	// Restart marks the line with which a restarted `serve` takes up a turn that was cut off.
	Restart bool     `json:"restart,omitzero"`
	Step    *Step    `json:"step,omitzero"`
	Failure *Failure `json:"failure,omitzero"`

	// stepsBefore are those of the lines just before, which said nothing else and so were not read as entries.
	stepsBefore []endedStep
}

type endedStep struct {
	Step
	ended time.Time
}

// steps returns all the steps that the entry stands for.
func (e Entry) steps() []endedStep {
	if e.Step == nil {
		return nil
	}
	return append(e.stepsBefore, endedStep{*e.Step, e.At})
}

// Turn is how the work on one prompt stands.
type Turn struct {
	Session string `json:"session"`
	Prompt  string `json:"prompt"`
	Folder  string `json:"folder"`
	// Title is the session's name, which may be the first words of its prompt.
	Title   string    `json:"title"`
	Started time.Time `json:"started"`
	// Round is that of a /goal, which may have MaxRounds. It is 0 in any other turn.
	Round     int `json:"round,omitzero"`
	MaxRounds int `json:"maxRounds,omitzero"`

	State State     `json:"state"`
	Since time.Time `json:"since"`
	Cause string    `json:"cause,omitzero"`
	Model string    `json:"model,omitzero"`
	// Attempt is due at Next. MaxAttempts is 0 for OpenCode's own retries.
	Attempt     int       `json:"attempt,omitzero"`
	MaxAttempts int       `json:"maxAttempts,omitzero"`
	Next        time.Time `json:"next,omitzero"`
	Recoveries  int       `json:"recoveries"`

	// Warning tells of a stall or a loop, and Remarks qualify a turn that is Done.
	Warning string   `json:"warning,omitzero"`
	Remarks []string `json:"remarks,omitempty"`
	// NextStep says what the user can do.
	NextStep string `json:"nextStep,omitzero"`
	// BrokeOff marks an Unfinished turn that the user did not end, by a limit of theirs or by a pause.
	BrokeOff bool `json:"brokeOff,omitzero"`
}

// State is a status.State, with all the kinds of work as one.
type State string

// The states that a supervisor reports. Retrying is OpenCode's own retry, and Recovering is ours.
const (
	Working    State = "working"
	Retrying   State = "retrying"
	Recovering State = "recovering"
	NeedsYou   State = "needs you"
	Done       State = "done"
	Failed     State = "failed"
	Stopped    State = "stopped"
	Unfinished State = "unfinished"
)

// The states that a reader works out, since no wrapper could report them.
const (
	// Suspended is a turn whose wrapper has been stopped by a signal, as by Ctrl+Z.
	Suspended State = "suspended"
	// CutOff is a turn that cannot have gone on without its wrapper.
	CutOff State = "cut off"
	// Unwatched is a turn whose server may have gone on with it.
	Unwatched State = "unwatched"
	// Replaced is a turn that was still going on at the user's next prompt.
	Replaced State = "replaced"
)

// InTurn reports whether the turn is going on, as far as a wrapper can see.
func (s State) InTurn() bool {
	return s == Working || s == Retrying || s == Recovering || s == NeedsYou || s == Suspended
}

// NeedsUser reports whether nothing more is sure to happen until the user acts.
func (s State) NeedsUser() bool {
	return s == NeedsYou || s == Suspended || s.LeftUndone()
}

// LeftUndone reports whether the turn is over with its work not known to be done, though nobody stopped it.
func (s State) LeftUndone() bool {
	return s == Failed || s == Unfinished || s == CutOff || s == Unwatched
}

// Wrapper is the process that wrote a line.
type Wrapper struct {
	// ID names its files and its lock. PID is only for the user to read, since pids are used again.
	ID   string `json:"id"`
	PID  int    `json:"pid"`
	Mode string `json:"mode"`
	// Folder is the working folder of a `serve`, by which it knows its own turns after a restart.
	Folder string `json:"folder,omitzero"`
	Server Server `json:"server"`
}

// Server is the OpenCode server that a wrapper follows.
type Server struct {
	// Generation is OpenCode's major version.
	Generation int        `json:"generation"`
	Kind       ServerKind `json:"kind"`
	// URL is set for a server that is Hosted or Joined. It holds no login.
	URL string `json:"url,omitzero"`
}

// ServerKind says who started a server, and who can reach it.
type ServerKind string

const (
	// Private is a server that ends with its wrapper, and that nobody else can reach.
	Private ServerKind = "private"
	// Hosted is a server that ends with its wrapper, and that others may join.
	Hosted ServerKind = "hosted"
	// Joined is a server that was already running.
	Joined ServerKind = "joined"
	// Service is OpenCode 2's shared background service.
	Service ServerKind = "service"
)

// Step is one finished request to a model, with its tools.
type Step struct {
	Model  string    `json:"model"`
	Began  time.Time `json:"began"`
	Input  int       `json:"input"`
	Output int       `json:"output"`
	Cost   float64   `json:"cost"`
	Files  []string  `json:"files,omitempty"`
}

// Failure is something that went wrong, and what was done about it.
type Failure struct {
	Model    string `json:"model"`
	Cause    string `json:"cause"`
	Response string `json:"response"`
	// Message is the id of the message at which the turn stood. Every wrapper has the same for one failure.
	Message string `json:"message,omitzero"`
	// RepeatsTools means that OpenCode retried a step whose tools had already run.
	RepeatsTools bool `json:"repeatsTools,omitzero"`
}

// entryOf picks from an event what may be stored. It leaves out Cause, Detail and
// Tools, which can hold a provider's words or a command's arguments.
func entryOf(event status.Event) Entry {
	session := event.Session
	entry := Entry{At: event.At, Following: session.Following, Turn: Turn{
		Session: session.ID, Prompt: session.PromptID, Folder: session.Directory, Started: session.Started,
		Title: redact.Name(session.Title, session.PromptText), Round: session.Goal.Round, MaxRounds: session.Goal.MaxRounds,
		State: stateOf(session.State), Since: event.At, Cause: safe(session.SafeCause), Model: session.Model.String(),
		Attempt: session.Attempt, MaxAttempts: session.MaxAttempts, Next: session.Next, Recoveries: session.Recoveries,
		Warning: safe(session.Warning), Remarks: session.Remarks, NextStep: safe(session.NextStep),
		BrokeOff: session.State == status.Unfinished && !session.ByUser,
	}}
	if entry.Started.IsZero() {
		entry.Started = event.At
	}
	if session.State == status.Ready {
		entry.Cause = "undone, or never started"
	}
	if !entry.State.InTurn() && !session.Ended.IsZero() {
		entry.Since = session.Ended
	}
	if step := event.Step; step != nil {
		entry.Step = &Step{step.Model.String(), step.Began, step.Input, step.Output, step.Cost, step.Files[:min(len(step.Files), maxFiles)]}
	}
	if failure := event.Failure; failure != nil {
		entry.Failure = &Failure{failure.Model.String(), safe(failure.Cause), safe(failure.Response), session.LastMessage, failure.RepeatsTools}
	}
	return entry
}

func safe(text string) string { return redact.Line(text, maxText) }

func stateOf(state status.State) State {
	switch state {
	case status.Retrying, status.Recovering, status.NeedsYou, status.Done, status.Failed, status.Stopped, status.Unfinished:
		return State(state)
	case status.Ready:
		return Stopped
	}
	return Working
}

// end returns the turn as one that ended at that time.
func (t Turn) end(state State, cause string, at time.Time) Turn {
	t.State, t.Cause, t.Since = state, cause, at
	t.Attempt, t.MaxAttempts, t.Next, t.Warning = 0, 0, time.Time{}, ""
	return t
}

// seenUntil returns the last moment at which the line is known to have been true.
func (e Entry) seenUntil() time.Time {
	if e.Left.After(e.At) {
		return e.Left
	}
	return e.At
}
