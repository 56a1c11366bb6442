package opencodetest

import (
	"encoding/json"
	"strings"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// Role says who wrote a Message.
type Role string

// The roles. FromWrapper is a message that carries one of opencode-turbo's marks,
// and FromOpenCode one that OpenCode 2 added, such as a background command's result.
const (
	FromUser     Role = "user"
	FromModel    Role = "model"
	FromWrapper  Role = "wrapper"
	FromOpenCode Role = "opencode"
)

// Message is a stored message, in the same form on both generations.
type Message struct {
	ID   string
	Role Role
	// Text joins the message's texts. It holds no reasoning.
	Text string
	// The rest is set for FromModel only. Model is "main", "spare" or "reserve",
	// and Error is the failure as OpenCode stores it, in JSON.
	Agent, Model, Error string
	// Completed is when the answer ended, by OpenCode's own stamp. It is 0 until then.
	Completed api.Millis
}

// storedMessage has the fields of both generations' messages.
type storedMessage struct {
	ID, Type, Role, Text, Agent, ModelID string
	Model                                struct{ ID string }
	Time                                 struct{ Completed api.Millis }
	Metadata, Error                      json.RawMessage
	Content                              []storedPart
}

type storedPart struct {
	Type, Text string
	Metadata   json.RawMessage
}

// History reads a session's messages, oldest first. It leaves out OpenCode 2's
// entries that are no message, such as a turn's end or a switch of model.
func (s *Server) History(session string) (history []Message, err error) {
	stored, err := s.storedMessages(session)
	roles := map[string]Role{"user": FromUser, "assistant": FromModel, "synthetic": FromOpenCode}
	for _, m := range stored {
		message := Message{ID: m.ID, Role: roles[s.pick(m.Role, m.Type)], Text: m.Text}
		marks := string(m.Metadata)
		for _, part := range m.Content {
			marks += string(part.Metadata)
			if part.Type == "text" {
				message.Text += part.Text
			}
		}
		switch {
		case message.Role == "":
			continue
		case message.Role == FromModel:
			message.Agent, message.Model = m.Agent, s.pick(m.ModelID, m.Model.ID)
			message.Error, message.Completed = string(m.Error), m.Time.Completed
		case strings.Contains(marks, `"opencodeTurbo`):
			message.Role = FromWrapper
		}
		history = append(history, message)
	}
	return history, err
}

func (s *Server) storedMessages(session string) (stored []storedMessage, err error) {
	if s.Generation != V2 {
		entries, err := read[[]struct {
			Info  storedMessage
			Parts []storedPart
		}](s, "GET", "/session/"+session+"/message", "")
		for _, entry := range entries {
			entry.Info.Content = entry.Parts
			stored = append(stored, entry.Info)
		}
		return stored, err
	}
	for query := "order=asc"; ; {
		var page struct {
			Data   []storedMessage
			Cursor struct{ Next string }
		}
		answer, err := s.Call("GET", "/api/session/"+session+"/message?limit=200&"+query, "")
		if err == nil {
			err = json.Unmarshal(answer, &page)
		}
		stored = append(stored, page.Data...)
		if err != nil || len(page.Data) < 200 {
			return stored, err
		}
		query = "cursor=" + page.Cursor.Next
	}
}
