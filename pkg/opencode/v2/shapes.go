package v2

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// ModelRef names a model, and one of its variants.
type ModelRef struct {
	ProviderID string `json:"providerID"`
	ID         string `json:"id"`
	Variant    string `json:"variant,omitempty"`
}

// Model returns the model without its variant.
func (r ModelRef) Model() api.Model { return api.Model{ProviderID: r.ProviderID, ModelID: r.ID} }

// Same compares as OpenCode does, for which no variant is the variant "default".
func (r ModelRef) Same(other ModelRef) bool {
	return r.Model() == other.Model() && cmp.Or(r.Variant, "default") == cmp.Or(other.Variant, "default")
}

// Location is the folder of a session or an event.
type Location struct {
	Directory string `json:"directory"`
}

// Session describes a session. One with a ParentID is a subagent's.
type Session struct {
	ID       string   `json:"id"`
	ParentID string   `json:"parentID"`
	Title    string   `json:"title"`
	Agent    string   `json:"agent"`
	Location Location `json:"location"`
	// Model is zero until somebody picks one. The session then uses the default.
	Model ModelRef `json:"model"`
	// Revert is set after /undo.
	Revert   *struct{} `json:"revert"`
	Metadata Marks     `json:"metadata"`
	Time     struct {
		Created api.Millis `json:"created"`
		Updated api.Millis `json:"updated"`
		Idle    api.Millis `json:"idle"`
	} `json:"time"`
}

// Failure is an error of OpenCode's. Its zero value is no error.
type Failure struct {
	Type         string  `json:"type"`
	Message      string  `json:"message"`
	RetryAfterMs float64 `json:"retryAfterMs"`
	// Raw is the whole error as it was sent.
	Raw string `json:"-"`
}

// UnmarshalJSON gives an error in a shape that is not understood the type "unknown", since it is still an error.
func (f *Failure) UnmarshalJSON(data []byte) error {
	type fields Failure
	if json.Unmarshal(data, (*fields)(f)) != nil || f.Type == "" && string(data) != "null" {
		f.Type = cmp.Or(f.Type, "unknown")
	}
	f.Raw = string(data)
	return nil
}

// Retry is a wait of OpenCode's before it tries a request again.
type Retry struct {
	Attempt int        `json:"attempt"`
	At      api.Millis `json:"at"`
	Error   Failure    `json:"error"`
}

// Usage is what a step or a compaction cost.
type Usage struct {
	Cost   float64 `json:"cost"`
	Tokens struct {
		Input     float64 `json:"input"`
		Output    float64 `json:"output"`
		Reasoning float64 `json:"reasoning"`
		Cache     struct {
			Read  float64 `json:"read"`
			Write float64 `json:"write"`
		} `json:"cache"`
	} `json:"tokens"`
}

// Payload is the content of a prompt, in the inbox and once stored.
type Payload struct {
	Text string `json:"text"`
	// Description is what the TUI shows of a synthetic message.
	Description string       `json:"description"`
	Files       []Attachment `json:"files"`
	// Metadata is free for plugins to fill, so the types of its values are unknown.
	Metadata map[string]json.RawMessage `json:"metadata"`
}

// Meta returns a value of the metadata if that is a string.
func (p Payload) Meta(key string) (value string) {
	_ = json.Unmarshal(p.Metadata[key], &value)
	return value
}

// InboxItem is a prompt, a synthetic message, a compaction or a move that waits in a session.
type InboxItem struct {
	ID      string  `json:"id"`
	Type    string  `json:"type"`
	Payload Payload `json:"payload"`
	// Delivery is "steer" for the next step, or "queue" for the end of the turn.
	Delivery string `json:"delivery"`
	Time     struct {
		Created api.Millis `json:"created"`
	} `json:"time"`
}

// Attachment is a file in a prompt or in a tool's result.
type Attachment struct {
	Mime string `json:"mime"`
}

// IsImage reports whether the file is a picture.
func (a Attachment) IsImage() bool { return strings.HasPrefix(a.Mime, "image/") }

// Content is a piece of a tool's result.
type Content struct {
	Text string `json:"text"`
	Attachment
}

// ToolState is what is known of a call, from one event or from its stored part.
type ToolState struct {
	// Input is a string while the model still writes it, and then an object.
	Input    json.RawMessage `json:"input"`
	Content  []Content       `json:"content"`
	Error    Failure         `json:"error"`
	Metadata json.RawMessage `json:"metadata"`
}

// Message is a stored message of any type.
type Message struct {
	ID   string `json:"id"`
	Type string `json:"type"`
	Time struct {
		Created   api.Millis `json:"created"`
		Completed api.Millis `json:"completed"`
	} `json:"time"`
	Payload
	Usage
	Agent   string   `json:"agent"`
	Model   ModelRef `json:"model"`
	Content []Part   `json:"content"`
	Finish  string   `json:"finish"`
	Error   Failure  `json:"error"`
	Retry   *Retry   `json:"retry"`
	// Outcome is that of an idle message. Status and Reason are those of a compaction.
	Outcome string `json:"outcome"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
}

// Part is a text, a piece of reasoning or a tool call in the model's message.
type Part struct {
	Type  string `json:"type"`
	Text  string `json:"text"`
	ID    string `json:"id"`
	Name  string `json:"name"`
	State struct {
		Status string `json:"status"`
		ToolState
	} `json:"state"`
	Time struct {
		Created   api.Millis `json:"created"`
		Ran       api.Millis `json:"ran"`
		Completed api.Millis `json:"completed"`
	} `json:"time"`
}

// Permission is a request for one.
type Permission struct {
	ID        string   `json:"id"`
	Action    string   `json:"action"`
	Resources []string `json:"resources"`
}

// Form is a question to the user.
type Form struct {
	ID        string `json:"id"`
	SessionID string `json:"sessionID"`
	Title     string `json:"title"`
	Fields    []struct {
		Description string `json:"description"`
	} `json:"fields"`
}

// Shell is a shell command that runs.
type Shell struct {
	ID       string `json:"id"`
	Command  string `json:"command"`
	Metadata struct {
		SessionID string `json:"sessionID"`
		// Background marks the user's "!" command, and not a shell that the model left in the background.
		Background bool `json:"background"`
	} `json:"metadata"`
	Time struct {
		Started api.Millis `json:"started"`
	} `json:"time"`
}

// Job is background work of any kind. OpenCode 2.2 has no event or route for it. The shape is that of @opencode/schema 2.5.1.
type Job struct {
	ID        string `json:"id"`
	Kind      string `json:"kind"`
	SessionID string `json:"sessionID"`
	// Status is "running" until it has ended.
	Status string `json:"status"`
	Time   struct {
		Started api.Millis `json:"started"`
	} `json:"time"`
}

// Synthetic is a message that we post.
type Synthetic struct {
	ID          string          `json:"id"`
	Text        string          `json:"text"`
	Description string          `json:"description"`
	Metadata    map[string]bool `json:"metadata"`
	Delivery    string          `json:"delivery"`
	Resume      bool            `json:"resume"`
}
