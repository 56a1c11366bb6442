// Package status holds the snapshots in which a supervisor says what each
// session is doing. They are plain values, for a display or a notifier to read.
package status

import (
	"context"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// Link is the state of the connection to the server.
type Link int

// Unsupported is a server whose API is not understood: recovery is off.
const (
	Connecting Link = iota
	Online
	Offline
	Unsupported
)

// Source gives snapshots; a Supervisor is one.
type Source interface {
	Snapshot() Snapshot
	// Changes gets a value whenever the snapshot may have changed, until ctx ends.
	Changes(ctx context.Context) <-chan struct{}
}

// Snapshot is the state of one server at one moment.
type Snapshot struct {
	Link Link
	// LinkProblem says why Link is not Online.
	LinkProblem string
	// Connected says that the server has answered since it was started.
	Connected bool
	// Warnings are about the settings, such as a fallback model that is not offered.
	Warnings []string
	// Following means that another wrapper on this machine acts for the server.
	Following bool
	// Sessions are the top-level ones, the most recently prompted first.
	Sessions []Session
	// Sent has a Turn for each session with something Unseen, which covers only that. The session may not be in Sessions yet.
	Sent []Turn
	// Steps counts the model steps that have succeeded, as a sign of progress.
	Steps int
	// Limits are the models that have reached a limit which has yet to end, in the order of their names.
	Limits []Limit
}

// Limit is a model's rate or usage limit.
type Limit struct {
	Model api.Model
	// Cause says in a few words of our own what kind of limit it is.
	Cause        string
	Since, Until time.Time
	// Stated means that the provider named Until. Otherwise it is when the model will next be tried.
	Stated bool
}

// Session returns the session with that id, or a Ready one with no id.
func (s Snapshot) Session(id string) Session {
	for _, session := range s.Sessions {
		if session.ID == id {
			return session
		}
	}
	return Session{Activity: Activity{State: Ready}}
}

// State is what a session is doing.
type State string

// Retrying is OpenCode's own retry, and Recovering is ours. Unfinished is a turn
// that ended with no error and no whole answer, or that a bound of the user's stopped.
const (
	Ready      State = "ready"
	Waiting    State = "waiting"
	Thinking   State = "thinking"
	Working    State = "working"
	UsingTools State = "using tools"
	Compacting State = "compacting"
	Retrying   State = "retrying"
	Recovering State = "recovering"
	NeedsYou   State = "needs you"
	Done       State = "done"
	Failed     State = "failed"
	Stopped    State = "stopped"
	Unfinished State = "unfinished"
)

// InTurn reports whether the turn is yet to end.
func (s State) InTurn() bool {
	return s != Ready && s != Done && s != Failed && s != Stopped && s != Unfinished
}

// Session is a top-level session, with its subagents folded in. Its texts may
// come from a provider or a model, control characters included.
type Session struct {
	ID, Directory, Title string
	// SubagentIDs are the ids of the sessions below it.
	SubagentIDs []string
	// SubagentsHeard is the time up to which every end of a subagent has been dealt with.
	SubagentsHeard time.Time
	// Prompted is when the user last prompted it, if we saw that.
	Prompted time.Time
	// PromptID is the id of the user's newest prompt, and so names the turn.
	PromptID string
	// PromptText is the start of that prompt, or of the goal. It may hold secrets.
	PromptText string
	// Backlog has the job's prompts that a failure cut off, and that the model has yet to finish, oldest first.
	Backlog []Prompt
	// Memory is only for Handover.
	Memory Memory
	// Goal is set if the job is a /goal.
	Goal Goal
	// Unprotected marks a Foreign job that runs, and for which no other wrapper acts. RetryNow takes it on.
	Unprotected bool
	// Foreign marks a turn on a Shared server that was not claimed. The supervisor only shows it.
	Foreign bool
	// Following means that another wrapper on this machine acts for this turn.
	Following bool
	// Old marks a turn that had ended before the supervisor began.
	Old bool

	Activity
	// Agent is that of the newest prompt.
	Agent string
	// Model is the one answering, or about to. If it is a fallback, TookOver says why.
	Model    api.Model
	TookOver string
	// OwnModel is the one that the user chose. After a fallback, OwnModelBack is
	// when its provider said that it would be free again, if it did.
	OwnModel     api.Model
	OwnModelBack time.Time
	// Models are all that the turn has been on, in order.
	Models []api.Model
	// Cost is the whole turn's with its subagents, in dollars as OpenCode counts them.
	Cost float64
	// TodosDone of the Todos on the model's list are done.
	TodosDone, Todos int
	// Remarks qualify a Done turn, such as "3 todos open".
	Remarks []string

	// Started and Ended bound the whole turn, across its Recoveries.
	Started, Ended time.Time
	Recoveries     int
	// Latest is the turn's newest recovery, which may have been too quick to see in State.
	Latest Recovery
	// LastMessage is the id of the message at which the turn stands.
	LastMessage string
	// Refused marks a turn that Stopped because a permission or a question was refused.
	Refused bool
	// Looping means that the turn goes round in circles, and Stalled that a model
	// or a tool has been silent for too long. Warning then says how, in a few words.
	Looping, Stalled bool
	Warning          string
	// Used is how much of the user's bounds the job has used up.
	Used Used
}

// Prompt is one of the user's prompts. Text is its start, and may hold secrets.
type Prompt struct {
	ID, Text string
	// Started is when work on it began.
	Started time.Time
}

// Goal says how far a /goal has come. Round is 0 for a job that is none.
type Goal struct{ Round, MaxRounds int }

// Recovery is a recovery as it was planned.
type Recovery struct {
	Activity
	// Model is the one to go on with, and Switch says that it is another than before.
	Model  api.Model
	Switch bool
}

// Activity is the state of a session or a subagent, with what goes with it.
type Activity struct {
	State State
	// Since is when the state began, or for UsingTools the model step that called
	// them. Tokens is an estimate of what was written since.
	Since  time.Time
	Tokens int
	// Heard is when the model last sent anything.
	Heard time.Time
	Tools []Tool

	// Cause says in a few words why it is Retrying, Recovering, Failed, Unfinished or
	// Stopped, or what it NeedsYou for. Detail is the provider's own message.
	Cause, Detail string
	// SafeCause is Cause for use off the screen. For a permission it names the
	// tool and the program and leaves out the arguments, which may hold secrets.
	SafeCause string
	// Question says that it NeedsYou for a question, and not for a permission.
	Question bool
	// NextStep says what the user can do about a Failed turn.
	NextStep string
	// Resumable means that RetryNow would act.
	Resumable bool
	// ByUser marks a job that the user has stopped, or that has reached a limit which the user set.
	ByUser bool
	// Attempt is due at Next. MaxAttempts is 0 if there is no such bound.
	Attempt, MaxAttempts int
	Next                 time.Time
}

// Tool is a tool call that is yet to end.
type Tool struct {
	Name  string
	Since time.Time
	// Command is the command line of a shell call. It is for the screen alone, since it may hold secrets.
	Command string
	// Background marks a subagent or a shell that works on outside any model step.
	Background bool
	// Timeout is set if the model chose one, and Tokens if the tool writes content.
	Timeout time.Duration
	Tokens  int
	// Subagent is set for a task call whose session runs.
	Subagent *Activity
}
