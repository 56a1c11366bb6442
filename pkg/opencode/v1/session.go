package v1

import "github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"

// Session is one conversation. A subagent's session has a ParentID.
type Session struct {
	ID        string `json:"id"`
	ParentID  string `json:"parentID"`
	Directory string `json:"directory"`
	Title     string `json:"title"`
	Time      struct {
		Created api.Millis `json:"created"`
	} `json:"time"`
	// Permission has the rules that the session was made with.
	Permission []struct {
		Permission string `json:"permission"`
		Action     string `json:"action"`
	} `json:"permission"`
	// Revert is set after /undo. Any prompt then deletes the undone messages for good.
	Revert   *Revert `json:"revert"`
	Metadata struct {
		Cancel    api.Cancel    `json:"opencodeTurboCancel"`
		Countdown api.Countdown `json:"opencodeTurboCountdown"`
		Closed    Closed        `json:"opencodeTurboClosed"`
	} `json:"metadata"`
}

// MadeByRun reports whether `opencode run` made the session. It alone forbids a session to enter plan mode.
func (s *Session) MadeByRun() bool {
	for _, rule := range s.Permission {
		if rule.Permission == "plan_enter" && rule.Action == "deny" {
			return s.ParentID == ""
		}
	}
	return false
}

// Revert says from which message on a session is undone.
type Revert struct {
	MessageID string `json:"messageID"`
}

// Closed says that the TUI ended while it was answering a prompt. OpenCode then aborts
// the turn, which looks exactly like the user's stop. It is kept in the session's metadata.
type Closed struct {
	// Version is 1.
	Version  int    `json:"version"`
	PromptID string `json:"promptID"`
}

// StatusType says whether a session is running.
type StatusType string

// The status stays Busy while a permission or a question is open.
const (
	Idle  StatusType = "idle"
	Busy  StatusType = "busy"
	Retry StatusType = "retry"
)

// Status is a session's run state. The other fields describe OpenCode's own
// Retry wait, for which it gives no status code.
type Status struct {
	Type    StatusType `json:"type"`
	Attempt int        `json:"attempt"`
	Message string     `json:"message"`
	Next    api.Millis `json:"next"`
}

// Running reports whether a turn is under way, be it in a retry wait.
func (s Status) Running() bool { return s.Type == Busy || s.Type == Retry }

// Request is a permission or a question that waits for the user.
type Request struct {
	ID         string   `json:"id"`
	SessionID  string   `json:"sessionID"`
	Permission string   `json:"permission"`
	Patterns   []string `json:"patterns"`
	Questions  []struct {
		Question string `json:"question"`
	} `json:"questions"`
	Tool struct {
		MessageID string `json:"messageID"`
	} `json:"tool"`
}

// Reading is a fresh read of one session.
type Reading struct {
	Session Session
	Status  Status
	// Messages are the newest ones, oldest first.
	Messages []Entry
	// Unreadable means that the newest message could not be read. OpenCode
	// answers 400 for any page that holds a prompt with a json_schema format.
	Unreadable bool
}

// Todo is one item of the model's todo list.
type Todo struct {
	// Status is pending, in_progress, completed or cancelled.
	Status string `json:"status"`
}

// Toast is a short notice inside OpenCode's TUI.
type Toast struct {
	Message string `json:"message"`
	Variant string `json:"variant"`
}
