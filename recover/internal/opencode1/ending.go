package opencode1

import (
	"cmp"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/moment"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

const (
	// looseErrorDelay is how long an error waits for a message to carry it, and
	// how long an idle event that no message explains waits for an error.
	looseErrorDelay = time.Second
	// windUpTimeout is how long a failed message may take to be completed. OpenCode snapshots the project first.
	windUpTimeout = 30 * time.Second
	// startTimeout is how long a stored prompt is expected to start a turn.
	startTimeout = 10 * time.Second
)

// idleCause says how we learned that a session is idle.
type idleCause int

const (
	// idleByRead leaves open whether the turn was stopped or cut off.
	idleByRead idleCause = iota
	idleByEvent
	// idleAfterAbort is idleByEvent once every event up to our own abort has come.
	idleAfterAbort
	// idleAfterCrash is idleByRead on a new server, where no old turn still winds up.
	idleAfterCrash
)

// idleState is what is known of the end of a session's turn.
//
// A failure sends an error, an idle event, the completed message and a last
// idle event. Any further one is an abort that found nothing running.
type idleState struct {
	cause idleCause
	since time.Time
	// lastDueBy is set while that last idle event is yet to come.
	lastDueBy time.Time
	// quietUntil holds the turn's end back.
	quietUntil time.Time
	// stoppedAt is the position at which a further idle event came, until that is reported.
	stoppedAt string
	// restartsAt is the position of a step that we abort only to start the turn again.
	restartsAt string
	// stops counts the further idle events.
	stops int
	// aborting is set while our own abort may yet give one.
	aborting bool
}

// takeIdle takes an idle event.
func (s *session) takeIdle(now time.Time) {
	idle, reply := &s.idle, s.currentStep()
	s.shell.running = nil
	isLast := now.Before(idle.lastDueBy)
	idle.lastDueBy = time.Time{}
	switch {
	case s.status.Running():
		idle.cause, idle.since = idleByEvent, now
	case isLast || !s.hasEnded() && !s.awaitsStart() && (reply == nil || !reply.Completed()):
	case idle.aborting && reply != nil && endedByItself(reply):
		// The turn ended by itself just before our abort arrived, so this one is ours.
		idle.aborting = false
	default:
		idle.stoppedAt = s.position()
		idle.stops++
	}
}

// awaitsStart reports whether a prompt is stored, and nothing has come of it yet.
func (s *session) awaitsStart() bool {
	return s.currentStep() == nil && s.prompt != nil && !s.prompt.ran && s.failure == nil
}

func endedByItself(reply *step) bool {
	if reply.Error != nil {
		return !reply.Error.Aborted()
	}
	return reply.succeeded() && !asksAgain(&reply.Message)
}

// reportEnd reports the end of an idle session's turn, once it is certain.
func (t *translator) reportEnd(now time.Time, s *session) {
	end, due := s.ending()
	if s.idle.restartsAt == end.Position && end.Outcome == fact.Stopped {
		due = moment.Later(due, s.idle.since.Add(windUpTimeout))
	}
	if s.isNews(end) {
		if due = moment.Later(due, s.idle.quietUntil); now.Before(due) {
			if t.online {
				t.wakes[s.id] = due
			}
			// The engine would otherwise start a continuation that was stopped before it ran.
			if s.awaitsStart() {
				t.reportStopAsked(s)
			}
			return
		}
		s.told.working, s.told.retry, s.told.end = nil, nil, &end
		t.reportLoan(s, end)
		t.say(s.id, end)
	}
	t.reportStopAsked(s)
}

// reportStopAsked reports an abort that found nothing running. Stopping a parent
// aborts its subagents several times, so theirs say nothing.
func (t *translator) reportStopAsked(s *session) {
	if s.idle.stoppedAt == s.position() && s.info.ParentID == "" {
		t.say(s.id, fact.StopAsked{})
	}
	s.idle.stoppedAt = ""
}

// isNews reports whether an end is to be reported. Only an outcome that was a
// guess is ever corrected: a later error must not turn a stop into a failure.
func (s *session) isNews(end fact.TurnEnded) bool {
	if !s.hasEnded() {
		return true
	}
	was := s.told.end.Outcome
	endOfShell := s.shell.after == end.Position && end.Outcome == fact.Stopped
	return isGuess(was) && end.Outcome != was && !endOfShell
}

// isGuess reports whether an outcome rests only on the lack of events, which a slow server may yet send.
func isGuess(outcome fact.Outcome) bool { return outcome == fact.CutOff || outcome == fact.NotStarted }

// ending says how an idle session's turn ended, and from when on that is certain.
func (s *session) ending() (end fact.TurnEnded, due time.Time) {
	reply := s.currentStep()
	end = fact.TurnEnded{Position: s.position(), At: s.idle.since}
	if !s.promptKnown() {
		end.Obstacle = "its prompt could not be read"
	}
	if reply == nil {
		_, compacts := s.prompt.compaction()
		end.Model, end.InCompaction = s.prompt.Info.Asked.Model, compacts
		end.Old = s.told.promptOld && !s.prompt.ran
		end.Outcome, due = s.outcomeWithoutReply()
	} else {
		end.Model, end.InCompaction = reply.Model, bool(reply.Summary) && !reply.succeeded()
		end.Old = !s.step.witnessed
		end.Outcome, due = s.outcomeOf(reply)
	}
	if end.Outcome == fact.Stopped && s.wasClosed() {
		end.Outcome = fact.CutOff
	}
	switch {
	case reply != nil && reply.Completed():
		end.At = reply.Time.Completed.Time()
	case end.Old && reply != nil:
		end.At = reply.Time.Created.Time()
	case end.Old:
		end.At = s.prompt.Info.Time.Created.Time()
	}
	switch {
	case end.Outcome == fact.Answered:
		end.Reply = fact.Reply{Finish: s.finishOf(reply), Text: reply.text(), Reasoned: reply.reasoned(), ToolsRan: s.toolsRan, Step: s.steps}
	case end.Outcome == fact.Failed && reply != nil:
		end.Error = *cmp.Or(reply.Error, s.failure)
	case end.Outcome == fact.Failed:
		end.Error = *s.failure
	}
	if s.idle.cause == idleAfterCrash {
		due = time.Time{}
	}
	return end, due
}

// wasClosed reports whether the TUI ended while it was answering the newest prompt.
func (s *session) wasClosed() bool {
	closed := s.info.Metadata.Closed.PromptID
	return s.prompt != nil && closed == s.prompt.Info.ID
}

func (s *session) outcomeOf(reply *step) (outcome fact.Outcome, due time.Time) {
	switch {
	case !reply.Completed():
		// A prompt that is posted before the message is complete is stored and never run.
		if s.step.witnessed || s.failure != nil {
			due = moment.Later(s.idle.since, s.failureAt).Add(windUpTimeout)
		}
		if failure := cmp.Or(reply.Error, s.failure); failure != nil {
			return outcomeOfError(failure), due
		}
		return fact.CutOff, due
	case reply.Finish == "content-filter":
		// OpenCode adds an error of its own to this finish reason.
		return fact.Answered, due
	case reply.Error != nil:
		return outcomeOfError(reply.Error), due
	case reply.refused:
		return fact.Refused, due
	case reply.Finish == "" && !bool(reply.Structured):
		// An abort in a retry wait leaves no error.
		return fact.Stopped, due
	case !asksAgain(&reply.Message):
		return fact.Answered, due
	}
	return s.outcomeBetweenSteps()
}

func (s *session) outcomeWithoutReply() (outcome fact.Outcome, due time.Time) {
	switch {
	case s.failure != nil, s.idle.cause == idleAfterCrash && !s.told.promptOld, s.prompt.ran && s.idle.cause != idleByRead:
		return s.outcomeBetweenSteps()
	case s.prompt.ran:
		// The busy status that it came under may have been out of date.
		return fact.Stopped, s.prompt.at.Add(startTimeout)
	}
	return fact.NotStarted, s.prompt.at.Add(startTimeout)
}

// outcomeBetweenSteps judges an end that no message explains. It is an abort, a
// crash, or an error such as an unknown model or a locked database.
func (s *session) outcomeBetweenSteps() (outcome fact.Outcome, due time.Time) {
	switch {
	case s.failure != nil && !s.failure.Aborted():
		return fact.Failed, s.failureAt.Add(looseErrorDelay)
	case s.failure != nil || s.idle.cause == idleAfterAbort:
		return fact.Stopped, due
	case s.idle.cause == idleByEvent:
		// An error that breaks OpenCode's loop is announced after the idle event.
		return fact.Stopped, s.idle.since.Add(looseErrorDelay)
	}
	return fact.CutOff, due
}

func outcomeOfError(err *api.Error) fact.Outcome {
	if err.Aborted() {
		return fact.Stopped
	}
	return fact.Failed
}

func (s *session) finishOf(reply *step) fact.Finish {
	switch {
	case s.lostSummary:
		return fact.FinishNoSummary
	case bool(reply.Structured):
		return fact.FinishNoText
	case reply.Finish == "content-filter":
		return fact.FinishFiltered
	case bool(reply.Summary):
		return fact.FinishNoText
	case reply.Finish == "length":
		return fact.FinishLength
	case reply.Finish == "error":
		return fact.FinishError
	}
	return fact.FinishStop
}
