package v1

import (
	"encoding/json"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// Message is a user's prompt, or one step of the assistant's answer to it.
type Message struct {
	ID        string `json:"id"`
	SessionID string `json:"sessionID"`
	Role      string `json:"role"`
	Agent     string `json:"agent"`
	Time      struct {
		Created   api.Millis `json:"created"`
		Completed api.Millis `json:"completed"`
	} `json:"time"`

	// Of a user's message.
	Asked  Choice          `json:"model"`
	System string          `json:"system"`
	Format json.RawMessage `json:"format"`

	// Of an assistant's message.
	api.Model
	ParentID   string     `json:"parentID"`
	Finish     string     `json:"finish"`
	Error      *api.Error `json:"error"`
	Summary    Flag       `json:"summary"`
	Structured Given      `json:"structured"`
	// Cost is in dollars. The counts in Tokens do not overlap.
	Cost   float64 `json:"cost"`
	Tokens struct {
		Input     int `json:"input"`
		Output    int `json:"output"`
		Reasoning int `json:"reasoning"`
		Cache     struct {
			Read  int `json:"read"`
			Write int `json:"write"`
		} `json:"cache"`
	} `json:"tokens"`
}

// Choice is a model with one of its variants, or with "".
type Choice struct {
	api.Model
	Variant string `json:"variant"`
}

// FromUser tells a prompt from an answer.
func (m *Message) FromUser() bool { return m.Role == "user" }

// Completed reports whether an assistant's message has ended, well or badly.
func (m *Message) Completed() bool { return m.Time.Completed != 0 }

// After orders messages as OpenCode does: by creation time, then by id.
func (m *Message) After(other *Message) bool {
	if m.Time.Created != other.Time.Created {
		return m.Time.Created > other.Time.Created
	}
	return m.ID > other.ID
}

// Flag is true for JSON true alone. A compaction has "summary": true, while a
// user's message has an object under the same key.
type Flag bool

// UnmarshalJSON implements json.Unmarshaler.
func (f *Flag) UnmarshalJSON(data []byte) error {
	*f = string(data) == "true"
	return nil
}

// Given is true when its key is there, whatever the value.
type Given bool

// UnmarshalJSON implements json.Unmarshaler.
func (g *Given) UnmarshalJSON([]byte) error {
	*g = true
	return nil
}

// Entry is a message with its parts.
type Entry struct {
	Info  Message `json:"info"`
	Parts []Part  `json:"parts"`
}

// Prompt is a user message to post. Posts with the same ids store one message.
// It has no "tools", which would replace the session's permissions.
type Prompt struct {
	MessageID string `json:"messageID"`
	// Agent must be set: without it, plan mode becomes build mode.
	Agent   string          `json:"agent"`
	Model   api.Model       `json:"model"`
	Variant string          `json:"variant,omitempty"`
	System  string          `json:"system,omitempty"`
	Format  json.RawMessage `json:"format,omitempty"`
	// NoReply stores the message and starts no turn.
	NoReply bool         `json:"noReply,omitempty"`
	Parts   []PromptPart `json:"parts"`
}

// PromptPart is one text of a Prompt.
type PromptPart struct {
	ID   string   `json:"id"`
	Type PartType `json:"type"`
	Text string   `json:"text"`
	// Synthetic text is sent to the model and not shown.
	Synthetic bool `json:"synthetic,omitempty"`
	// Ignored text is shown and not sent to the model.
	Ignored  bool         `json:"ignored,omitempty"`
	Metadata PartMetadata `json:"metadata"`
}
