package fact

import (
	"errors"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// Command is one thing for an adapter to do.
type Command struct {
	// SessionID is "" for a command about a folder.
	Directory, SessionID string
	Do                   Order
	// After, if set, is another session, whose earlier writes this write also waits for.
	After string
	// CalledOff is closed once a Withdraw has been given after this write. The driver sets it.
	CalledOff <-chan struct{}
}

// IsCalledOff reports whether a Withdraw waits behind this write. A Continue or a
// Compact asks just before it stores anything, and then answers with ErrMovedOn.
func (c Command) IsCalledOff() bool {
	select {
	case <-c.CalledOff:
		return true
	default:
		return false
	}
}

// Order is one of the types in this file that have an order method.
type Order interface{ order() }

// Answer says how a command went. Err holds no secret and no conversation text, since it is logged.
type Answer struct {
	Err error
	// Each of these answers one kind of command: Join, Check, ReadCatalog and Interrupt.
	Directory string
	Reading   Reading
	Catalog   Catalog
	// Ours means that it was our interrupt that ended the turn.
	Ours bool
	// Holder answers Hold and AskHolder.
	Holder Holder
}

// Errors that an Answer's error may wrap.
var (
	// ErrGone means that the session no longer exists.
	ErrGone = errors.New("the session no longer exists")
	// ErrMovedOn means that nothing was written, because the session is no longer as the command supposes.
	ErrMovedOn = errors.New("the session has moved on")
)

// Join settles the wrapper's role for a new connection, and answers with the server's
// name for the wrapper's folder. The driver performs it, and no adapter is given it.
type Join struct{}

// CatchUp reports what happened in a folder since a time. It covers the sessions
// that run, those that were prompted since, those that the adapter last knew
// as unfinished, those named, and recent ones with a Countdown that is not yet due
// or a Borrowed model. A session that cannot be read is reported as Unread, and is no error.
// If the adapter has no use for folders, it may cover them all.
type CatchUp struct {
	Since    time.Time
	Sessions []string
	// Ours are those among them whose jobs this wrapper answers for.
	Ours []string
	// AfterCrash means that the server is a new process, so no old turn is still winding up.
	AfterCrash bool
	// SkipOthers means that the adapter may leave out the sessions that are not named, unless they are idle with a Borrowed model.
	SkipOthers bool
}

// Load reports a session's description and its newest turn.
type Load struct {
	// OnlyIfSubagent means that the adapter may leave a top-level session unread, and need not report it as Unread again.
	OnlyIfSubagent bool
}

// Forget frees what the adapter holds of a session.
type Forget struct{}

// ReadCatalog asks what the server offers in a folder.
type ReadCatalog struct{}

// Catalog is what a server offers in one folder.
type Catalog struct {
	Models []Offer
	// PinnedAgents have a model of their own, which they keep as subagents.
	PinnedAgents []string
	// Tools are the names of the tools that a model may call.
	Tools []string
	// ManualCompaction means that the user has turned automatic compaction off.
	ManualCompaction bool
	// CompactionMendsHistory means that a model which rejects a session's history takes it again once another has compacted it.
	CompactionMendsHistory bool
	// StepLimits has the limit on steps of each agent that has one.
	StepLimits map[string]int
}

// Offer is one model of a Catalog.
type Offer struct {
	Model api.Model
	// Window is how many tokens it can read, or 0 if that is not known.
	Window     int
	SeesImages bool
}

// Check reads a session afresh from the server. It reports no facts and holds no events back.
type Check struct {
	Position string
	// Running are the sessions, this one or its subagents, whose retry waits and tools are wanted.
	Running []string
	// OtherWorkSince, if set, asks for Reading.OtherWork.
	OtherWorkSince time.Time
	// Goal asks for Reading.Goal.
	Goal bool
}

// Reading is the answer to Check.
type Reading struct {
	Newest          Newest
	Running, Undone bool
	// ToolRunning means that the newest step of this session, or of one in Check.Running,
	// has a running call that is no subagent's.
	ToolRunning bool
	Cancel      api.Cancel
	// NextTry has the end of each wanted retry wait that is still going on.
	NextTry map[string]time.Time
	// OtherWork means that the user has prompted another top-level session in the folder since the time given,
	// through any OpenCode process, and that this turn changed files before it met any failure. One that
	// failed first has waited beside ours.
	OtherWork bool
	// Goal is read if Check.Goal asks for it.
	Goal Goal
}

// Newest says what the session ends in, notes and "!" commands aside.
type Newest int

const (
	// NewerPrompt is a prompt of which the engine has not been told, or an answer to one.
	// It is the zero value because it is the one that forbids every write.
	NewerPrompt Newest = iota
	// NewerStep is a later step or end of the same turn.
	NewerStep
	// Same is the position itself, or a prompt that was reported as queued behind it.
	Same
	// Continuation is the continuation of the position, stored and not yet answered.
	Continuation
)

// Continue appends one message that resumes a turn which has ended, with the
// agent and the other choices of the user's newest prompt. Its id derives from
// After, so that all wrappers together store one. It may be given for a subagent.
type Continue struct {
	After string
	Model api.Model
	// Variant is the one that the user's settings give a fallback Model, or that they picked with a Chosen one, or "".
	Variant string
	// Chosen means that the user has just picked Model. It becomes the session's own, and is not given back.
	Chosen bool
	// GoalID, if set, names a paused goal, which is resumed. Its next round is then the
	// continuation, and the texts below go into a note ahead of it. A goal that is no longer
	// paused, or was resumed After that position already, gives ErrMovedOn.
	GoalID string
	// Line is what the user sees, and Notice what the model is told. The adapter
	// adds whatever of the ended turn OpenCode would keep from the model.
	Line, Notice string
	// Message, if set, is the user's own text for a fallback model.
	Message   string
	Subagents []Subagent
	// Stored means that Check found the Continuation, which is only to be started.
	Stored bool
}

// Subagent is one that a failure or our Interrupt ended, and that its parent is told to resume.
// The parent is also told to leave it if the same work has been done or begun again since.
type Subagent struct {
	SessionID string
	// Model is the one that it should go on with, when its parent resumes it.
	Model   api.Model
	Variant string
	// Below are subagents of this one's that it is to resume in turn. It is left a note of them.
	Below []Subagent
	// Continued means that it has since been continued by itself and has ended.
	// The parent is given its result, and is not told to resume it.
	Continued bool
}

// Compact compacts a session whose turn has ended, and goes on with the work
// unless the turn was only the user's own /compact. It has no fixed id, so it is
// given once. Its answer may come as late as the end of that work.
type Compact struct {
	After   string
	Model   api.Model
	Variant string
	// Line and Notice are as in Continue, for an adapter that needs a message to go on.
	Line, Notice string
}

// Tell appends one message to a running turn, for its next step. Its id derives from Position.
type Tell struct {
	Position, Line, Notice string
	// Subagents are as in Continue. Only Switchable ones are given.
	Subagents []Subagent
}

// Withdraw takes back our continuation if it has not run, where OpenCode allows that.
// It waits for a Continue of the session that is still on its way.
type Withdraw struct{}

// Interrupt ends whatever runs in the session. It answers once the adapter can
// tell whose interrupt ended the turn, having reported any StopAsked until then.
// In doubt, Answer.Ours is false.
type Interrupt struct{}

// Switch moves the next try of a Switchable wait from one model to another.
type Switch struct {
	From, To api.Model
	Variant  string
}

// GiveBack undoes a Borrowed model, unless the user has picked another meanwhile, and removes the mark of it.
type GiveBack struct {
	// Position, if set, is where the session must still stand. Otherwise the answer is ErrMovedOn.
	// Only a server on which the model belongs to the session has to check that.
	Position string
}

// MarkCancel stores the session's Cancel mark.
type MarkCancel struct{ Cancel api.Cancel }

// MarkCountdown stores the session's Countdown mark.
type MarkCountdown struct{ Countdown api.Countdown }

// Toast shows a short notice inside OpenCode, where it has a way to.
type Toast struct{ Message string }

func (Join) order()          {}
func (CatchUp) order()       {}
func (Load) order()          {}
func (Forget) order()        {}
func (ReadCatalog) order()   {}
func (Check) order()         {}
func (Continue) order()      {}
func (Compact) order()       {}
func (Tell) order()          {}
func (Withdraw) order()      {}
func (Interrupt) order()     {}
func (Switch) order()        {}
func (GiveBack) order()      {}
func (MarkCancel) order()    {}
func (MarkCountdown) order() {}
func (Toast) order()         {}
