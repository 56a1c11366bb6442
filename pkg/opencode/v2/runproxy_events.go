package v2

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
)

// lastEventTimeout bounds the wait, after Finish, for the event that ended the
// turn. The supervisor has a stream of its own, which may be ahead of the client's.
const lastEventTimeout = time.Second

// serveEvents gives the client one unbroken stream, since it exits when its stream ends.
func (p *RunProxy) serveEvents(w http.ResponseWriter, r *http.Request) {
	defer p.release()
	var following sync.WaitGroup
	defer following.Wait()
	events := make(chan []byte)
	following.Go(func() { p.follow(r.Context(), events) })

	w.Header().Set("Content-Type", "text/event-stream")
	send := func(event []byte) {
		fmt.Fprintf(w, "data: %s\n\n", event)
		http.NewResponseController(w).Flush()
	}
	var held heldEnd
	var late <-chan time.Time
	for finished := p.finished; ; {
		select {
		case <-r.Context().Done():
			return
		case event := <-events:
			if !held.take(event, p.Session()) {
				send(event)
			}
		case <-finished:
			finished, late = nil, time.After(lastEventTimeout)
		case <-late:
			p.release()
		}
		// A failure that is held when the turn has succeeded is an earlier try's.
		if finished == nil && held.event != nil && !(held.failed && p.succeeded) {
			send(held.event)
			held = heldEnd{}
			p.release()
		}
	}
}

// heldEnd is the event that ended the session's last try, while no other has begun.
// The client stops answering permission requests at such an event.
type heldEnd struct {
	event  []byte
	failed bool
}

// take reports whether the event is to be kept from the client. A failed step
// always is: if it ends the turn, the event for that has the same error.
func (h *heldEnd) take(data []byte, session string) bool {
	if !bytes.Contains(data, []byte("session.execution.")) && !bytes.Contains(data, []byte("session.step.failed")) {
		return false
	}
	var event struct {
		Type string
		Data struct{ SessionID string }
	}
	if json.Unmarshal(data, &event) != nil || event.Data.SessionID != session {
		return false
	}
	switch event.Type {
	case "session.execution.started":
		*h = heldEnd{}
	case "session.execution.succeeded", "session.execution.interrupted", "session.execution.failed":
		*h = heldEnd{event: data, failed: event.Type == "session.execution.failed"}
		return true
	}
	return event.Type == "session.step.failed"
}

// follow sends the server's events until ctx ends, across lost connections.
func (p *RunProxy) follow(ctx context.Context, events chan<- []byte) {
	send := func(event []byte) {
		select {
		case events <- event:
		case <-ctx.Done():
		}
	}
	p.client.Follow(ctx, opencode.Listener{
		Connected: func(opencode.Connected) {
			if p.Session() == "" {
				return
			}
			if err := p.catchUp(ctx, send); err != nil {
				p.client.log.Warn("the run may have missed a request", "reason", err)
			}
		},
		Event: func(event []byte) (delta bool) {
			send(bytes.Clone(event))
			return bytes.Contains(event, []byte(`.delta"`))
		},
	})
}

// catchUp follows a gap in the stream. A restarted service has forgotten the
// environment, and the turn would hang on a request that the client never saw.
// The client itself tells which requests are its own, and prints missed output at its end.
func (p *RunProxy) catchUp(ctx context.Context, send func(event []byte)) error {
	prompt := p.prompt.Load()
	var environmentErr error
	if p.options.Environment != nil {
		environmentErr = p.client.SetEnvironment(ctx, prompt.sessionID, p.options.Environment)
	}
	permissions, permissionsErr := get[[]json.RawMessage](ctx, p.client, listFolderPermissions, inFolder(prompt.directory))
	for _, permission := range permissions {
		send(fmt.Appendf(nil, `{"type":"permission.asked","data":%s}`, permission))
	}
	forms, formsErr := get[[]json.RawMessage](ctx, p.client, listFolderForms, inFolder(prompt.directory))
	for _, form := range forms {
		send(fmt.Appendf(nil, `{"type":"form.created","data":{"form":%s}}`, form))
	}
	return errors.Join(environmentErr, permissionsErr, formsErr)
}
