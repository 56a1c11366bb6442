package v2

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
)

// prompted is the prompt of a run.
type prompted struct {
	sessionID, directory string
	// earlierShells are the ids of the shell commands that ran in the folder before it.
	earlierShells []string
}

// servePrompt learns the session from the prompt, however the client came by it:
// new, named, the last one or a fork.
func (p *RunProxy) servePrompt(w http.ResponseWriter, r *http.Request) {
	id := r.PathValue("sessionID")
	var session Session
	body, err := io.ReadAll(r.Body)
	if err == nil {
		session, err = p.client.Session(r.Context(), id)
	}
	// A session that has had no turn has no shells of its own.
	var shells []Shell
	if err == nil && session.Time.Idle != 0 {
		shells, err = p.client.Shells(r.Context(), session.Location.Directory)
	}
	if err == nil && p.options.Environment != nil {
		err = p.client.SetEnvironment(r.Context(), id, p.options.Environment)
	}
	if err != nil {
		// The agent must not work with the environment of whoever started the service.
		p.client.log.Warn("request failed", "reason", err)
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	// A body that names no id is the server's to judge.
	var sent struct{ ID string }
	_ = json.Unmarshal(body, &sent)
	p.options.Prompting(id, sent.ID)
	prompt := &prompted{sessionID: id, directory: session.Location.Directory}
	for _, shell := range shells {
		prompt.earlierShells = append(prompt.earlierShells, shell.ID)
	}
	p.prompt.Store(prompt)
	r.Body = io.NopCloser(bytes.NewReader(body))
	p.forward.ServeHTTP(w, r)
}
