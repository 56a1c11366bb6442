package v1

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"log/slog"
	"strings"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// payload is an event as /event sends it. Properties has the fields of every
// type that is read, so that one pass decodes the frequent ones.
type payload struct {
	Type       string `json:"type"`
	Properties struct {
		Request
		Info      json.RawMessage `json:"info"`
		Status    Status          `json:"status"`
		Error     *api.Error      `json:"error"`
		Part      *Part           `json:"part"`
		MessageID string          `json:"messageID"`
		PartID    string          `json:"partID"`
		Field     string          `json:"field"`
		Delta     string          `json:"delta"`
		RequestID string          `json:"requestID"`
		Reply     string          `json:"reply"`
		Todos     []Todo          `json:"todos"`
		Command   string          `json:"command"`
	} `json:"properties"`
}

// maxComplaints bounds the log lines about events that cannot be decoded.
const maxComplaints = 50

var (
	errLacksFields = errors.New("fields are missing")
	errUnknownType = errors.New("its type is unknown")
)

// decoder reads the events of /global/event.
type decoder struct {
	// log, if set, is told of the first event of each type that cannot be fully decoded.
	log    *slog.Logger
	logged map[string]bool
}

// DecodeEvent reads one event of /global/event; ok is false for one that is unknown, malformed or of no interest.
func DecodeEvent(data []byte) (event Event, ok bool) { return new(decoder).event(data) }

// event reads one event; ok is false for one that is unknown, malformed or of no interest.
func (d *decoder) event(data []byte) (event Event, ok bool) {
	kind := peekType(data)
	if ignored(kind) {
		return event, false
	}
	if string(kind) == "message.part.delta" {
		if delta, ok := peekDelta(data); ok {
			return delta, true
		}
	}
	var envelope struct {
		Directory string  `json:"directory"`
		Payload   payload `json:"payload"`
	}
	err := json.Unmarshal(data, &envelope)
	if err == nil || isFieldError(err) {
		var inner error
		event, inner = envelope.Payload.event()
		event.Directory, err = envelope.Directory, cmp.Or(err, inner)
	}
	if err != nil {
		d.complain(envelope.Payload.Type, err)
	}
	return event, event.Body != nil
}

// isFieldError reports whether only a field had an unexpected type, so that the rest was decoded.
func isFieldError(err error) bool {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	return ok && mismatch.Field != ""
}

// complain leaves out the text of err, which may quote the conversation.
func (d *decoder) complain(kind string, err error) {
	reason := "it is not valid JSON"
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if strings.Contains(mismatch.Field, "metadata") {
			return // plugins and tools put what they like there
		}
		reason = "the field " + mismatch.Field + " has an unexpected type"
	} else if errors.Is(err, errLacksFields) || errors.Is(err, errUnknownType) {
		reason = err.Error()
	}
	if d.log == nil || d.logged[kind+reason] || len(d.logged) >= maxComplaints {
		return
	}
	if d.logged == nil {
		d.logged = map[string]bool{}
	}
	d.logged[kind+reason] = true
	d.log.Warn("an event could not be fully decoded", "type", kind, "reason", reason)
}

// ignored reports whether events of that type are known to be of no interest.
// A sync event repeats another one in full.
func ignored(kind []byte) bool {
	switch string(kind) {
	case "sync", "session.idle", "session.diff", "session.compacted", "message.part.removed", "server.heartbeat":
		return true
	}
	return bytes.HasPrefix(kind, []byte("session.next."))
}

// event converts the payload. Its Body is nil if it is of no interest or cannot be used.
func (p *payload) event() (event Event, err error) {
	properties := &p.Properties
	event.SessionID = properties.SessionID
	switch p.Type {
	case "server.instance.disposed":
		return Event{Body: Disposed{}}, nil
	case "tui.command.execute":
		if token, ours := strings.CutPrefix(properties.Command, echoCommand); ours {
			event.Body = Echoed{Token: token}
		}
		return event, nil
	case "todo.updated":
		event.Body = TodosUpdated{Todos: properties.Todos}
	case "session.created", "session.updated", "session.deleted":
		var session Session
		err = json.Unmarshal(properties.Info, &session)
		event.SessionID, event.Body = session.ID, SessionUpdated{Session: session}
		if p.Type == "session.deleted" {
			event.Body = SessionDeleted{}
		}
	case "session.status":
		if properties.Status.Running() || properties.Status.Type == Idle {
			event.Body = StatusChanged{Status: properties.Status}
		}
	case "session.error":
		if event.SessionID == "" {
			return event, nil // a plugin or a skill failed to load
		}
		if properties.Error != nil {
			event.Body = SessionFailed{Error: *properties.Error}
		}
	case "message.updated":
		var message Message
		if err = json.Unmarshal(properties.Info, &message); message.ID != "" {
			event.SessionID, event.Body = cmp.Or(message.SessionID, event.SessionID), MessageUpdated{Message: message}
		}
	case "message.removed":
		event.Body = MessageRemoved{MessageID: properties.MessageID}
	case "message.part.updated":
		if part := properties.Part; part != nil {
			event.SessionID, event.Body = cmp.Or(part.SessionID, event.SessionID), PartUpdated{Part: *part}
		}
	case "message.part.delta":
		if properties.Field == "text" {
			event.Body = PartDelta{PartID: properties.PartID, Text: properties.Delta}
		}
	case "permission.asked", "question.asked":
		event.Body = RequestAsked{Request: properties.Request}
	case "permission.replied", "question.replied", "question.rejected":
		event.Body = RequestAnswered{RequestID: properties.RequestID, Refused: properties.Reply == "reject" || p.Type == "question.rejected"}
	default:
		if family, _, _ := strings.Cut(p.Type, "."); (family == "session" || family == "message" || family == "") && !ignored([]byte(p.Type)) {
			err = errUnknownType
		}
		return Event{}, err
	}
	if event.Body == nil || event.SessionID == "" {
		return Event{}, errLacksFields
	}
	return event, err
}
