package opencodetest

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The calls in this file do what a user does, in the same way on both generations.

// read decodes the answer to a request. OpenCode 2 wraps its answers in {"data": …}.
func read[T any](s *Server, method, path, body string) (T, error) {
	var result struct{ Data T }
	answer, err := s.Call(method, path, body)
	switch {
	case err != nil:
	case s.Generation == V2:
		err = json.Unmarshal(answer, &result)
	default:
		err = json.Unmarshal(answer, &result.Data)
	}
	return result.Data, err
}

// pick returns the text for the server's generation.
func (s *Server) pick(for1, for2 string) string {
	if s.Generation == V2 {
		return for2
	}
	return for1
}

// post sends body to a route of a session.
func (s *Server) post(session, route, body string) error {
	_, err := s.Call("POST", s.pick("", "/api")+"/session/"+session+route, body)
	return err
}

// NewSession creates a session with that title and returns its id.
func (s *Server) NewSession(title string) (string, error) {
	body := `{"title": ` + quote(title) + s.pick("", `, "location": {"directory": `+quote(s.Directory)+`}`) + `}`
	session, err := read[struct{ ID string }](s, "POST", s.pick("/session", "/api/session"), body)
	return session.ID, err
}

// Prompt posts text as the user would, with more JSON fields such as `"agent": "plan"`.
// The fields are OpenCode 1's. On OpenCode 2, "agent", "model" and "variant" are
// set on the session first, and there are no others.
func (s *Server) Prompt(session, text string, fields ...string) error {
	if s.Generation != V2 {
		parts := `"parts": [{"type": "text", "text": ` + quote(text) + `}]`
		return s.post(session, "/prompt_async", "{"+strings.Join(append([]string{parts}, fields...), ", ")+"}")
	}
	var choice struct {
		Agent, Variant string
		Model          struct{ ProviderID, ModelID string }
	}
	choice.Model.ProviderID = "test"
	decoder := json.NewDecoder(strings.NewReader("{" + strings.Join(fields, ", ") + "}"))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&choice)
	if err == nil && choice.Agent != "" {
		err = s.post(session, "/agent", `{"agent": `+quote(choice.Agent)+`}`)
	}
	if choice.Variant != "" && choice.Model.ModelID == "" {
		choice.Model.ModelID = "main"
	}
	if err == nil && choice.Model.ModelID != "" {
		model := fmt.Sprintf(`"providerID": %s, "id": %s`, quote(choice.Model.ProviderID), quote(choice.Model.ModelID))
		if choice.Variant != "" {
			model += `, "variant": ` + quote(choice.Variant)
		}
		err = s.post(session, "/model", `{"model": {`+model+`}}`)
	}
	if err != nil {
		return err
	}
	return s.post(session, "/prompt", `{"text": `+quote(text)+`}`)
}

// Interrupt stops the session's turn, as Esc Esc does in the TUI.
func (s *Server) Interrupt(session string) error {
	return s.post(session, s.pick("/abort", "/interrupt?resume=true"), "")
}

// Undo takes back the user's newest prompt, as /undo does.
func (s *Server) Undo(session string) error {
	history, err := s.History(session)
	for _, message := range slices.Backward(history) {
		if message.Role == FromUser {
			return s.post(session, s.pick("/revert", "/revert/stage"), `{"messageID": `+quote(message.ID)+`}`)
		}
	}
	return errors.Join(err, errors.New("there is no prompt to undo"))
}

// Busy reports whether a turn runs in the session, or waits in it to retry.
func (s *Server) Busy(session string) (bool, error) {
	running, err := read[map[string]struct{}](s, "GET", s.pick("/session/status", "/api/session/active"), "")
	_, busy := running[session]
	return busy, err
}

// Children returns the ids of the session's subagents' sessions.
func (s *Server) Children(session string) (ids []string, err error) {
	children, err := read[[]struct{ ID string }](s, "GET", s.pick("/session/"+session+"/children", "/api/session?parentID="+session), "")
	for _, child := range children {
		ids = append(ids, child.ID)
	}
	return ids, err
}

// AnswerPermission waits until the session asks for a permission, and grants it once or refuses it.
func (s *Server) AnswerPermission(session string, allow bool) error {
	id, err := s.awaitRequest(session, s.pick("/permission", "/api/session/"+session+"/permission"))
	if err != nil {
		return err
	}
	decision := `"reject"}`
	if allow {
		decision = `"once"}`
	}
	_, err = s.Call("POST", s.pick("", "/api/session/"+session)+"/permission/"+id+"/reply", s.pick(`{"reply": `, `{"decision": `)+decision)
	return err
}

// AnswerQuestion waits until the session asks a Question, and says yes or dismisses it.
func (s *Server) AnswerQuestion(session string, answer bool) error {
	route := s.pick("/question", "/api/session/"+session+"/form")
	id, err := s.awaitRequest(session, route)
	switch {
	case err != nil:
	case answer:
		_, err = s.Call("POST", route+"/"+id+"/reply", s.pick(`{"answers": [["Yes"]]}`, `{"answer": {"q0": "Yes"}}`))
	default:
		_, err = s.Call(s.pick("POST", "DELETE"), route+"/"+id+s.pick("/reject", ""), "")
	}
	return err
}

func (s *Server) awaitRequest(session, route string) (id string, err error) {
	if !Poll(func() bool {
		var requests []struct{ ID, SessionID string }
		requests, err = read[[]struct{ ID, SessionID string }](s, "GET", route, "")
		for _, request := range requests {
			if request.SessionID == session {
				id = request.ID
			}
		}
		return id != "" || err != nil
	}) {
		err = errors.New("the session asked nothing")
	}
	return id, err
}
