package v2

import (
	"encoding/json"
	"strings"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// Event is one event of /api/event. Data has the fields of every type that is
// read, so that one pass decodes it.
type Event struct {
	ID       string     `json:"id"`
	Type     string     `json:"type"`
	Created  api.Millis `json:"created"`
	Location Location   `json:"location"`
	Data     struct {
		SessionID string   `json:"sessionID"`
		ParentID  string   `json:"parentID"`
		Title     string   `json:"title"`
		Location  Location `json:"location"`
		Agent     string   `json:"agent"`
		Model     ModelRef `json:"model"`

		InboxID string    `json:"inboxID"`
		Item    InboxItem `json:"item"`
		InputID string    `json:"inputID"`
		Reason  string    `json:"reason"`

		StepID  string     `json:"assistantMessageID"`
		Started api.Millis `json:"started"`
		Delta   string     `json:"delta"`
		Text    string     `json:"text"`
		Finish  string     `json:"finish"`
		Attempt int        `json:"attempt"`
		At      api.Millis `json:"at"`
		Usage

		// Permission gives the id of a call, a form or a shell too.
		Permission
		Name string `json:"name"`
		ToolState
		Goal      Goal   `json:"goal"`
		RequestID string `json:"requestID"`
		Form      Form   `json:"form"`
		// Info is a Shell in a shell's events. In a job's events it is a Job, which also has the fields after it.
		Info struct {
			Shell
			Kind      string `json:"kind"`
			SessionID string `json:"sessionID"`
			Status    string `json:"status"`
		} `json:"info"`
	} `json:"data"`
}

// MessageID returns the id of the message that OpenCode stores for the event.
func (e *Event) MessageID() string { return "msg_" + strings.TrimPrefix(e.ID, "evt_") }

// Job returns the job that the event is about.
func (e *Event) Job() Job {
	info := e.Data.Info
	return Job{ID: info.ID, Kind: info.Kind, SessionID: info.SessionID, Status: info.Status, Time: info.Time}
}

// DecodeEvent reads an event that Follow gave. With an error it returns the fields that it could read.
func (c *Client) DecodeEvent(data []byte) (e Event, err error) {
	err = json.Unmarshal(data, &e)
	c.transport.ToOurClock(&e)
	return e, err
}
