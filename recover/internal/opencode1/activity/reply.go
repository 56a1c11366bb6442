package activity

import (
	"slices"
	"strings"
	"time"

	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
)

// keptText is how many characters from the end of a reply's text are kept.
const keptText = 12_000

// Reply is an assistant message. One message holds the parts of all of
// OpenCode's own tries; they are freed when it succeeds.
type Reply struct {
	v1.Message
	// Witnessed means that it ran on this server while we watched, or during a
	// gap in the stream. History, and a fork's copy of it, is not.
	Witnessed bool
	// Retried means that OpenCode has retried it, with waits that add up to Waited.
	Retried bool
	Waited  time.Duration
	// Refused means that one of its permissions or questions was turned down,
	// which ends the turn with no error.
	Refused bool
	Tools   []*Tool

	streams []*stream
	try     int
}

// stream is a text or reasoning part. Its text is gathered from deltas, since
// OpenCode stores none if a retry or a crash cuts it off.
type stream struct {
	id        string
	reasoning bool
	try       int
	text      []byte
	// closed means that the text is whole, or that a gap left a hole in it.
	closed bool
}

// Succeeded reports whether the model finished this step.
func (r *Reply) Succeeded() bool {
	return r.Completed() && r.Error == nil && r.Finish != "" && r.Finish != "unknown"
}

// Text returns the last 12,000 characters that the model wrote. Every try
// starts afresh, so they are those of the last try that wrote any.
func (r *Reply) Text() string {
	var texts []string
	try := -1
	for _, part := range r.streams {
		if part.reasoning || len(part.text) == 0 {
			continue
		}
		if part.try != try {
			try, texts = part.try, nil
		}
		texts = append(texts, string(part.text))
	}
	return tail(strings.Join(texts, "\n\n"), keptText)
}

func (r *Reply) stream(id string) *stream {
	for _, part := range slices.Backward(r.streams) {
		if part.id == id {
			return part
		}
	}
	return nil
}

func (r *Reply) tear() {
	if r != nil {
		for _, part := range r.streams {
			part.closed = true
		}
	}
}

func (s *Session) assistantMessage(now time.Time, message v1.Message) {
	reply := s.Reply
	switch {
	case reply == nil || reply.ID != message.ID && message.After(&reply.Message):
		reply = &Reply{Witnessed: s.Status.Running()}
		s.Reply, s.Error, s.Heard = reply, nil, now
		if s.Prompt != nil {
			s.Prompt.queued = message.ParentID != s.Prompt.ID
		}
	case reply.ID != message.ID, reply.Completed() && !message.Completed():
		return // older than what a fresh read has told us
	}
	justEnded := message.Completed() && !reply.Completed()
	reply.Witnessed = reply.Witnessed || justEnded && reply.ID != ""
	reply.Message = message
	if !message.Completed() {
		return
	}
	s.Idles = 0
	if message.Error != nil {
		s.Error = nil
	}
	// A catch-up may have shown neither a busy session nor an error when the prompt came.
	if prompt := s.Prompt; justEnded && message.Error != nil && !s.Answered() && prompt.Author != ByRecovery {
		prompt.queued = prompt.queued || message.Time.Completed > prompt.Time.Created
	}
	switch {
	case !justEnded:
	case reply.Succeeded():
		s.Steps++
		s.EmptyReplies, reply.Tools, reply.streams = 0, nil, nil
	case message.Error == nil && len(reply.Tools) == 0:
		s.EmptyReplies++
	}
}

func (s *Session) replyPart(now time.Time, part v1.Part) {
	reply := s.Reply
	if reply.Succeeded() {
		return
	}
	switch part.Type {
	case v1.PartStepStart:
		reply.try++
	case v1.PartTool:
		if reply.updateTool(now, part).Status != v1.ToolRunning {
			s.enter(now, Working)
			s.PhaseSince, s.tokens = now, 0
		}
	case v1.PartText, v1.PartReasoning:
		streamed := reply.stream(part.ID)
		if streamed == nil {
			streamed = &stream{id: part.ID, reasoning: part.Type == v1.PartReasoning, try: reply.try}
			reply.streams = append(reply.streams, streamed)
		}
		ended := part.Time.End != 0
		if part.Text != "" && !streamed.reasoning {
			streamed.text = []byte(tail(part.Text, keptText))
		}
		streamed.closed = streamed.closed || ended
		if streamed.reasoning && !ended {
			s.enter(now, Thinking)
		} else {
			s.enter(now, Working)
		}
	}
}

func (s *Session) streamed(now time.Time, delta v1.PartDelta) {
	if s.Reply == nil {
		return
	}
	part := s.Reply.stream(delta.PartID)
	if part == nil {
		return
	}
	if part.reasoning {
		s.enter(now, Thinking)
	} else {
		s.enter(now, Working)
	}
	s.tokens.add(delta.Text)
	if part.reasoning || part.closed {
		return
	}
	part.text = append(part.text, delta.Text...)
	// Cut seldom, so that the copying stays linear: a character has at most 4 bytes.
	if len(part.text) > 8*keptText {
		part.text = []byte(tail(string(part.text), keptText))
	}
}
