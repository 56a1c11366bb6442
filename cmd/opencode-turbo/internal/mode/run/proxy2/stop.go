package proxy2

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
)

const (
	stopInterval = 50 * time.Millisecond
	// wakeTimeout is how long after the end of its background work a session may still start a turn.
	wakeTimeout = 500 * time.Millisecond
)

// Stop ends the turn in the server, with its subagents and the shell commands that it started.
//
// One interrupt is not enough. Background work outlives it, and the end of such
// work starts a new turn. So Stop goes on until the session has stayed idle.
func (p *Proxy) Stop(ctx context.Context) error {
	session := p.session.Load()
	if session == nil {
		return nil
	}
	if err := p.interrupt(ctx, session.id); err != nil {
		return err
	}
	for mayWakeUntil := (time.Time{}); ; {
		own, background, err := p.stopOnce(ctx, session)
		if background {
			mayWakeUntil = time.Now().Add(wakeTimeout)
		}
		if err != nil || !own && time.Now().After(mayWakeUntil) {
			return err
		}
		time.Sleep(stopInterval)
	}
}

// stopOnce stops whatever runs now, and reports whether that was the session
// itself, and whether it was a subagent or a shell command.
func (p *Proxy) stopOnce(ctx context.Context, session *prompted) (own, background bool, err error) {
	family, err := p.family(ctx, session.id)
	if err != nil {
		return false, false, err
	}
	active, err := read[map[string]json.RawMessage](ctx, p, "/api/session/active", nil)
	for _, id := range family {
		if active[id] != nil {
			own, background = own || id == session.id, background || id != session.id
			err = errors.Join(err, p.interrupt(ctx, id))
		}
	}
	// While the session runs, a shell command may be its step's, which the interrupt ends.
	if err != nil || own {
		return own, background, err
	}
	shells, err := read[[]struct {
		ID       string
		Metadata struct{ SessionID string }
		Time     struct{ Started int64 }
	}](ctx, p, "/api/shell", inFolder(session.directory))
	for _, shell := range shells {
		// One that an earlier turn started, such as a development server, is not this run's to end.
		if slices.Contains(family, shell.Metadata.SessionID) && time.UnixMilli(shell.Time.Started).After(session.at) {
			background = true
			_, failure := p.options.Client.Call(ctx, http.MethodDelete, "/api/shell/"+url.PathEscape(shell.ID), inFolder(session.directory), nil)
			if !errors.Is(failure, opencode.ErrNotFound) {
				err = errors.Join(err, failure)
			}
		}
	}
	return own, background, err
}

// family returns a session and all those below it.
func (p *Proxy) family(ctx context.Context, id string) ([]string, error) {
	family := []string{id}
	for i := 0; i < len(family); i++ {
		children, err := read[[]sessionInfo](ctx, p, "/api/session", url.Values{"parentID": {family[i]}})
		if err != nil {
			return nil, err
		}
		for _, child := range children {
			family = append(family, child.ID)
		}
	}
	return family, nil
}

func (p *Proxy) interrupt(ctx context.Context, id string) error {
	_, err := p.options.Client.Call(ctx, http.MethodPost, sessionPath(id)+"/interrupt", nil, nil)
	return err
}
