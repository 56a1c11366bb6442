package opencode2

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/classify"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// startTimeout is how long a turn that should start, or be resumed, may take to do so.
const startTimeout = 10 * time.Second

// queueTimeout is startTimeout for the queue after a failure. OpenCode goes on with
// that only if a message came during the turn that failed, and then at once.
const queueTimeout = time.Second

// phase says whether OpenCode is at work in a session.
type phase int

const (
	// ended is also the phase of a session that has had no turn.
	ended phase = iota
	// starting means that a prompt is in the inbox, and that OpenCode is about to take it.
	starting
	running
	// suspended is a turn whose server has shut down. The service resumes it at its next start.
	suspended
)

// turn is the part of a session that its messages determine. Events and stored
// messages change it through the same methods, so that both give the same facts.
type turn struct {
	phase phase
	// position is the id of the newest message that is part of a turn, or of the prompt that is starting one.
	position string
	// since is when the turn last began to wait for the model.
	since time.Time
	// startBy is the deadline of the phases starting and suspended.
	startBy time.Time
	// readSuspended means that startBy was set by a read, and so counts from the new server's start.
	readSuspended bool
	// inbox has the prompts that the model has not been given yet.
	inbox []prompt
	// step is the newest step, or nil if a prompt has come after it.
	step *step
	// asked and agent are those of the newest step, also when step is nil.
	asked    v2.ModelRef
	agent    string
	toolsRan bool
	// steps counts the requests to the model since the newest message that it was given.
	steps  int
	rounds rounds
	// compactionErr is why an automatic compaction failed. The turn then reports only the overflow.
	compactionErr v2.Failure
	// passedOver is the newest end from a failure or a restart until the next step, for a queued prompt that OpenCode takes next.
	passedOver *fact.TurnEnded
	// end is the newest end.
	end fact.TurnEnded
}

func (t *turn) awaitsPrompt() bool {
	return slices.ContainsFunc(t.inbox, func(p prompt) bool { return p.wakes })
}

// pending returns the prompt with that id if it is in the inbox.
func (t *turn) pending(id string) (prompt, bool) {
	if i := slices.IndexFunc(t.inbox, func(p prompt) bool { return p.id == id }); i >= 0 {
		return t.inbox[i], true
	}
	return prompt{}, false
}

func (t *turn) takeFromInbox(id string) (prompt, bool) {
	taken, found := t.pending(id)
	t.inbox = slices.DeleteFunc(t.inbox, func(p prompt) bool { return p.id == id })
	return taken, found
}

func (t *turn) expectStart(at time.Time) {
	t.phase, t.since, t.startBy, t.readSuspended, t.step = starting, at, at.Add(startTimeout), false, nil
}

// enqueue takes a prompt that has been put into the inbox.
func (s *session) enqueue(p prompt) {
	awaitsResumedTurn := s.phase == suspended && p.linedUp
	p.queued = s.phase == running || awaitsResumedTurn || p.at.Before(s.end.At)
	s.inbox = append(s.inbox, p)
	if p.wakes && !p.queued {
		s.position = p.id
		s.expectStart(p.at)
	}
	if p.queued && p.linedUp {
		s.linedUp[p.id] = true
	} else {
		s.notePrompt(p)
	}
}

// withdraw takes a prompt that has been deleted from the inbox. Its id may be posted again.
func (s *session) withdraw(id string) {
	if _, found := s.takeFromInbox(id); !found {
		return
	}
	delete(s.reported, id)
	delete(s.linedUp, id)
	if id == s.rounds.ourNote {
		s.rounds.ourNote = ""
	}
	if s.phase == starting && !s.awaitsPrompt() {
		s.phase, s.position = ended, s.end.Position
	}
}

// deliver takes a prompt that has become a message, which the model reads in its next request.
func (s *session) deliver(p prompt, at time.Time) {
	// Notes are delivered just before the prompt that starts the turn, which stays the position.
	if p.wakes || s.phase != starting || !s.awaitsPrompt() {
		s.position = p.id
	}
	// A service that has restarted may deliver a queued prompt along with its notice, and then never answers the one before.
	if answered := s.step != nil && s.step.finish == "stop"; p.restart && !answered {
		s.passedOver = &fact.TurnEnded{Position: p.id, Outcome: fact.CutOff, At: p.at, Model: s.model().Model()}
	}
	s.noteDelivery(p)
	s.steps = 0
	if p.typed {
		s.toolsRan, s.todos = false, fact.Todos{}
	}
	// A tool may add a note while its step goes on.
	if p.wakes || s.phase != running || s.step == nil || s.step.done {
		s.step, s.since = nil, at
	}
	s.phase, s.compactionErr = running, v2.Failure{}
}

// startStep takes the first sign of an answer, be it an error. A retry has the id of the try before it.
func (s *session) startStep(id string, model v2.ModelRef, agent string, began time.Time) {
	s.phase, s.position, s.asked, s.agent = running, id, model, agent
	s.passedOver = nil
	s.step = &step{id: id, model: model, began: began, state: status.Waiting, since: began}
}

func (s *session) startCompaction(id, reason string, at time.Time) {
	s.startStep(id, s.model(), s.agent, at)
	if reason == "manual" {
		s.steps = 0
	}
	s.step.compaction, s.step.state = cmp.Or(reason, "auto"), status.Compacting
}

