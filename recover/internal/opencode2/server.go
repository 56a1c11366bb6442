package opencode2

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// route is a method and a path, as the server's API document writes them.
type route string

// The routes that recovery cannot do without.
const (
	listSessions    route = "GET /api/session"
	listActive      route = "GET /api/session/active"
	getSession      route = "GET /api/session/{sessionID}"
	patchSession    route = "PATCH /api/session/{sessionID}"
	listMessages    route = "GET /api/session/{sessionID}/message"
	listInbox       route = "GET /api/session/{sessionID}/inbox"
	deleteFromInbox route = "DELETE /api/session/{sessionID}/inbox/{inboxID}"
	listPermissions route = "GET /api/session/{sessionID}/permission"
	listForms       route = "GET /api/session/{sessionID}/form"
	postSynthetic   route = "POST /api/session/{sessionID}/synthetic"
	postModel       route = "POST /api/session/{sessionID}/model"
	postCompact     route = "POST /api/session/{sessionID}/compact"
	postInterrupt   route = "POST /api/session/{sessionID}/interrupt"
)

var neededRoutes = []route{
	listSessions, listActive, getSession, patchSession, listMessages, listInbox, deleteFromInbox,
	listPermissions, listForms, postSynthetic, postModel, postCompact, postInterrupt,
}

// The routes without which only a detail is lost.
const (
	listShells  route = "GET /api/shell"
	listModels  route = "GET /api/model"
	listConfigs route = "GET /api/config"
	getDocument route = "GET /openapi.json"
)

// httpCall is one request to the server.
type httpCall struct {
	route              route
	sessionID, inboxID string
	query              url.Values
	body               any
}

// page is the usual answer. Only lists that come in pages have a cursor.
type page[T any] struct {
	Data   T `json:"data"`
	Cursor struct {
		Next string `json:"next"`
	} `json:"cursor"`
}

// ask makes a request and decodes its whole answer.
func ask[T any](ctx context.Context, a *adapter, c httpCall) (answer T, err error) {
	method, path, _ := strings.Cut(string(c.route), " ")
	path = strings.NewReplacer("{sessionID}", url.PathEscape(c.sessionID), "{inboxID}", url.PathEscape(c.inboxID)).Replace(path)
	data, err := a.client.Call(ctx, method, path, c.query, c.body)
	if errors.Is(err, opencode.ErrNotFound) && c.route == getSession {
		return answer, fact.ErrGone
	}
	if err != nil || len(data) == 0 {
		return answer, err
	}
	// Unlike an event, an answer is what a write rests on, so its data must have the right shape.
	if err := json.Unmarshal(data, &answer); err != nil {
		mismatch, _ := errors.AsType[*json.UnmarshalTypeError](err)
		if !a.tolerate(err, string(c.route)) || mismatch.Field == "data" {
			return answer, fmt.Errorf("%s: %w", c.route, opencode.ErrUnknownAPI)
		}
	}
	return answer, nil
}

// get reads the data of a route about a session, or about none if id is "".
func get[T any](ctx context.Context, a *adapter, r route, id string, query url.Values) (T, error) {
	answer, err := ask[page[T]](ctx, a, httpCall{route: r, sessionID: id, query: query})
	return answer.Data, err
}

// send makes a request whose answer is of no interest.
func (a *adapter) send(ctx context.Context, r route, id string, body any) error {
	_, err := ask[json.RawMessage](ctx, a, httpCall{route: r, sessionID: id, body: body})
	return err
}

func inFolder(directory string) url.Values { return url.Values{"location[directory]": {directory}} }

// active returns the sessions in which this server is running a turn.
func (a *adapter) active(ctx context.Context) (map[string]*struct{}, error) {
	return get[map[string]*struct{}](ctx, a, listActive, "", nil)
}

// newest returns a session's newest message of a type, which is zero if there is none.
func (a *adapter) newest(ctx context.Context, id, kind string) (message, error) {
	found, err := get[[1]message](ctx, a, listMessages, id, url.Values{"type": {kind}, "limit": {"1"}})
	return found[0], err
}
