package opencode

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// payload is an event as /event sends it. Properties has the fields of every
// type that is read, so that one pass decodes the frequent ones.
type payload struct {
	Type       string `json:"type"`
	Properties struct {
		api.Request
		Info      json.RawMessage `json:"info"`
		Status    api.Status      `json:"status"`
		Error     *api.Error      `json:"error"`
		Part      *api.Part       `json:"part"`
		MessageID string          `json:"messageID"`
		PartID    string          `json:"partID"`
		Field     string          `json:"field"`
		Delta     string          `json:"delta"`
		RequestID string          `json:"requestID"`
		Reply     string          `json:"reply"`
		Todos     []api.Todo      `json:"todos"`
		Command   string          `json:"command"`
	} `json:"properties"`
}

// decodeEvent reads one event of /global/event; ok is false for one that is
// unknown, malformed or of no interest.
func decodeEvent(data []byte) (event api.Event, ok bool) {
	var envelope struct {
		Directory string  `json:"directory"`
		Payload   payload `json:"payload"`
	}
	if decode(data, &envelope) != nil {
		return event, false
	}
	event, ok = envelope.Payload.event()
	event.Directory = envelope.Directory
	return event, ok
}

func (p *payload) event() (event api.Event, ok bool) {
	properties := &p.Properties
	event.SessionID = properties.SessionID
	switch p.Type {
	case "server.instance.disposed":
		return api.Event{Body: api.Disposed{}}, true
	case "tui.command.execute":
		token, ours := strings.CutPrefix(properties.Command, echoCommand)
		return api.Event{Body: api.Echoed{Token: token}}, ours
	case "todo.updated":
		event.Body = api.TodosUpdated{Todos: properties.Todos}
	case "session.created", "session.updated", "session.deleted":
		var session api.Session
		if decode(properties.Info, &session) != nil {
			return event, false
		}
		event.SessionID, event.Body = session.ID, api.SessionUpdated{Session: session}
		if p.Type == "session.deleted" {
			event.Body = api.SessionDeleted{}
		}
	case "session.status":
		if properties.Status.Running() || properties.Status.Type == api.Idle {
			event.Body = api.StatusChanged{Status: properties.Status}
		}
	case "session.error":
		if properties.Error != nil {
			event.Body = api.SessionFailed{Error: *properties.Error}
		}
	case "message.updated":
		var message api.Message
		if decode(properties.Info, &message) == nil && message.ID != "" {
			event.SessionID, event.Body = cmp.Or(message.SessionID, event.SessionID), api.MessageUpdated{Message: message}
		}
	case "message.removed":
		event.Body = api.MessageRemoved{MessageID: properties.MessageID}
	case "message.part.updated":
		if part := properties.Part; part != nil {
			event.SessionID, event.Body = cmp.Or(part.SessionID, event.SessionID), api.PartUpdated{Part: *part}
		}
	case "message.part.delta":
		if properties.Field == "text" {
			event.Body = api.PartDelta{PartID: properties.PartID, Text: properties.Delta}
		}
	case "permission.asked", "question.asked":
		event.Body = api.RequestAsked{Request: properties.Request}
	case "permission.replied", "question.replied", "question.rejected":
		event.Body = api.RequestAnswered{RequestID: properties.RequestID, Refused: properties.Reply == "reject" || p.Type == "question.rejected"}
	}
	return event, event.Body != nil && event.SessionID != ""
}
