package opencode1

import (
	"slices"
	"strings"
	"time"

	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/opencode1/activity"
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

// session is what the adapter knows of one session, beyond the tracker's fold.
type session struct {
	*activity.Session
	knowledge knowledge
	// wasRead means that its history has been read, so that reading again would add nothing.
	wasRead bool
	// activeSince is set while the session is not current, if a turn is known to
	// have run on this server. What a read shows after that time is not Old.
	activeSince time.Time
	// crashed means that the server has died since the session was last current.
	crashed bool

	// draft is the newest user message, and promptIDs are the ids of the recent ones.
	draft     *draft
	promptIDs []string
	// own is the newest prompt whose model was not chosen by a wrapper.
	own v1.Message
	// step is the newest assistant message that is not a "!" command's.
	step  *step
	shell shell
	// toolsRan says that a tool has run since the user's prompt.
	toolsRan  bool
	hasImages bool
	todos     fact.Todos

	idle idleState
	// sent is the last prompt that we posted, until another is known not to have crossed it.
	sent *sentPrompt
	told told
}

// position returns the id of the message at which the turn stands.
func (s *session) position() string {
	if reply := s.Current(); reply != nil {
		return reply.ID
	}
	if s.Prompt != nil {
		return s.Prompt.ID
	}
	return ""
}

// hasEnded reports whether the engine has been told of the turn's end at its present position.
func (s *session) hasEnded() bool { return s.told.end != nil && s.told.end.Position == s.position() }

// unfinished reports whether a turn or a "!" command may be under way.
func (s *session) unfinished() bool {
	switch {
	case s.Status.Running():
		return true
	case s.hasEnded():
		return isGuess(s.told.end.Outcome) && !s.told.end.Old
	}
	return s.position() != ""
}

// promptKnown reports whether Prompt is really the newest. A prompt with a format
// cannot be read back, so after a gap an older one may be the newest that we know.
func (s *session) promptKnown() bool {
	if s.Prompt == nil {
		return false
	}
	return s.Reply == nil || s.Prompt.After(&s.Reply.Message) || slices.Contains(s.promptIDs, s.Reply.ParentID)
}

// lacksPast reports whether the session must be read before this event can be understood.
func (s *session) lacksPast(body v1.Body) bool {
	switch {
	case s.Info.ID == "":
		return true
	case s.wasRead:
		return false
	case s.Prompt != nil:
		// A continuation does not say which model the user chose.
		return s.Prompt.Author == activity.ByRecovery && s.own.ID == ""
	}
	return showsActivity(body)
}

// observe notes what the tracker does not keep of an event. It returns the event
// as the tracker is to see it, which is nil for one of a "!" command.
func (s *session) observe(now time.Time, body v1.Body) v1.Body {
	switch body := body.(type) {
	case v1.StatusChanged:
		s.observeStatus(now, body.Status)
	case v1.TodosUpdated:
		// It is told even if the counts are the same, since the engine forgets the list at each prompt.
		s.todos, s.told.todos = countTodos(body.Todos), fact.Todos{}
	case v1.MessageRemoved:
		if s.draft != nil && s.draft.Info.ID == body.MessageID {
			s.draft = nil
		}
	case v1.MessageUpdated:
		if s.shell.takesMessage(body.Message) {
			return nil
		}
		body.Message = s.asAnnounced(body.Message)
		s.observeMessage(now, body.Message)
		return body
	case v1.PartUpdated:
		if s.draft != nil && s.draft.Info.ID == body.Part.MessageID {
			s.draft.add(body.Part)
		}
		if s.shell.takesPart(now, body.Part) {
			s.shell.after = s.position()
			return nil
		}
		if s.step != nil && s.step.ID == body.Part.MessageID {
			s.step.add(body.Part)
		}
		s.observePart(body.Part)
		return v1.PartUpdated{Part: forTracker(body.Part)}
	}
	return body
}

// asAnnounced returns a message as it was when its event was published. A busy
// server writes the event out later, and a new step's first event may by then show its end, ahead of its parts.
func (s *session) asAnnounced(message v1.Message) v1.Message {
	isNew := s.step == nil || s.step.ID != message.ID
	if !message.FromUser() && isNew && s.knowledge == current && s.Status.Running() {
		message.Time.Completed, message.Finish, message.Error, message.Structured = 0, "", nil, false
	}
	return message
}

func (s *session) observeMessage(now time.Time, message v1.Message) {
	if message.FromUser() {
		s.rememberPrompt(message.ID)
		if s.draft != nil && s.draft.Info.ID == message.ID {
			s.draft.Info = message
		} else if s.draft == nil || message.After(&s.draft.Info) {
			s.draft = &draft{Entry: v1.Entry{Info: message}, live: true}
			if s.step != nil {
				s.draft.follows = s.step.Message
			}
		}
		return
	}
	wasOpen := s.step != nil && s.step.ID == message.ID && !s.step.Completed()
	if s.stepFor(message) != s.step {
		return
	}
	// A fork's copies arrive whole, in a session that does not run.
	s.step.witnessed = s.step.witnessed || wasOpen || s.Status.Running()
	if message.Completed() {
		s.idle.lastDueBy = now.Add(windUpTimeout)
	}
}

// observePart notes what a part, from an event or a read, says of the whole session.
func (s *session) observePart(part v1.Part) {
	s.hasImages = s.hasImages || strings.HasPrefix(part.Mime, "image/")
	for _, attachment := range part.State.Attachments {
		s.hasImages = s.hasImages || strings.HasPrefix(attachment.Mime, "image/")
	}
}

func (s *session) rememberPrompt(id string) {
	if !slices.Contains(s.promptIDs, id) {
		s.promptIDs = append(s.promptIDs[max(len(s.promptIDs)+1-keptPromptIDs, 0):], id)
	}
}

// forTracker hides our mark on the parts of a Tell. The tracker takes a marked
// prompt for the start of a turn, and a Tell only queues behind the running step.
func forTracker(part v1.Part) v1.Part {
	if strings.HasSuffix(part.MessageID, tellSuffix) {
		part.Metadata.Turbo = false
	}
	return part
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
