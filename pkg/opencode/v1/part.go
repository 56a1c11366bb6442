package v1

import (
	"encoding/json"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// PartType names a kind of Part.
type PartType string

// The kinds of part that are told apart; there are more.
const (
	PartText       PartType = "text"
	PartReasoning  PartType = "reasoning"
	PartTool       PartType = "tool"
	PartStepStart  PartType = "step-start"
	PartCompaction PartType = "compaction"
	// PartPatch ends a step in which files changed, unless snapshots are off.
	PartPatch   PartType = "patch"
	PartSubtask PartType = "subtask"
)

// Part is one piece of a message.
type Part struct {
	ID        string   `json:"id"`
	SessionID string   `json:"sessionID"`
	MessageID string   `json:"messageID"`
	Type      PartType `json:"type"`

	// Text is "" until a streamed part ends, and stays so if a retry or a crash cut it off.
	Text      string       `json:"text"`
	Synthetic bool         `json:"synthetic"`
	Ignored   bool         `json:"ignored"`
	Metadata  PartMetadata `json:"metadata"`
	Time      Span         `json:"time"`

	Tool  string    `json:"tool"`
	State ToolState `json:"state"`

	// Prompt is the task that a subtask part gives its subagent.
	Prompt string `json:"prompt"`

	// Mime is the media type of an attached file.
	Mime string `json:"mime"`

	// Auto marks a compaction that OpenCode began itself, and follows with more work.
	Auto bool `json:"auto"`
}

// PartMetadata marks the parts that opencode-turbo wrote.
type PartMetadata struct {
	Turbo bool     `json:"opencodeTurbo,omitzero"`
	Own   OwnModel `json:"opencodeTurboOwn,omitzero"`
}

// OwnModel is the model that the user chose, on a message of ours that asks for another.
type OwnModel struct {
	// Version is 1.
	Version int `json:"version"`
	Choice
}

// Span is when a part began and ended.
type Span struct {
	Start api.Millis `json:"start"`
	End   api.Millis `json:"end"`
}

// ToolStatus is how far a tool call has come.
type ToolStatus string

// A call is pending while the model still writes its input.
const (
	ToolPending   ToolStatus = "pending"
	ToolRunning   ToolStatus = "running"
	ToolCompleted ToolStatus = "completed"
	ToolFailed    ToolStatus = "error"
)

// ToolState is the progress of one tool call.
type ToolState struct {
	Status   ToolStatus      `json:"status"`
	Input    json.RawMessage `json:"input"`
	Output   string          `json:"output"`
	Error    string          `json:"error"`
	Time     Span            `json:"time"`
	Metadata struct {
		// SessionID is the subagent of a task call.
		SessionID string `json:"sessionId"`
		// Interrupted is set on a call that was open when its message ended.
		Interrupted bool `json:"interrupted"`
	} `json:"metadata"`
	// Attachments are the files that the call gave to the model.
	Attachments []struct {
		Mime string `json:"mime"`
	} `json:"attachments"`
}
