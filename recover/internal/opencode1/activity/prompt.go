package activity

import (
	"time"

	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
)

// Author says who wrote a prompt.
type Author int

// OpenCode and its plugins write prompts too: for a compaction, and after one.
const (
	ByOpenCode Author = iota
	ByUser
	// ByRecovery is a continuation, or a second try at a failed compaction.
	ByRecovery
)

// Prompt is a user message.
type Prompt struct {
	v1.Message
	Author Author
	At     time.Time
	// Compaction marks a request to compact, and Auto one that more work follows.
	Compaction, Auto bool
	// Subtask marks a command, such as /review, for which OpenCode itself starts a subagent.
	Subtask bool
	// Ran reports whether the session has been busy since the prompt came.
	Ran bool
	// queued means that it came while an earlier prompt was being answered.
	queued bool
}

func (s *Session) userMessage(message v1.Message) {
	switch {
	case s.newest != nil && s.newest.ID == message.ID:
		s.newest.Message = message
	case s.newest == nil || message.After(&s.newest.Message):
		s.newest = &Prompt{Message: message}
	}
}

// promptPart makes the newest user message the Prompt once it has a part for
// the model. One with only ignored parts is a plugin's note to the user.
func (s *Session) promptPart(now time.Time, part v1.Part) {
	if part.Ignored {
		return
	}
	prompt := s.newest
	prompt.Subtask = prompt.Subtask || part.Type == v1.PartSubtask
	switch {
	case part.Metadata.Turbo:
		prompt.Author = ByRecovery
	case part.Type == v1.PartCompaction && prompt != s.Prompt:
		prompt.Compaction, prompt.Auto = true, part.Auto
		if s.Reply != nil && bool(s.Reply.Summary) && !s.Reply.Succeeded() {
			prompt.Author = ByRecovery
		} else if !part.Auto {
			prompt.Author = ByUser
		}
	case part.Type != v1.PartCompaction && !part.Synthetic:
		prompt.Author = ByUser
	}
	if prompt.Author == ByUser {
		s.Typed = prompt
	}
	if prompt == s.Prompt {
		return
	}

	s.Prompt, prompt.At, prompt.Ran = prompt, now, s.Status.Running()
	if reply := s.Reply; reply != nil {
		stillOpen := !reply.Completed() && (s.Status.Running() || s.Error != nil)
		prompt.queued = stillOpen || reply.Time.Completed > prompt.Time.Created
	}
	switch {
	case prompt.Author == ByRecovery:
		s.Continuations++
		prompt.queued = false
	case !s.Status.Running() && !prompt.queued:
		s.beginTurn(now)
	}
	if !prompt.queued {
		s.Error = nil
	}
}
