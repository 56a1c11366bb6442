package runproxy

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
)

// replayedProperties are the properties of the events that replayGap makes up.
type replayedProperties struct {
	SessionID string          `json:"sessionID,omitempty"`
	Info      json.RawMessage `json:"info,omitempty"`
	Part      json.RawMessage `json:"part,omitempty"`
}

// replayGap reads what happened during a gap in the event stream, and gives it to
// the client as events. Without them the client would lose that output, or hang
// on a permission request that it never saw.
func (p *Proxy) replayGap(ctx context.Context) error {
	if p.Session() == "" {
		return nil
	}
	session, _, err := p.readSession(ctx, p.Session())
	if err != nil {
		return err
	}
	if err := p.replayOutput(ctx, session); err != nil {
		return err
	}
	return p.replayPermissions(ctx, session.Directory)
}

// readSession names no folder, since every folder knows every session.
func (p *Proxy) readSession(ctx context.Context, id string) (session v1.Session, raw json.RawMessage, err error) {
	if raw, err = p.server.Call(ctx, http.MethodGet, "/session/"+url.PathEscape(id), nil, nil); err != nil {
		return session, nil, err
	}
	return session, raw, opencode.Decode(raw, &session)
}

// replayOutput replays the answers since the run's own prompt. The feed drops those that it has had.
func (p *Proxy) replayOutput(ctx context.Context, session v1.Session) error {
	// A gap ends the run after two minutes, so it holds far fewer steps than this limit.
	page, err := p.server.Call(ctx, http.MethodGet, "/session/"+url.PathEscape(session.ID)+"/message", url.Values{"directory": {session.Directory}, "limit": {"200"}}, nil)
	if err != nil {
		return err
	}
	var entries []v1.Entry
	var raw []struct {
		Info  json.RawMessage
		Parts []json.RawMessage
	}
	if err := errors.Join(opencode.Decode(page, &entries), opencode.Decode(page, &raw)); err != nil {
		return err
	}
	first := 0
	for i, entry := range entries {
		if entry.Info.FromUser() && slices.ContainsFunc(entry.Parts, isTyped) {
			first = i
		}
	}
	for i := first; i < len(entries); i++ {
		if !entries[i].Info.FromUser() {
			replay(p, "message.updated", replayedProperties{SessionID: session.ID, Info: raw[i].Info})
			for _, part := range raw[i].Parts {
				replay(p, "message.part.updated", replayedProperties{SessionID: session.ID, Part: part})
			}
		}
	}
	return nil
}

// isTyped reports whether the user wrote this part, and not OpenCode or a recovery.
func isTyped(part v1.Part) bool {
	return part.Type != v1.PartCompaction && !part.Synthetic && !part.Ignored && !part.Metadata.Turbo
}

func (p *Proxy) replayPermissions(ctx context.Context, directory string) error {
	list, err := p.server.Call(ctx, http.MethodGet, "/permission", url.Values{"directory": {directory}}, nil)
	if err != nil {
		return err
	}
	var permissions []json.RawMessage
	if err := opencode.Decode(list, &permissions); err != nil {
		return err
	}
	for _, permission := range permissions {
		var request v1.Request
		if opencode.Decode(permission, &request) == nil {
			p.introduce(ctx, request.SessionID)
			replay(p, "permission.asked", permission)
		}
	}
	return nil
}

// introduce announces a subagent and those above it, because the client answers
// only for sessions that it saw created.
func (p *Proxy) introduce(ctx context.Context, id string) {
	if session, raw, err := p.readSession(ctx, id); err == nil && session.ParentID != "" {
		p.introduce(ctx, session.ParentID)
		replay(p, "session.created", replayedProperties{Info: raw})
	}
}

func replay[T replayedProperties | json.RawMessage](p *Proxy, kind string, properties T) {
	var envelope struct {
		Payload struct {
			Type       string `json:"type"`
			Properties T      `json:"properties"`
		} `json:"payload"`
	}
	envelope.Payload.Type, envelope.Payload.Properties = kind, properties
	data, _ := json.Marshal(envelope) // its pieces have just been decoded
	if event, ok := v1.DecodeEvent(data); ok {
		p.feed.add(data, event)
	}
}
