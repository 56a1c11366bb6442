package soak

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// turnEnd is the role of the entry with which OpenCode 2 records a turn's end.
const turnEnd oc.Role = "end"

// message is a stored message, in the same form on both generations.
type message struct {
	id   string
	role oc.Role
	// parent is the message that a step answers.
	parent             string
	agent, model       string
	text               string
	finish, failure    string
	created, completed time.Time
	// calls has the inputs of its tool calls, on OpenCode 1.
	calls string
	// endsTurn means that the session is idle after it, and cutShort that the turn failed or was interrupted there.
	endsTurn, cutShort bool
}

// answered reports whether it is a step that ended with no error and no tool call.
func (m message) answered() bool {
	return m.role == oc.FromModel && m.failure == "" && m.finish == "stop"
}

// good reports whether it is a step with a proper answer.
func (m message) good() bool { return m.answered() && strings.HasSuffix(m.text, goodAnswer) }

// lastStep returns the model's newest message, or a zero one.
func lastStep(history []message) message {
	for _, m := range slices.Backward(history) {
		if m.role == oc.FromModel {
			return m
		}
	}
	return message{}
}

func readHistory(server *oc.Server, session string) ([]message, error) {
	if server.Generation == oc.V2 {
		return readHistory2(server, session)
	}
	entries, err := server.Messages(session)
	history := make([]message, len(entries))
	for i, entry := range entries {
		history[i] = fromEntry(entry)
	}
	return history, err
}

func fromEntry(entry v1.Entry) message {
	info := entry.Info
	m := message{
		id: info.ID, role: oc.FromModel, parent: info.ParentID, agent: info.Agent, model: info.Asked.ModelID + info.ModelID,
		finish: info.Finish, created: info.Time.Created.Time(),
	}
	if info.Error != nil {
		m.failure = info.Error.Name
	}
	if info.FromUser() {
		m.role = oc.FromUser
	} else {
		m.cutShort = info.Error != nil || info.Finish == "" || info.Finish == "length"
	}
	if info.Completed() {
		m.completed, m.endsTurn = info.Time.Completed.Time(), info.Error != nil || info.Finish != "tool-calls"
	}
	for _, part := range entry.Parts {
		if part.Metadata.Turbo {
			m.role = oc.FromWrapper
		}
		m.calls += string(part.State.Input)
		if part.Type == "text" {
			m.text = cmp.Or(m.text, part.Text)
		}
	}
	return m
}

// stored2 is a message of OpenCode 2.
type stored2 struct {
	ID, Type, Text, Agent, Finish, Outcome string
	Model                                  struct{ ID string }
	Error                                  struct{ Type string }
	Time                                   struct{ Created, Completed api.Millis }
	Metadata                               struct{ OpencodeTurbo bool }
	Content                                []struct{ Type, Text string }
}

func readHistory2(server *oc.Server, session string) (history []message, err error) {
	const pageSize = 200
	roles := map[string]oc.Role{"user": oc.FromUser, "assistant": oc.FromModel, "synthetic": oc.FromOpenCode, "idle": turnEnd}
	parent := ""
	for query := "order=asc"; ; {
		var page struct {
			Data   []stored2
			Cursor struct{ Next string }
		}
		if err := ask(server, "GET", fmt.Sprintf("/api/session/%s/message?limit=%d&%s", session, pageSize, query), &page); err != nil {
			return nil, err
		}
		for _, s := range page.Data {
			m := message{
				id: s.ID, role: roles[s.Type], parent: parent, agent: s.Agent, model: s.Model.ID, text: s.Text,
				finish: s.Finish + s.Outcome, failure: s.Error.Type, created: s.Time.Created.Time(),
			}
			if s.Time.Completed != 0 {
				m.completed = s.Time.Completed.Time()
			}
			for _, part := range s.Content {
				if part.Type == "text" {
					m.text += part.Text
				}
			}
			if s.Metadata.OpencodeTurbo {
				m.role = oc.FromWrapper
			}
			switch m.role {
			case "":
				continue
			case turnEnd:
				m.completed, m.endsTurn, m.cutShort = m.created, true, s.Outcome != "succeeded"
			case oc.FromUser, oc.FromWrapper, oc.FromOpenCode:
				parent = m.id
			}
			history = append(history, m)
		}
		if len(page.Data) < pageSize {
			return history, nil
		}
		query = "cursor=" + page.Cursor.Next
	}
}

// sessionModel returns an OpenCode 2 session's model, such as "main#high", with " (borrowed)" if the wrapper has marked it so.
func sessionModel(server *oc.Server, session string) (string, error) {
	var answer struct {
		Data struct {
			Model    struct{ ID, Variant string }
			Metadata struct{ OpencodeTurboModel *struct{} }
		}
	}
	err := ask(server, "GET", "/api/session/"+session, &answer)
	model := answer.Data.Model.ID + "#" + answer.Data.Model.Variant
	if answer.Data.Metadata.OpencodeTurboModel != nil {
		model += " (borrowed)"
	}
	return model, err
}

// ask makes a request that has no body, and decodes its answer.
func ask[T any](server *oc.Server, method, path string, into *T) error {
	answer, err := server.Call(method, path, "")
	if err != nil {
		return err
	}
	return json.Unmarshal(answer, into)
}

// outline writes the end of an episode's history, and of what the wrapper showed, an entry a line.
func (r record) outline() string {
	const clock, lines = "15:04:05.000", 20
	var out strings.Builder
	for _, m := range r.history[max(len(r.history)-lines, 0):] {
		fmt.Fprintf(&out, "  %s %-8s %-5s %s %s %s %s %.30q", m.created.Format(clock), m.role, m.agent, m.id, m.model, m.finish, m.failure, m.text)
		if !m.completed.IsZero() {
			out.WriteString(" until " + m.completed.Format(clock))
		}
		out.WriteString("\n")
	}
	for _, s := range r.shown[max(len(r.shown)-lines/2, 0):] {
		fmt.Fprintf(&out, "  %s shown as %s %s %s %s\n", s.At.Local().Format(clock), s.State, s.Cause, s.Warning, strings.Join(s.Remarks, ", "))
	}
	return out.String()
}
