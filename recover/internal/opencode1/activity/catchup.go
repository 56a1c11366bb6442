package activity

import (
	"time"

	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
)

// catchUp replays a fresh read as the events that would have announced it.
func (s *Session) catchUp(now time.Time, missed v1.CaughtUp) {
	reading := missed.Reading
	s.Info = reading.Session
	before, parentSeen := s.Reply, false
	prompt, failure := s.Prompt, s.Error
	// Whether a prompt was queued is read from the messages' own times.
	s.Status = v1.Status{Type: v1.Idle}
	for _, entry := range reading.Messages {
		s.replay(now, entry)
	}
	if reply := s.Reply; reply != nil {
		for _, entry := range reading.Messages {
			parentSeen = parentSeen || entry.Info.ID == reply.ParentID
		}
		// The prompt could not be read, and the one that we know is an older one.
		if reply != before && !parentSeen && !s.Answered() && !s.Prompt.After(&reply.Message) {
			s.Prompt = nil
		}
		// A failed message is incomplete for a moment after its session is idle.
		lastSign := max(reply.Time.Created, reply.Time.Completed).Time()
		ranUnseen := lastSign.After(missed.Since) && reply.Time.Created >= s.Info.Time.Created
		reply.Witnessed = reply.Witnessed || ranUnseen || reading.Status.Running()
		if reply.Completed() {
			s.Ended = reply.Time.Completed.Time()
		} else if s.Prompt != nil && reading.Status.Running() {
			s.Prompt.queued = !s.Answered()
		}
		// Events may have told of the prompt before the read told of the reply that precedes it.
		if prompt != nil && prompt == s.Prompt && !s.Answered() && prompt.After(&reply.Message) {
			if reply.Completed() || reply != before && !reading.Status.Running() {
				prompt.queued = prompt.Author != ByRecovery && reply.Time.Completed > prompt.Time.Created
			}
			if !prompt.queued {
				s.Error = failure
			}
		}
		reply.tear()
	}

	s.Status, s.Requests, s.Idles = reading.Status, nil, 0
	if !s.Status.Running() {
		// The idle event that follows a completed message has come and gone.
		if s.Reply != nil && s.Reply.Completed() && missed.Until.Sub(s.Reply.Time.Completed.Time()) > 2*time.Second {
			s.Idles = 1
		}
		return
	}
	s.Error = nil
	if s.Started.IsZero() {
		s.Started = now
	}
	if s.PhaseSince.IsZero() {
		s.enter(now, Waiting)
	}
	if s.Prompt != nil {
		s.Prompt.Ran = true
	}
	if s.Reply == nil {
		return
	}
	if s.Status.Type == v1.Retry {
		s.Reply.Retried = true
		s.Reply.Waited = max(s.Reply.Waited, s.Status.Next.Time().Sub(now))
	}
	for _, request := range missed.Requests {
		// The server still lists the requests of turns that have ended.
		if request.SessionID == s.ID && (request.Tool.MessageID == "" || request.Tool.MessageID == s.Reply.ID) {
			s.Requests = append(s.Requests, request)
		}
	}
}

func (s *Session) replay(now time.Time, entry v1.Entry) {
	s.apply(now, v1.MessageUpdated{Message: entry.Info})
	for _, part := range entry.Parts {
		at := now
		if began := max(part.Time.Start, part.State.Time.Start); entry.Info.FromUser() {
			at = entry.Info.Time.Created.Time()
		} else if began != 0 {
			at = began.Time()
		}
		s.apply(at, v1.PartUpdated{Part: part})
	}
	s.Heard = now
}
