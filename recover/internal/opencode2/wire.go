package opencode2

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/classify"
)

// These are OpenCode 2's JSON shapes, with only the fields that are read.
// The contract test compares the json tags with the server's own document.

type modelRef struct {
	ProviderID string `json:"providerID"`
	ID         string `json:"id"`
	Variant    string `json:"variant,omitempty"`
}

func (r modelRef) model() api.Model { return api.Model{ProviderID: r.ProviderID, ModelID: r.ID} }

// same compares as OpenCode does, for which no variant is the variant "default".
func (r modelRef) same(other modelRef) bool {
	return r.model() == other.model() && cmp.Or(r.Variant, "default") == cmp.Or(other.Variant, "default")
}

type location struct {
	Directory string `json:"directory"`
}

type sessionInfo struct {
	ID       string   `json:"id"`
	ParentID string   `json:"parentID"`
	Title    string   `json:"title"`
	Agent    string   `json:"agent"`
	Location location `json:"location"`
	// Model is zero until somebody picks one. The session then uses the default.
	Model modelRef `json:"model"`
	// Revert is set after /undo.
	Revert   *struct{} `json:"revert"`
	Metadata marks     `json:"metadata"`
	Time     struct {
		Created api.Millis `json:"created"`
		Updated api.Millis `json:"updated"`
		Idle    api.Millis `json:"idle"`
	} `json:"time"`
}

// marks are what wrappers keep in a session's metadata.
type marks struct {
	Cancel    api.Cancel    `json:"opencodeTurboCancel"`
	Countdown api.Countdown `json:"opencodeTurboCountdown"`
	Loan      loan          `json:"opencodeTurboModel"`
}

// The keys of marks.
const (
	cancelKey    = "opencodeTurboCancel"
	countdownKey = "opencodeTurboCountdown"
	loanKey      = "opencodeTurboModel"
)

// failure is an error of OpenCode's. Its zero value is no error.
type failure struct {
	Type         string  `json:"type"`
	Message      string  `json:"message"`
	RetryAfterMs float64 `json:"retryAfterMs"`
	// converted is the whole error, in the form that the classifier reads.
	converted api.Error
}

func (f *failure) UnmarshalJSON(data []byte) error {
	type fields failure
	// An error in a shape that is not understood is still an error.
	if json.Unmarshal(data, (*fields)(f)) != nil || f.Type == "" && string(data) != "null" {
		f.Type = cmp.Or(f.Type, "unknown")
	}
	var err error
	if f.converted, err = classify.FromOpenCode2(data); err != nil && f.Type != "" {
		f.converted = api.Error{Name: "UnknownError", Data: api.ErrorData{Message: f.Message}}
	}
	return nil
}

type retry struct {
	Attempt int        `json:"attempt"`
	At      api.Millis `json:"at"`
	Error   failure    `json:"error"`
}

// usage is what a step or a compaction cost.
type usage struct {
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

// payload is the content of a prompt, in the inbox and once stored.
type payload struct {
	Files []attachment `json:"files"`
	// Metadata is free for plugins to fill, so the types of its values are unknown.
	Metadata map[string]json.RawMessage `json:"metadata"`
}

// text returns a value of the metadata if that is a string.
func (p payload) text(key string) (value string) {
	_ = json.Unmarshal(p.Metadata[key], &value)
	return value
}

type inboxItem struct {
	ID      string  `json:"id"`
	Type    string  `json:"type"`
	Payload payload `json:"payload"`
	Time    struct {
		Created api.Millis `json:"created"`
	} `json:"time"`
}

// attachment is a file in a prompt or in a tool's result.
type attachment struct {
	Mime string `json:"mime"`
}

func (a attachment) isImage() bool { return strings.HasPrefix(a.Mime, "image/") }

// content is a piece of a tool's result.
type content struct {
	Text string `json:"text"`
	attachment
}

// toolState is what is known of a call, from one event or from its stored part.
type toolState struct {
	// Input is a string while the model still writes it, and then an object.
	Input    json.RawMessage `json:"input"`
	Content  []content       `json:"content"`
	Error    failure         `json:"error"`
	Metadata json.RawMessage `json:"metadata"`
}

type message struct {
	ID   string `json:"id"`
	Type string `json:"type"`
	Time struct {
		Created   api.Millis `json:"created"`
		Completed api.Millis `json:"completed"`
	} `json:"time"`
	payload
	usage
	Agent   string   `json:"agent"`
	Model   modelRef `json:"model"`
	Content []part   `json:"content"`
	Finish  string   `json:"finish"`
	Error   failure  `json:"error"`
	Retry   *retry   `json:"retry"`
	// Outcome is that of an idle message. Status and Reason are those of a compaction.
	Outcome string `json:"outcome"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
}

type part struct {
	Type  string `json:"type"`
	Text  string `json:"text"`
	ID    string `json:"id"`
	Name  string `json:"name"`
	State struct {
		Status string `json:"status"`
		toolState
	} `json:"state"`
	Time struct {
		Created   api.Millis `json:"created"`
		Ran       api.Millis `json:"ran"`
		Completed api.Millis `json:"completed"`
	} `json:"time"`
}

type permission struct {
	ID        string   `json:"id"`
	Action    string   `json:"action"`
	Resources []string `json:"resources"`
}

type form struct {
	ID        string `json:"id"`
	SessionID string `json:"sessionID"`
	Title     string `json:"title"`
	Fields    []struct {
		Description string `json:"description"`
	} `json:"fields"`
}

type shellInfo struct {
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

// synthetic is a message that we post.
type synthetic struct {
	ID          string          `json:"id"`
	Text        string          `json:"text"`
	Description string          `json:"description"`
	Metadata    map[string]bool `json:"metadata"`
	Delivery    string          `json:"delivery"`
	Resume      bool            `json:"resume"`
}

// event is one event of /api/event. Data has the fields of every type that is
// read, so that one pass decodes it.
type event struct {
	ID       string     `json:"id"`
	Type     string     `json:"type"`
	Created  api.Millis `json:"created"`
	Location location   `json:"location"`
	Data     struct {
		SessionID string   `json:"sessionID"`
		ParentID  string   `json:"parentID"`
		Title     string   `json:"title"`
		Location  location `json:"location"`
		Agent     string   `json:"agent"`
		Model     modelRef `json:"model"`

		InboxID string    `json:"inboxID"`
		Item    inboxItem `json:"item"`
		InputID string    `json:"inputID"`
		Reason  string    `json:"reason"`

		StepID  string     `json:"assistantMessageID"`
		Started api.Millis `json:"started"`
		Delta   string     `json:"delta"`
		Text    string     `json:"text"`
		Finish  string     `json:"finish"`
		Attempt int        `json:"attempt"`
		At      api.Millis `json:"at"`
		usage

		// permission gives the id of a call, a form or a shell too.
		permission
		Name string `json:"name"`
		toolState
		RequestID string    `json:"requestID"`
		Form      form      `json:"form"`
		Info      shellInfo `json:"info"`
	} `json:"data"`
}

// messageID returns the id of the message that OpenCode stores for the event.
func (e *event) messageID() string { return "msg_" + strings.TrimPrefix(e.ID, "evt_") }
