package opencode

import (
	"context"
	"encoding/json"
	"net/url"
	"slices"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// runReplay stands in for the events that a gap in the stream kept from a run's
// client, which would lose that output, or hang on a permission it never saw.
type runReplay struct {
	client *Client
	feed   *runFeed
}

// replayedProperties are those of the events that are made up.
type replayedProperties struct {
	SessionID string          `json:"sessionID,omitempty"`
	Info      json.RawMessage `json:"info,omitempty"`
	Part      json.RawMessage `json:"part,omitempty"`
}

func (r runReplay) catchUp(ctx context.Context) error {
	id := r.feed.sessionID()
	if id == "" {
		return nil
	}
	session, err := r.client.Session(ctx, "", id) // any folder knows every session
	if err != nil {
		return err
	}
	if err := r.output(ctx, session); err != nil {
		return err
	}
	permissions, err := get[[]json.RawMessage](ctx, r.client, route{path: "/permission", directory: session.Directory})
	for _, permission := range permissions {
		var request api.Request
		if decode(permission, &request) == nil {
			r.introduce(ctx, request.SessionID)
			replay(r.feed, "permission.asked", permission)
		}
	}
	return err
}

// output replays the answers since the run's own prompt. The feed drops what it has had.
func (r runReplay) output(ctx context.Context, session api.Session) error {
	type rawEntry struct {
		Info  json.RawMessage
		Parts []json.RawMessage
	}
	// A gap ends the run after two minutes, so it holds far fewer steps.
	page, err := get[json.RawMessage](ctx, r.client, route{path: sessionPath(session.ID) + "/message", directory: session.Directory, query: url.Values{"limit": {"200"}}})
	if err != nil {
		return err
	}
	var entries []api.Entry
	var raw []rawEntry
	if decode(page, &entries) != nil || decode(page, &raw) != nil {
		return ErrUnknownAPI
	}
	first := 0
	for i, entry := range entries {
		if entry.Info.FromUser() && slices.ContainsFunc(entry.Parts, isTyped) {
			first = i
		}
	}
	for i := first; i < len(entries); i++ {
		if !entries[i].Info.FromUser() {
			replay(r.feed, "message.updated", replayedProperties{SessionID: session.ID, Info: raw[i].Info})
			for _, part := range raw[i].Parts {
				replay(r.feed, "message.part.updated", replayedProperties{SessionID: session.ID, Part: part})
			}
		}
	}
	return nil
}

func isTyped(part api.Part) bool {
	return part.Type != api.PartCompaction && !part.Synthetic && !part.Ignored && !part.Metadata.Turbo
}

// introduce announces a subagent and those above it: the client answers only sessions that it saw created.
func (r runReplay) introduce(ctx context.Context, id string) {
	info, err := get[json.RawMessage](ctx, r.client, route{path: sessionPath(id)})
	var session api.Session
	if err == nil && decode(info, &session) == nil && session.ParentID != "" {
		r.introduce(ctx, session.ParentID)
		replay(r.feed, "session.created", replayedProperties{Info: info})
	}
}

func replay[T replayedProperties | json.RawMessage](feed *runFeed, kind string, properties T) {
	var envelope struct {
		Payload struct {
			Type       string `json:"type"`
			Properties T      `json:"properties"`
		} `json:"payload"`
	}
	envelope.Payload.Type, envelope.Payload.Properties = kind, properties
	data, _ := json.Marshal(envelope) // its pieces have just been decoded
	if event, ok := decodeEvent(data); ok {
		feed.add(data, event)
	}
}
