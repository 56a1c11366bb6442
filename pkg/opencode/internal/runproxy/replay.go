package runproxy

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"slices"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// replayedProperties are the properties of the events that Replay makes up.
type replayedProperties struct {
	SessionID string          `json:"sessionID,omitempty"`
	Info      json.RawMessage `json:"info,omitempty"`
	Part      json.RawMessage `json:"part,omitempty"`
}

// Replay reads what happened during a gap in the event stream, and gives it to
// the client as events. Without them the client would lose that output, or hang
// on a permission request that it never saw.
func (p *Proxy) Replay(ctx context.Context) error {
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
func (p *Proxy) readSession(ctx context.Context, id string) (session api.Session, raw json.RawMessage, err error) {
	if raw, err = p.server.Get(ctx, "/session/"+url.PathEscape(id), "", nil); err != nil {
		return session, nil, err
	}
	return session, raw, decode(raw, &session)
}

// replayOutput replays the answers since the run's own prompt. The feed drops those that it has had.
func (p *Proxy) replayOutput(ctx context.Context, session api.Session) error {
	// A gap ends the run after two minutes, so it holds far fewer steps than this limit.
	page, err := p.server.Get(ctx, "/session/"+url.PathEscape(session.ID)+"/message", session.Directory, url.Values{"limit": {"200"}})
	if err != nil {
		return err
	}
	var entries []api.Entry
	var raw []struct {
		Info  json.RawMessage
		Parts []json.RawMessage
	}
	if err := errors.Join(decode(page, &entries), decode(page, &raw)); err != nil {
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
func isTyped(part api.Part) bool {
	return part.Type != api.PartCompaction && !part.Synthetic && !part.Ignored && !part.Metadata.Turbo
}

func (p *Proxy) replayPermissions(ctx context.Context, directory string) error {
	list, err := p.server.Get(ctx, "/permission", directory, nil)
	if err != nil {
		return err
	}
	var permissions []json.RawMessage
	if err := decode(list, &permissions); err != nil {
		return err
	}
	for _, permission := range permissions {
		var request api.Request
		if decode(permission, &request) == nil {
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
	if event, ok := p.server.DecodeEvent(data); ok {
		p.Add(data, event)
	}
}

// decode skips a field of an unexpected type and keeps the rest, since plugins
// put what they like into metadata.
func decode[T any](data []byte, into *T) error {
	err := json.Unmarshal(data, into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return nil
	}
	return err
}