// endCall takes the result of one of the newest step's calls.
func (s *session) endCall(c *call, result v2.ToolState) {
	c.end(result)
	s.toolsRan = s.toolsRan || c.Running
	s.images = s.images || slices.ContainsFunc(result.Content, v2.Content.IsImage)
	if c.todos != nil {
		s.todos = *c.todos
	}
	// The result of a subagent's call tells of its end, unless it goes on in the background.
	if c.SessionID != "" && readMetadata(result.Metadata).Status != "running" {
		s.announced = append(s.announced, c.SessionID)
	}
	if result.Error.Type == "aborted" {
		// Only the words tell a refusal from a shutdown. Words that are not known
		// are taken for a refusal, because that is never resumed.
		message := result.Error.Message
		interrupted := strings.HasPrefix(message, "Tool execution interrupted") || strings.Contains(message, "shut down")
		s.step.aborted, s.step.refused = true, s.step.refused || !interrupted
	}
}

// endStep takes the end of the newest step.
func (s *session) endStep(finish string, err v2.Failure, used v2.Usage, at time.Time) {
	step := s.step
	step.done, step.finish, step.err = true, finish, err
	// A reload of the folder drops a permission with no event, and the turn goes on.
	s.requests = nil
	switch {
	case err.Type == "":
		step.aborted, s.since, s.compactionErr = false, at, v2.Failure{}
		if step.compaction == "" {
			s.steps++
		}
		s.noteStep(used)
	case step.compaction != "":
		s.compactionErr = err
	}
}

// scheduleRetry takes a wait of OpenCode's after the newest step.
func (s *session) scheduleRetry(r v2.Retry, now time.Time) {
	asked := time.Duration(min(r.Error.RetryAfterMs, 1e12)) * time.Millisecond
	s.step.wait = &fact.WaitingToRetry{
		Error: asError(r.Error), Model: s.step.model.Model(), Attempt: r.Attempt - 1, Next: r.At.Time(),
		// OpenCode waits for its own backoff or for the provider's time, whichever is longer.
		Stated:     asked > 0 && r.At.Time().Sub(now) <= asked+time.Second,
		Switchable: true,
	}
}

// finish takes the end of an execution, which OpenCode stores as an idle message.
func (s *session) finish(id, outcome string, err v2.Failure, at time.Time) {
	// An execution with nothing to do succeeds, and would hide the end before it.
	// A redo causes one, and so does an id that two wrappers have both posted.
	if outcome == "succeeded" && s.phase != running && s.phase != suspended {
		return
	}
	last := cmp.Or(s.step, &step{compaction: "none"})
	end := fact.TurnEnded{Outcome: fact.Answered, Reply: fact.Reply{Text: last.text, Reasoned: last.reasoned, ToolsRan: s.toolsRan, Step: s.steps}}
	compactionFailed := strings.HasPrefix(s.compactionErr.Type, "provider.") || s.compactionErr.Type == "compaction.failed"
	switch {
	case outcome != "succeeded" && outcome != "failed", err.Type == "aborted":
		end = fact.TurnEnded{Outcome: fact.Stopped}
	case compactionFailed:
		// A continuation starts an automatic compaction again. A manual one "succeeds" even if it failed.
		end = fact.TurnEnded{Outcome: fact.Failed, Error: asError(s.compactionErr), InCompaction: last.compaction == "manual"}
	case err.Type == "output-limit":
		end.Reply.Finish = fact.FinishLengthAgain
	case last.finish == "content-filter":
		end.Reply.Finish = fact.FinishFiltered
	case outcome == "failed":
		end = fact.TurnEnded{Outcome: fact.Failed, Error: asError(err)}
	case last.compaction != "":
		end.Reply.Finish = fact.FinishNoText
	case last.finish == "error":
		end.Reply.Finish = fact.FinishError
	case last.finish == "length":
		end.Reply.Finish = fact.FinishLength
	}
	s.position = id
	s.endTurn(end, at)
	// A prompt that came during the turn starts the next by itself, unless the turn was stopped.
	if end.Outcome != fact.Stopped && s.awaitsPrompt() {
		s.expectStart(at)
		if !slices.ContainsFunc(s.inbox, func(p prompt) bool { return p.wakes && !p.linedUp }) {
			s.startBy = at.Add(queueTimeout)
		}
	}
	if end.Outcome == fact.Failed {
		s.passedOver = new(s.end)
	}
}

// endTurn ends the turn at its present position.
func (s *session) endTurn(end fact.TurnEnded, at time.Time) {
	end.Position, end.At, end.Old = s.position, at, s.isOld(at)
	end.Model, end.Switchable = s.model().Model(), s.info.ParentID != ""
	if s.step != nil {
		end.Model = s.step.model.Model()
	}
	s.phase, s.end, s.step, s.compactionErr, s.requests = ended, end, nil, v2.Failure{}, nil
}

// refused reports whether the newest step holds a refusal. OpenCode then ends the turn with no idle message.
func (t *turn) refused() bool { return t.step != nil && t.step.refused }

// suspend takes an execution's end for which OpenCode stores no idle message.
func (s *session) suspend(at time.Time) {
	if s.refused() {
		s.endTurn(fact.TurnEnded{Outcome: fact.Refused}, at)
	} else if s.phase == running {
		s.expectStart(at)
		s.phase, s.requests = suspended, nil
	}
}

// asError returns a failure in the form that the classifier reads.
func asError(f v2.Failure) api.Error {
	converted, err := classify.FromOpenCode2([]byte(f.Raw))
	if err != nil {
		return api.Error{Name: "UnknownError", Data: api.ErrorData{Message: f.Message}}
	}
	return converted
}
