package v2

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
)

// ErrNoSession means that the session does not exist. Only Session and SetMark give
// it, since a 404 from any other route may mean that the route itself is gone.
var ErrNoSession = errors.New("the session no longer exists")

// sessionsPerPage is how many sessions one request lists, and so how many count as recent.
const sessionsPerPage = 100

// Session reads one session.
func (c *Client) Session(ctx context.Context, id string) (Session, error) {
	return readSession[Session](ctx, c, id)
}

func readSession[T any](ctx context.Context, c *Client, id string) (T, error) {
	session, err := get[T](ctx, c, getSession, nil, id)
	if errors.Is(err, opencode.ErrNotFound) {
		err = ErrNoSession
	}
	return session, err
}

// RecentSessions lists the recent sessions of all folders, and any more that changed after since.
func (c *Client) RecentSessions(ctx context.Context, since time.Time) ([]Session, error) {
	return c.sessionsSince(ctx, url.Values{}, since)
}

// SessionsIn is RecentSessions for one folder.
func (c *Client) SessionsIn(ctx context.Context, directory string, since time.Time) ([]Session, error) {
	return c.sessionsSince(ctx, url.Values{"directory": {directory}}, since)
}

// Children lists the sessions of a session's subagents.
func (c *Client) Children(ctx context.Context, id string) ([]Session, error) {
	return c.sessionsSince(ctx, url.Values{"parentID": {id}}, time.Time{})
}

func (c *Client) sessionsSince(ctx context.Context, query url.Values, since time.Time) (sessions []Session, err error) {
	query.Set("limit", strconv.Itoa(sessionsPerPage))
	for {
		next, err := ask[page[[]Session]](ctx, c, request{route: listSessions, query: query})
		if err != nil {
			return nil, err
		}
		sessions = append(sessions, next.Data...)
		isLastPage := len(next.Data) < sessionsPerPage || next.Cursor.Next == ""
		if isLastPage || next.Data[len(next.Data)-1].Time.Updated.Time().Before(since) {
			return sessions, nil
		}
		query = url.Values{"limit": query["limit"], "cursor": {next.Cursor.Next}}
	}
}

// Active returns the ids of the sessions in which this server is running a turn.
func (c *Client) Active(ctx context.Context) (map[string]bool, error) {
	listed, err := get[map[string]*struct{}](ctx, c, listActive, nil)
	active := map[string]bool{}
	for id := range listed {
		active[id] = true
	}
	return active, err
}

// OpenTurns returns the sessions that changed after since, and whose turn has no end in the database.
// All of a user's servers share that, so such a turn may be running in any of them, or be cut off.
func (c *Client) OpenTurns(ctx context.Context, since time.Time) (ids []string, err error) {
	sessions, err := c.RecentSessions(ctx, since)
	for _, session := range sessions {
		if session.Time.Updated.Time().Before(since) {
			continue
		}
		const enoughForNotes = 10
		messages, _, err := c.Messages(ctx, session.ID, "", "", enoughForNotes)
		if err != nil {
			return nil, err
		}
		newest := slices.IndexFunc(messages, func(m Message) bool {
			return slices.Contains([]string{"idle", "assistant", "user", "synthetic", "compaction"}, m.Type)
		})
		// A refusal ends a turn with an aborted step, and with no idle message.
		if newest >= 0 && messages[newest].Type != "idle" && messages[newest].Error.Type != "aborted" {
			ids = append(ids, session.ID)
		}
	}
	return ids, err
}

// Messages reads one page of a session's messages, newest first. The cursor of the
// first page is "". If kind is not "", only messages of that type are listed.
func (c *Client) Messages(ctx context.Context, id, kind, cursor string, limit int) (messages []Message, next string, err error) {
	query := url.Values{"limit": {strconv.Itoa(limit)}}
	if kind != "" {
		query.Set("type", kind)
	}
	if cursor != "" {
		query.Set("cursor", cursor)
	}
	answer, err := ask[page[[]Message]](ctx, c, request{route: listMessages, ids: []string{id}, query: query})
	return answer.Data, answer.Cursor.Next, err
}

// NewestMessage returns a session's newest message of a type, which is zero if there is none.
func (c *Client) NewestMessage(ctx context.Context, id, kind string) (Message, error) {
	found, err := get[[1]Message](ctx, c, listMessages, url.Values{"type": {kind}, "limit": {"1"}}, id)
	return found[0], err
}

// Inbox lists what waits to be given to a session's model.
func (c *Client) Inbox(ctx context.Context, id string) ([]InboxItem, error) {
	return get[[]InboxItem](ctx, c, listInbox, nil, id)
}

// Permissions lists the permissions that a session waits for.
func (c *Client) Permissions(ctx context.Context, id string) ([]Permission, error) {
	return get[[]Permission](ctx, c, listPermissions, nil, id)
}

// Forms lists the questions that a session waits for.
func (c *Client) Forms(ctx context.Context, id string) ([]Form, error) {
	return get[[]Form](ctx, c, listForms, nil, id)
}

// Jobs lists a session's background jobs. A server that does not list them gives none.
func (c *Client) Jobs(ctx context.Context, id string) ([]Job, error) {
	jobs, err := get[[]Job](ctx, c, listJobs, url.Values{"sessionID": {id}})
	if errors.Is(err, opencode.ErrNotFound) {
		return nil, nil
	}
	return jobs, err
}

// Post puts a message into a session's inbox. An id is stored and run only once.
func (c *Client) Post(ctx context.Context, id string, message Synthetic) error {
	return c.send(ctx, postSynthetic, message, id)
}

// DeleteFromInbox takes back a message that the model has not been given.
func (c *Client) DeleteFromInbox(ctx context.Context, id, messageID string) error {
	return c.send(ctx, deleteFromInbox, nil, id, messageID)
}

// SetModel switches a session's model for good, from its next request on.
func (c *Client) SetModel(ctx context.Context, id string, model ModelRef) error {
	return c.send(ctx, postModel, map[string]ModelRef{"model": model}, id)
}

// Compact asks for a compaction, whose message gets that id.
func (c *Client) Compact(ctx context.Context, id, messageID string) error {
	return c.send(ctx, postCompact, map[string]string{"id": messageID}, id)
}

// Interrupt ends the session's turn, and reports whether it was this request that did.
// The answer comes before the turn has wound up.
func (c *Client) Interrupt(ctx context.Context, id string) (bool, error) {
	answer, err := ask[struct{ Interrupted bool }](ctx, c, request{route: postInterrupt, ids: []string{id}})
	return answer.Interrupted, err
}

// SetEnvironment gives a session the variables of its shell commands. The server keeps them only in memory.
func (c *Client) SetEnvironment(ctx context.Context, id string, variables map[string]string) error {
	return c.send(ctx, putEnvironment, map[string]map[string]string{"variables": variables}, id)
}

// SetMark sets one key of a session's metadata, or removes it if value is nil.
// It reads the other keys first, since OpenCode replaces the whole object.
func SetMark[T any](ctx context.Context, c *Client, id, key string, value *T) error {
	stored, err := readSession[struct {
		Metadata map[string]json.RawMessage `json:"metadata"`
	}](ctx, c, id)
	if err != nil {
		return err
	}
	if stored.Metadata == nil {
		stored.Metadata = map[string]json.RawMessage{}
	}
	if value == nil {
		delete(stored.Metadata, key)
	} else if stored.Metadata[key], err = json.Marshal(value); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return c.send(ctx, patchSession, stored, id)
}
