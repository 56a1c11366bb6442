package fact

import (
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// Fact is one thing that is now known. Events and reads give the same facts,
// and a read repeats no Prompted, StepEnded or TurnEnded that was already reported.
// Subagents' sessions have facts like any other.
type Fact struct {
	// SessionID is "" for a fact about the server.
	SessionID string
	Body      Body
}

// Body is one of the types in this file that have a body method.
type Body interface{ body() }

// Facts about the server.
type (
	// Connected opens each connection. Events after LastHeard, which is zero the
	// first time, may have been missed. The engine answers with CatchUp.
	Connected struct {
		Version   string
		LastHeard time.Time
	}
	// Disconnected follows a lost connection and each failed attempt at one.
	Disconnected struct{ Err error }
	// Unusable comes in place of Connected for a server whose API is not understood.
	// The engine then gives no command.
	Unusable struct{ Reason string }
	// Reloaded says that a folder's settings may have changed. Its Catalog is
	// read again at its next prompt.
	Reloaded struct{ Directory string }
	// ToolsLost says that an MCP server of a folder has died, so that the model no longer has its tools.
	ToolsLost struct{ Directory, Server string }
)

// Unread says that the adapter has an event of a session whose description or
// prompt it lacks. The engine gives Load until that succeeds. Meanwhile the
// adapter reports no TurnEnded for the session.
type Unread struct{ Directory string }

// Described gives a new session, or one in which any of these has changed.
type Described struct {
	// ParentID is set for a subagent's session.
	ParentID, Directory, Title string
	// Undone means that the user has undone messages, which a prompt would delete.
	Undone bool
	// Cancel and Countdown are the marks that wrappers leave for each other.
	// Their MessageID is a position.
	Cancel    api.Cancel
	Countdown api.Countdown
}

// Deleted says that the session is gone.
type Deleted struct{}

// ModelSet gives the model that the session's next request will use.
type ModelSet struct {
	Model api.Model
	// Own is the model that the user chose. It differs from Model after a fallback.
	Own api.Model
	// Borrowed means that a wrapper has put Model in place of Own, and that the
	// user's next prompt would use it too unless GiveBack is performed.
	Borrowed bool
	// StrayMark means that the session has the mark of a switch that was not made, as when the server
	// died in between. Until GiveBack removes it, the user's own pick of that model would look Borrowed.
	StrayMark bool
}

// Author says who wrote a prompt.
type Author int

// ByOpenCode includes its plugins, and ByRecovery every wrapper.
const (
	ByOpenCode Author = iota
	ByUser
	ByRecovery
)

// Prompted says that a message for the model has been stored. The user's
// /compact is one. A note that the model never sees is not, nor is a "!" command.
//
// Each round of a goal begins with one. It is ByUser if the user began or resumed
// the goal, ByRecovery if a wrapper resumed it, and otherwise ByOpenCode.
type Prompted struct {
	// ID is also the turn's position, unless Queued.
	ID    string
	By    Author
	At    time.Time
	Agent string
	// Text is the first PromptRunes of what the user typed, of a goal's text, or of a subagent's task.
	Text string
	// Offset is how much later At is than the server's own time for the message, because
	// its event came late or the two clocks differ. Add it to a TurnEnded's At to compare the two.
	Offset time.Duration
	// Queued means that it came while an earlier prompt was being answered.
	Queued bool
	// Dequeued marks a Queued prompt that the user lined up to run after the earlier ones, and not to add
	// to them. It is reported only when OpenCode takes it up.
	Dequeued bool
	// Failure, on a Dequeued prompt, is the end of the prompt before it, if that Failed or was CutOff. OpenCode
	// has then gone straight on with the queue, so that end may have had no fact of its own.
	Failure *TurnEnded
	// Announces marks a message of OpenCode's that tells the model of the end of background work.
	Announces bool
	// Command marks a command, such as /review, for which OpenCode itself starts a subagent.
	Command bool
	// Old marks a prompt from before the adapter began to follow, or a fork's copy of one.
	Old bool
}

// PromptRunes is enough of a prompt to name it, to quote its start and to tell it from another.
const PromptRunes = 400

// TellDelivered says that the message of a Tell has reached the model's input.
// An adapter whose subagents are never Switchable need not report it.
type TellDelivered struct{}

// HasImages says that the session holds an image, from the user or from a tool.
type HasImages struct{}

// StepEnded says that a request to the model has ended without an error, and
// that its tools have ended too.
type StepEnded struct {
	Model api.Model
	Began time.Time
	Kind  StepKind
	// Last means that OpenCode will not ask again: the turn ends with this step.
	Last  bool
	Calls []Call
	// Input counts all the tokens that the model read, cached or not, and Output
	// all that it wrote. Cost is in dollars, as OpenCode counts them.
	Input, Output int
	Cost          float64
	// Old is as in Prompted.
	Old bool
}

// StepKind says what a step did.
type StepKind int

const (
	// Ordinary is a step that the model finished.
	Ordinary StepKind = iota
	// Compaction is a step that summarised the session.
	Compaction
	// Empty is a step with no finish reason and no call, after which OpenCode asks again.
	Empty
)

// Call is a tool call that has ended.
type Call struct {
	Name string
	// Command is the command line of a shell call.
	Command string
	// Digest is a hash of the whole input and result. It leaves out what differs
	// between two calls that do the same, such as ids and the model's description.
	Digest uint64
	// Files are the paths that it changed.
	Files []string
	// Refused means that its permission was turned down.
	Refused bool
}

// Todos gives the model's todo list. A cancelled item counts as done.
type Todos struct{ Done, Total int }

// NeedsAnswer gives all the open permissions and questions, so none when the last is closed.
type NeedsAnswer struct{ Requests []Request }

// Request is a permission or a question that waits for the user.
type Request struct {
	// Question is set for a question, and Tool for a permission.
	Question, Tool string
	// Targets are what the permission is for, such as commands or paths.
	Targets []string
}

// Shells gives the shell commands that run beside the turn: the user's "!"
// command, and those that the model left in the background. Background also has the jobs of
// any other kind that wake the model when they end, but for subagents. Those have no Command.
//
// A "!" command has no other fact. It does not move the position, and a
// Continue after it is the same as one before it.
type Shells struct{ User, Background []status.Tool }

// Working says that the turn runs and is in no retry wait. It comes whenever
// any of its fields changes, but for what Wrote says. It must not come between
// the first sign of a turn's end and TurnEnded.
type Working struct {
	Position string
	// Model is the one answering, if that is known yet.
	Model api.Model
	// Agent is the one answering, if the adapter could not name it in Prompted.
	Agent string
	// State is Waiting, Thinking, Working or Compacting. It began at Since, and
	// about Tokens have been written in it.
	State  status.State
	Since  time.Time
	Tokens int
	// Reviewing means that the request is that of a goal's reviewer, of which nothing is heard until it has ended.
	Reviewing bool
	// Tools are the open calls of the step that began at StepBegan.
	Tools     []Tool
	StepBegan time.Time
}

// Tool is an open tool call. Its status.Tool has no Subagent.
type Tool struct {
	status.Tool
	// Running is false while the model still writes the input.
	Running bool
	// SessionID is that of the subagent which the call runs.
	SessionID string
}

// Wrote says that the model has sent more, be it a tool's input, and that
// nothing else has changed since Working. It is the frequent fact.
type Wrote struct{ Tokens int }

// WaitingToRetry says that OpenCode waits to try a failed request again by
// itself. It is repeated if ToolRunning changes.
type WaitingToRetry struct {
	Position string
	// Error is as much as OpenCode tells of the failure, which happened on Model.
	Error   api.Error
	Model   api.Model
	Attempt int
	Next    time.Time
	// Stated means that the provider asked for this wait, so that it is no backoff of OpenCode's.
	Stated bool
	// ToolRunning means that a call of the failed try still runs.
	ToolRunning bool
	// RepeatsTools means that the failed try ran tools, which the next will not be told of.
	RepeatsTools bool
	// Switchable means that Switch moves the next try to another model.
	Switchable bool
}

// Outcome says how a turn ended.
type Outcome int

const (
	// Answered is an end with no error. Whether the answer is whole is the engine's judgement.
	Answered Outcome = iota
	// Failed is an end in an error.
	Failed
	// Stopped is an end by an interrupt, whoever asked for it.
	Stopped
	// Refused is an end at a permission or a question that was turned down.
	Refused
	// CutOff is a turn that a read shows neither running nor ended, as after a crash.
	CutOff
	// NotStarted is a prompt that was stored, and that started no turn in ten seconds.
	NotStarted
	// Dropped is a turn that the server stopped running with no end and no event, while we were
	// connected. OpenCode 2 does that when it cannot write its database.
	Dropped
)

// TurnEnded says that the session is idle, and that a Continue would now run.
// It comes again only with another position or outcome, or after a Prompted or Working.
type TurnEnded struct {
	Position string
	Outcome  Outcome
	At       time.Time
	// Old marks an end from before the adapter began to follow, or a fork's copy of one.
	Old bool
	// Model is the one that was asked last.
	Model api.Model
	// Error is set if it Failed, and Reply if it was Answered.
	Error api.Error
	Reply Reply
	// InCompaction means that it ended in a compaction, which Compact resumes and Continue does not.
	InCompaction bool
	// QueueWaits means that prompts of the user's are lined up, which OpenCode takes when the next turn has been answered.
	QueueWaits bool
	// Obstacle, if set, says in a few words why the adapter cannot continue this turn.
	Obstacle string
	// Switchable marks the end of a subagent that its parent can resume on any model that we choose.
	Switchable bool
}

// ReplyBytes is enough for the longest reply that models write. A printed call is known by its start, and may hold a whole file.
const ReplyBytes = 512 << 10

// Reply is the last step of a turn that was Answered.
type Reply struct {
	Finish Finish
	// Text is what the model wrote, or its last ReplyBytes.
	Text     string
	Reasoned bool
	// ToolsRan says that a tool has run since the user's prompt.
	ToolsRan bool
	// Step is its number, counted from the newest message that the model was given. An agent's limit
	// on steps goes by this count. It is 0 if the adapter does not count.
	Step int
}

// Finish says why the model stopped writing.
type Finish int

const (
	// FinishStop is the model's own choice.
	FinishStop Finish = iota
	// FinishNoText is a proper end that is not meant to have text: structured output or a compaction.
	FinishNoText
	// FinishLength is the limit on output.
	FinishLength
	// FinishLengthAgain is that limit, when OpenCode has itself continued as often as it will.
	FinishLengthAgain
	// FinishError is the finish reason "error", as for a malformed call.
	FinishError
	// FinishFiltered is the provider's content filter.
	FinishFiltered
	// FinishNoSummary is any end after a compaction that brought no summary, so that the model has forgotten its task.
	FinishNoSummary
)

// StopAsked says that someone asked to stop a session whose turn had already ended.
type StopAsked struct{}

func (Connected) body()      {}
func (Disconnected) body()   {}
func (Unusable) body()       {}
func (Reloaded) body()       {}
func (ToolsLost) body()      {}
func (Unread) body()         {}
func (Described) body()      {}
func (Deleted) body()        {}
func (ModelSet) body()       {}
func (Prompted) body()       {}
func (TellDelivered) body()  {}
func (Goal) body()           {}
func (HasImages) body()      {}
func (StepEnded) body()      {}
func (Todos) body()          {}
func (NeedsAnswer) body()    {}
func (Shells) body()         {}
func (Working) body()        {}
func (Wrote) body()          {}
func (WaitingToRetry) body() {}
func (TurnEnded) body()      {}
func (StopAsked) body()      {}
