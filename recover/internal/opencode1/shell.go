package opencode1

import (
	"time"

	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// shellText is the one part of the user message that OpenCode stores for a "!" command.
const shellText = "The following tool was executed by the user"

// shell follows a session's newest "!" command. OpenCode stores one as a prompt
// and an answer with one call. Neither counts as a prompt or a step, so that the turn stays where it stood.
type shell struct {
	promptID, replyID string
	running           *status.Tool
	// after is the position at which it was run.
	after string
}

func isShellPart(part v1.Part) bool { return part.Synthetic && part.Text == shellText }

// takesMessage reports whether message is the command's answer. Only the first
// answer to its prompt is: a turn that starts right after it has the same parent.
func (s *shell) takesMessage(message v1.Message) bool {
	if s.promptID != "" && s.replyID == "" && message.ParentID == s.promptID {
		s.replyID = message.ID
	}
	return message.ID == s.replyID
}

// takesPart reports whether part belongs to a "!" command.
func (s *shell) takesPart(now time.Time, part v1.Part) bool {
	switch {
	case isShellPart(part):
		if part.MessageID != s.promptID {
			*s = shell{promptID: part.MessageID}
		}
	case part.MessageID != s.replyID:
		return false
	case part.State.Status != v1.ToolRunning:
		s.running = nil
	case s.running == nil:
		s.running = &status.Tool{Name: part.Tool, Since: now, Command: readInput(part.State.Input).Command}
	}
	return true
}

// takesEntry reports whether a message that was read belongs to a "!" command.
func (s *shell) takesEntry(entry v1.Entry) bool {
	taken := s.takesMessage(entry.Info)
	for _, part := range entry.Parts {
		taken = s.takesPart(entry.Info.Time.Created.Time(), part) || taken
	}
	return taken
}
