package api

import "time"

// Millis is a time as OpenCode sends it: milliseconds since the epoch, 0 for none.
type Millis int64

// Time converts m, giving the zero time for 0.
func (m Millis) Time() time.Time {
	if m == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(m))
}

// Session is one conversation. A subagent's session has a ParentID.
type Session struct {
	ID        string `json:"id"`
	ParentID  string `json:"parentID"`
	Directory string `json:"directory"`
	Title     string `json:"title"`
	Time      struct {
		Created Millis `json:"created"`
	} `json:"time"`
	// Revert is set after /undo. Any prompt then deletes the undone messages for good.
	Revert   *Revert `json:"revert"`
	Metadata struct {
		Cancel    Cancel    `json:"opencodeTurboCancel"`
		Countdown Countdown `json:"opencodeTurboCountdown"`
	} `json:"metadata"`
}

// Revert says from which message on a session is undone.
type Revert struct {
	MessageID string `json:"messageID"`
}

// Cancel tells every wrapper on a server that the user cancelled the recovery
// of a message. It is kept in the session's metadata.
type Cancel struct {
	MessageID string `json:"messageID"`
	At        Millis `json:"at"`
}

// Countdown tells a wrapper that joins a server later of a pending recovery. It
// is kept in the session's metadata, and is zero once the recovery is called off.
type Countdown struct {
	MessageID string `json:"messageID"`
	Due       Millis `json:"due"`
	Attempt   int    `json:"attempt"`
	Model     Model  `json:"model"`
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
	Next    Millis     `json:"next"`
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

// Catalog is what a server offers in one folder.
type Catalog struct {
	Models []Model
	// PinnedAgents have a model of their own, which they keep as subagents.
	PinnedAgents []string
	// Windows has the number of tokens that a model can read, where that is known.
	Windows map[Model]int
	// SeesImages is true for the models that take images.
	SeesImages map[Model]bool
	// Tools are the names of OpenCode's and its plugins' tools. Those of MCP servers are not listed.
	Tools []string
	// ManualCompaction means that the user has turned automatic compaction off.
	ManualCompaction bool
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
