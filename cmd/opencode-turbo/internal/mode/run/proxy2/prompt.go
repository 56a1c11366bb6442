package proxy2

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"time"
)

// prompted is the session that the client has prompted.
type prompted struct {
	id, directory string
	at            time.Time
}

// sessionInfo is what the proxy reads of a session.
type sessionInfo struct {
	ID       string
	Location struct{ Directory string }
}

func sessionPath(id string) string { return "/api/session/" + url.PathEscape(id) }

func inFolder(directory string) url.Values { return url.Values{"location[directory]": {directory}} }

// read returns the data of a successful GET.
func read[T any](ctx context.Context, p *Proxy, path string, query url.Values) (T, error) {
	var answer struct{ Data T }
	body, err := p.options.Client.Call(ctx, http.MethodGet, path, query, nil)
	if err == nil {
		err = json.Unmarshal(body, &answer)
	}
	return answer.Data, err
}

// servePrompt learns the session from the prompt, however the client came by it:
// new, named, the last one or a fork.
func (p *Proxy) servePrompt(w http.ResponseWriter, r *http.Request) {
	id := r.PathValue("id")
	info, err := read[sessionInfo](r.Context(), p, sessionPath(id), nil)
	if err == nil {
		err = p.giveEnvironment(r.Context(), id)
	}
	if err != nil {
		// The agent must not work with the environment of whoever started the service.
		p.options.Log.Warn("request failed", "reason", err)
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	p.options.Prompting(id)
	p.session.Store(&prompted{id: id, directory: info.Location.Directory, at: time.Now()})
	p.forward.ServeHTTP(w, r)
}

func (p *Proxy) giveEnvironment(ctx context.Context, id string) error {
	if p.options.Environment == nil {
		return nil
	}
	body := struct {
		Variables map[string]string `json:"variables"`
	}{p.options.Environment}
	_, err := p.options.Client.Call(ctx, http.MethodPut, sessionPath(id)+"/environment", nil, body)
	return err
}
