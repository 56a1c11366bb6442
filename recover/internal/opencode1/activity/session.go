package activity

import (
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
)

// Phase is what the model of a running session last did.
type Phase int

// Working is writing, and the time between other phases.
const (
	Waiting Phase = iota
	Thinking
	Working
)

// Session is the state of one session. Only the Tracker changes it.
type Session struct {
	ID, Directory string
	// Info is zero until the session has been described.
	Info    v1.Session
	Status  v1.Status
	Touched time.Time

	// Prompt is the newest user message that the model will see, and Typed the
	// newest that the user wrote. Reply is the newest assistant message.
	Prompt, Typed *Prompt
	Reply         *Reply
	// newest is the newest user message, whose parts may be yet to come.
	newest *Prompt

	// Requests are the open permissions and questions.
	Requests []v1.Request
	// Error is a failure that no completed message carries, or not yet.
	Error   *api.Error
	ErrorAt time.Time
	// Idles counts the idle events since Reply completed. A turn's end gives
	// one; each further one is an abort that found nothing running.
	Idles int

	// Started and Ended bound the turn, across continuations, of which there were Continuations.
	Started, Ended time.Time
	Continuations  int
	// Steps counts the model steps that have succeeded, and EmptyReplies those
	// in a row that ended with no finish reason, after which OpenCode asks again at once.
	Steps, EmptyReplies int

	Phase      Phase
	PhaseSince time.Time
	// Heard is when the model last sent anything, or was asked.
	Heard  time.Time
	tokens estimate
}

// TopLevel reports whether the session is known to be no subagent's.
func (s *Session) TopLevel() bool { return s.Info.ID != "" && s.Info.ParentID == "" }

// Tokens estimates what the model has written in this Phase.
func (s *Session) Tokens() int { return s.tokens.total() }

// Answered reports whether Reply is an answer to the newest prompt.
func (s *Session) Answered() bool {
	if s.Reply == nil {
		return false
	}
	return s.Prompt == nil || s.Reply.ParentID == s.Prompt.ID || s.Reply.ParentID == s.newest.ID
}

// Current returns Reply, or nil if a prompt has come since its turn ended.
func (s *Session) Current() *Reply {
	if s.Answered() || s.Prompt != nil && s.Prompt.queued {
		return s.Reply
	}
	return nil
}

func (s *Session) apply(now time.Time, body v1.Body) {
	switch body := body.(type) {
	case v1.PartDelta:
		s.streamed(now, body)
	case v1.SessionUpdated:
		s.Info = body.Session
	case v1.StatusChanged:
		s.setStatus(now, body.Status)
	case v1.SessionFailed:
		// A completed message already says why it failed.
		if s.Status.Running() || !s.Answered() || !s.Reply.Completed() || s.Reply.Error == nil {
			if s.Error == nil || s.Status.Running() {
				s.Error = &body.Error
			}
			s.ErrorAt, s.Idles = now, 0
		}
	case v1.MessageUpdated:
		if body.Message.FromUser() {
			s.userMessage(body.Message)
		} else {
			s.assistantMessage(now, body.Message)
		}
	case v1.MessageRemoved:
		s.remove(body.MessageID)
	case v1.PartUpdated:
		if s.newest != nil && body.Part.MessageID == s.newest.ID {
			s.promptPart(now, body.Part)
		} else if s.Reply != nil && body.Part.MessageID == s.Reply.ID {
			s.replyPart(now, body.Part)
		}
	case v1.RequestAsked:
		s.closeRequest(body.Request.ID)
		s.Requests = append(s.Requests, body.Request)
	case v1.RequestAnswered:
		s.closeRequest(body.RequestID)
		s.Heard = now
		if body.Refused && s.Reply != nil {
			s.Reply.Refused = true
		}
	case v1.CaughtUp:
		s.catchUp(now, body)
	}
}

func (s *Session) setStatus(now time.Time, status v1.Status) {
	was := s.Status
	s.Status = status
	switch status.Type {
	case v1.Idle:
		// A request is dead once its session is idle, though no event says so.
		s.Requests, s.EmptyReplies = nil, 0
		s.Idles++
		if was.Running() {
			s.Ended = now
		}
		return
	case v1.Retry:
		if s.Reply != nil && status.Next != was.Next {
			s.Reply.Retried = true
			s.Reply.Waited += max(status.Next.Time().Sub(now), 0)
		}
	}
	// No prompt came first: a shell command, or a turn that began before we listened.
	if !was.Running() && (s.Prompt == nil || s.Answered() && s.Reply.Succeeded()) {
		s.beginTurn(now)
	}
	if was.Type != v1.Busy {
		s.enter(now, Waiting)
	}
	if s.Prompt != nil {
		s.Prompt.Ran = true
	}
	s.Error = nil
}

func (s *Session) beginTurn(at time.Time) { s.Started, s.Continuations = at, 0 }

func (s *Session) enter(now time.Time, phase Phase) {
	if s.Phase != phase || phase == Waiting {
		s.Phase, s.PhaseSince, s.tokens = phase, now, 0
	}
	s.Heard = now
}

func (s *Session) closeRequest(id string) {
	s.Requests = slices.DeleteFunc(s.Requests, func(r v1.Request) bool { return r.ID == id })
}

func (s *Session) remove(messageID string) {
	if s.Reply != nil && s.Reply.ID == messageID {
		s.Reply = nil
	}
	if s.Prompt != nil && s.Prompt.ID == messageID {
		s.Prompt = nil
	}
}
