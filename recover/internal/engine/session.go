package engine

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// session is what the facts have said of one session.
type session struct {
	id string
	// info is known once described is true. Before that it may have a Directory.
	info      fact.Described
	described bool
	parent    *session
	children  []*session
	touched   time.Time

	models fact.ModelSet
	prompt fact.Prompted
	// position is where the turn stands, and earlierPosition where it stood before.
	position, earlierPosition string

	// working is set from a prompt until end is. started means that OpenCode has begun to answer.
	working *fact.Working
	started bool
	// wait is set during a retry wait. waited adds up the waits for one failure,
	// and waitedBeforeEnd is what it had come to when the turn ended.
	wait                    *retryWait
	waited, waitedBeforeEnd time.Duration
	end                     *fact.TurnEnded
	// printedTool names the tool whose call, printed as text, ends the reply of end.
	printedTool string

	requests []fact.Request
	shells   fact.Shells
	// heard is when the model last sent anything, or was asked. The stall clocks
	// run from no earlier than clockStart.
	heard, clockStart time.Time
	loop              loopWatch
	// contextTokens is the size of the conversation at the last step.
	contextTokens int
	hasImages     bool

	// action is used for subagents only.
	action subagentAction
	// turn is used for top-level sessions only.
	turn
}

// turn is the engine's own state for a top-level session.
type turn struct {
	phaseState
	budget
	ownership
	summary
	// escapedAt is when the user last pressed Esc Esc, here or in another wrapper.
	escapedAt time.Time
	// cancelSeen is the newest Cancel mark that has been obeyed.
	cancelSeen api.Cancel
	// holdUntil keeps the engine from acting on the running turn, after a check spoke against it.
	holdUntil time.Time
	// giveBackAsked means that GiveBack was given for the present Borrowed model or StrayMark.
	giveBackAsked bool
	// wake is when the session next needs a review.
	wake     time.Time
	recorded recordKey
}

// budget is what a new prompt from the user resets, and F5 on a turn that has ended.
type budget struct {
	streak
	// spent counts the recoveries of this prompt.
	spent int
	// nudges, stalls and lengths count the recoveries of those kinds; lengths only those in a row.
	nudges, stalls, lengths int
	// compacted means that an overflow was compacted, and that no ordinary step has succeeded since.
	compacted bool
	// stoppedLoop has the words for a loop for which a subagent was stopped. The rest of the turn is then stopped too.
	stoppedLoop string
	// charged is the cost that counts against recover.maxCost.
	charged float64
	// lastStepEnded means that the newest step is one with which the turn ends.
	lastStepEnded bool
	// stoppedByUser forbids a continuation, even if OpenCode itself goes on with the session.
	stoppedByUser bool
	// calledOffAt is when the user cancelled a continuation that had been sent already.
	calledOffAt time.Time
	doubt       doubt

	// tried are the models that have failed. barred have failed for good, and so have all those of barredProviders.
	tried, barred   []api.Model
	barredProviders []string
	// leftFor is the failure for which the own model was left, and ownBack the reset that it stated.
	leftFor *failure
	ownBack time.Time
	// ownFailures counts the own model's failures since a step last succeeded on it.
	ownFailures int
}

// streak is what a step that succeeds resets too.
type streak struct {
	// attempts counts recoveries in a row, and moves those along the chain.
	attempts, moves int
	failingSince    time.Time
	// failedOn has the model of each failure, and statedOn that of each one which stated a wait.
	failedOn, statedOn []api.Model
}

// summary is what the displays say of the whole turn.
type summary struct {
	promptID                   string
	promptedAt, began, endedAt time.Time
	recoveries                 int
	latest                     status.Recovery
	cost                       float64
	usedModels                 []api.Model
	todos                      fact.Todos
	// offset is the fact.Prompted.Offset of the prompt that began the turn.
	offset time.Duration
}

// timeOf returns the time of an end in the turn's family, by the same clock as began.
func (s *summary) timeOf(end *fact.TurnEnded) time.Time { return end.At.Add(s.offset) }

func (e *Engine) session(id string) *session {
	if e.sessions[id] == nil {
		e.sessions[id] = &session{id: id, touched: e.now}
	}
	return e.sessions[id]
}

func (e *Engine) forget(s *session) {
	delete(e.sessions, s.id)
	maps.DeleteFunc(e.errands, func(key errandKey, _ *errand) bool { return key.sessionID == s.id })
	if s.parent != nil {
		s.parent.children = slices.DeleteFunc(s.parent.children, func(child *session) bool { return child == s })
	}
	for _, child := range slices.Clone(s.children) {
		e.forget(child)
	}
}

func (s *session) command(order fact.Order) fact.Command {
	return fact.Command{Directory: s.info.Directory, SessionID: s.id, Do: order}
}

func (s *session) topLevel() bool { return s.described && s.info.ParentID == "" }

// running reports whether OpenCode works on the session or is about to, be it in a retry wait.
func (s *session) running() bool { return s.working != nil }

// settled reports whether nothing is going on or planned.
func (s *session) settled() bool { return s.phase == idle || s.phase == ended }

func (s *session) root() *session {
	for s.parent != nil {
		s = s.parent
	}
	return s
}

// family yields the session and then all those below it.
func (s *session) family() iter.Seq[*session] {
	return func(yield func(*session) bool) { s.walk(yield) }
}

func (s *session) walk(yield func(*session) bool) bool {
	return yield(s) && !slices.ContainsFunc(s.children, func(child *session) bool { return !child.walk(yield) })
}

// anyInFamily reports whether test holds for the session or for one below it.
func (s *session) anyInFamily(test func(*session) bool) bool {
	return !s.walk(func(member *session) bool { return !test(member) })
}

func (s *session) child(id string) *session {
	if at := slices.IndexFunc(s.children, func(child *session) bool { return child.id == id }); at >= 0 {
		return s.children[at]
	}
	return nil
}

// tools returns the open calls of the session's present step.
func (s *session) tools() []fact.Tool {
	if s.working == nil {
		return nil
	}
	return s.working.Tools
}

// runsTool reports whether a call that is no subagent's is running, or a shell command of the user's.
func (s *session) runsTool() bool {
	if s.wait != nil {
		return s.wait.ToolRunning
	}
	return len(s.shells.User) > 0 || slices.ContainsFunc(s.tools(), func(tool fact.Tool) bool { return tool.Running && tool.SessionID == "" })
}

// inBackground reports whether the session is a subagent that runs with no call waiting for it.
func (s *session) inBackground() bool {
	return s.parent != nil && s.running() && !slices.ContainsFunc(s.parent.tools(), func(tool fact.Tool) bool { return tool.SessionID == s.id })
}

// unsafeToInterrupt reports whether an interrupt of the turn would also end work or a request of this session's.
func (s *session) unsafeToInterrupt() bool {
	return s.runsTool() || len(s.requests) > 0 || s.inBackground()
}

func (s *session) moveTo(position string) {
	if position != s.position {
		s.position, s.earlierPosition = position, s.position
	}
}
