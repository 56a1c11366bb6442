package opencode1

import (
	"slices"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/adapt"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// knowledge says whether a session's state can be relied on. Facts are reported only while it is current.
type knowledge int

const (
	current knowledge = iota
	// stale means that events may have been missed. The next one makes it unread.
	stale
	// unread means that the engine has been asked for a Load.
	unread
)

// keptPromptIDs is how many ids of user messages are kept, to recognise their answers.
const keptPromptIDs = 32

// session is what the adapter knows of one session.
type session struct {
	id, directory string
	// info is zero until the session has been described.
	info   v1.Session
	status v1.Status

	knowledge knowledge
	// wasRead means that its history has been read, so that reading again would add nothing.
	wasRead bool
	// activeSince is set while the session is not current, if a turn is known to
	// have run on this server. What a read shows after that time is not Old.
	activeSince time.Time
	// crashed means that the server has died since the session was last current.
	crashed bool

	// draft is the newest user message, whose parts may be yet to come. prompt is the
	// newest that the model will see. promptIDs are the ids of the recent ones.
	draft, prompt *prompt
	promptIDs     []string
	// own is the newest model that was not chosen by a wrapper.
	own v1.Choice
	// step is the newest assistant message that is not a "!" command's.
	step  *step
	shell shell
	// steps counts the assistant messages since the session was last idle.
	steps int
	// toolsRan says that a tool has run since the user's prompt, and lostSummary
	// that a compaction since then has left the model with no summary.
	toolsRan, lostSummary bool
	hasImages             bool
	todos                 fact.Todos
	// requests are the open permissions and questions.
	requests []v1.Request
	// failure is an error that no completed message carries, or not yet.
	failure   *api.Error
	failureAt time.Time
	doing     doing

	idle idleState
	// sent is the last message that we posted, until another is known not to have crossed it.
	sent *sentPrompt
	told told
}

// doing is what the model of a running session last did.
type doing struct {
	// state is Waiting, Thinking or Working. Working is also the time between the others.
	state   status.State
	since   time.Time
	written adapt.Estimate
}

func (d *doing) enter(now time.Time, state status.State) {
	if d.state != state || state == status.Waiting {
		*d = doing{state: state, since: now}
	}
}

// answered reports whether step is an answer to the newest prompt.
func (s *session) answered() bool {
	if s.step == nil {
		return false
	}
	return s.prompt == nil || s.step.ParentID == s.prompt.Info.ID || s.draft != nil && s.step.ParentID == s.draft.Info.ID
}

// currentStep returns step, or nil if a prompt has come since its turn ended.
func (s *session) currentStep() *step {
	if s.answered() || s.prompt != nil && s.prompt.queued {
		return s.step
	}
	return nil
}

// position returns the id of the message at which the turn stands.
func (s *session) position() string {
	if reply := s.currentStep(); reply != nil {
		return reply.ID
	}
	if s.prompt != nil {
		return s.prompt.Info.ID
	}
	return ""
}

// hasEnded reports whether the engine has been told of the turn's end at its present position.
func (s *session) hasEnded() bool { return s.told.end != nil && s.told.end.Position == s.position() }

// unfinished reports whether a turn or a "!" command may be under way.
func (s *session) unfinished() bool {
	switch {
	case s.status.Running():
		return true
	case s.hasEnded():
		return isGuess(s.told.end.Outcome) && !s.told.end.Old
	}
	return s.position() != ""
}

// promptKnown reports whether Prompt is really the newest. A prompt with a format
// cannot be read back, so after a gap an older one may be the newest that we know.
func (s *session) promptKnown() bool {
	if s.prompt == nil {
		return false
	}
	return s.step == nil || s.prompt.Info.After(&s.step.Message) || slices.Contains(s.promptIDs, s.step.ParentID)
}

// lacksPast reports whether the session must be read before this event can be understood.
func (s *session) lacksPast(body v1.Body) bool {
	switch {
	case s.info.ID == "":
		return true
	case s.wasRead:
		return false
	case s.prompt != nil:
		// The continuation of an earlier release does not say which model the user chose.
		return s.prompt.resumes && s.own == v1.Choice{} && s.prompt.OwnModel() == v1.Choice{}
	}
	return showsActivity(body)
}

// take folds in one event. It returns false for one of a "!" command, which leaves the turn where it stood.
func (s *session) take(now time.Time, body v1.Body) (ofTurn bool) {
	switch body := body.(type) {
	case v1.SessionUpdated:
		s.info = body.Session
	case v1.StatusChanged:
		s.takeStatus(now, body.Status)
	case v1.SessionFailed:
		s.takeFailure(now, body.Error)
	case v1.TodosUpdated:
		// It is told even if the counts are the same, since the engine forgets the list at each prompt.
		s.todos, s.told.todos = countTodos(body.Todos), fact.Todos{}
	case v1.RequestAsked:
		s.closeRequest(body.Request.ID)
		s.requests = append(s.requests, body.Request)
	case v1.RequestAnswered:
		s.closeRequest(body.RequestID)
		if body.Refused && s.step != nil {
			s.step.refused = true
		}
	case v1.MessageRemoved:
		s.remove(body.MessageID)
	case v1.MessageUpdated:
		if s.shell.takesMessage(body.Message) {
			return false
		}
		s.takeAnnouncement(now, body.Message)
	case v1.PartUpdated:
		return s.takePart(now, body.Part)
	case v1.PartDelta:
		s.takeDelta(now, body)
	}
	return true
}

func (s *session) takeStatus(now time.Time, next v1.Status) {
	was := s.status
	if !next.Running() {
		s.takeIdle(now)
		// A request is dead once its session is idle, though no event says so.
		s.status, s.requests = next, nil
		return
	}
	s.status, s.failure = next, nil
	if !was.Running() {
		s.steps = 0
	}
	if was.Type != v1.Busy {
		s.doing.enter(now, status.Waiting)
	}
	if s.step != nil && next.Type == v1.Retry {
		s.step.retried = true
	}
	if s.prompt != nil {
		s.prompt.ran = true
	}
}

func (s *session) takeFailure(now time.Time, failure api.Error) {
	alreadyExplained := !s.status.Running() && s.answered() && s.step.Completed() && s.step.Error != nil
	if alreadyExplained {
		return
	}
	if s.failure == nil || s.status.Running() {
		s.failure = &failure
	}
	s.failureAt = now
}

// takeAnnouncement takes a message from an event.
func (s *session) takeAnnouncement(now time.Time, message v1.Message) {
	if message.FromUser() {
		if p, isNew := s.promptFor(message); isNew {
			p.live = true
			if s.step != nil {
				p.follows = s.step.Message
			}
		}
		return
	}
	isNew := s.step == nil || s.step.ID != message.ID
	if isNew && s.knowledge == current && s.status.Running() {
		// A busy server writes an event out late, and a new step's first one may by then show its end, ahead of its parts.
		message.Time.Completed, message.Finish, message.Error, message.Structured = 0, "", nil, false
	}
	wasOpen := !isNew && !s.step.Completed()
	if s.stepFor(message) != s.step {
		return
	}
	// A fork's copies arrive whole, in a session that does not run.
	s.step.witnessed = s.step.witnessed || wasOpen || s.status.Running()
	if message.Completed() {
		s.idle.lastDueBy = now.Add(windUpTimeout)
	}
}

// takePart takes a part from an event, and returns as take does.
func (s *session) takePart(now time.Time, part v1.Part) (ofTurn bool) {
	if s.draft != nil && s.draft.Info.ID == part.MessageID {
		s.takePromptPart(now, s.draft, part)
	}
	if s.shell.takesPart(now, part) {
		s.shell.after = s.position()
		return false
	}
	if s.step != nil && s.step.ID == part.MessageID {
		s.takeStepPart(now, s.step, part)
	}
	s.lookForImages(part)
	return true
}

func (s *session) lookForImages(part v1.Part) {
	s.hasImages = s.hasImages || strings.HasPrefix(part.Mime, "image/")
	for _, attachment := range part.State.Attachments {
		s.hasImages = s.hasImages || strings.HasPrefix(attachment.Mime, "image/")
	}
}

func (s *session) closeRequest(id string) {
	s.requests = slices.DeleteFunc(s.requests, func(r v1.Request) bool { return r.ID == id })
}

func (s *session) remove(messageID string) {
	if s.step != nil && s.step.ID == messageID {
		s.step = nil
	}
	if s.prompt != nil && s.prompt.Info.ID == messageID {
		s.prompt = nil
	}
	if s.draft != nil && s.draft.Info.ID == messageID {
		s.draft = nil
	}
}

func countTodos(todos []v1.Todo) fact.Todos {
	count := fact.Todos{Total: len(todos)}
	for _, todo := range todos {
		if todo.Status == "completed" || todo.Status == "cancelled" {
			count.Done++
		}
	}
	return count
}
