package v2

import (
	"context"
	"strings"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
)

// Route is a method and a path, as the server's API document writes them.
// It is also a pattern for an http.ServeMux.
type Route string

func (r Route) split() (method, path string) {
	method, path, _ = strings.Cut(string(r), " ")
	return method, path
}

// The routes that recovery cannot do without.
const (
	listSessions    Route = "GET /api/session"
	listActive      Route = "GET /api/session/active"
	getSession      Route = "GET /api/session/{sessionID}"
	patchSession    Route = "PATCH /api/session/{sessionID}"
	listMessages    Route = "GET /api/session/{sessionID}/message"
	listInbox       Route = "GET /api/session/{sessionID}/inbox"
	deleteFromInbox Route = "DELETE /api/session/{sessionID}/inbox/{inboxID}"
	listPermissions Route = "GET /api/session/{sessionID}/permission"
	listForms       Route = "GET /api/session/{sessionID}/form"
	postSynthetic   Route = "POST /api/session/{sessionID}/synthetic"
	postModel       Route = "POST /api/session/{sessionID}/model"
	postCompact     Route = "POST /api/session/{sessionID}/compact"
	postInterrupt   Route = "POST /api/session/{sessionID}/interrupt"
)

// NeededRoutes are the routes that recovery cannot do without.
var NeededRoutes = []Route{
	listSessions, listActive, getSession, patchSession, listMessages, listInbox, deleteFromInbox,
	listPermissions, listForms, postSynthetic, postModel, postCompact, postInterrupt,
}

// The routes without which one feature or detail is lost.
const (
	getInfo               Route = "GET /api/info"
	getEvents             Route = "GET /api/event"
	getDocument           Route = "GET /openapi.json"
	getLocation           Route = "GET /api/location"
	getDefaultModel       Route = "GET /api/model/default"
	listModels            Route = "GET /api/model"
	listAgents            Route = "GET /api/agent"
	listConfigs           Route = "GET /api/config"
	listPlugins           Route = "GET /api/plugin"
	listShells            Route = "GET /api/shell"
	listJobs              Route = "GET /api/experimental/job"
	listMCPServers        Route = "GET /api/mcp"
	deleteShell           Route = "DELETE /api/shell/{id}"
	listFolderPermissions Route = "GET /api/permission/request"
	listFolderForms       Route = "GET /api/form"
	putEnvironment        Route = "PUT /api/session/{sessionID}/environment"
	postPrompt            Route = "POST /api/session/{sessionID}/prompt"
	postCommand           Route = "POST /api/session/{sessionID}/command"
	postRPC               Route = "POST /api/rpc/{rpcID}/{method}"
	postWait              Route = "POST /api/experimental/session/{sessionID}/wait"
)

// MissingRoute returns one of NeededRoutes that the server's API document lacks, or "".
func (c *Client) MissingRoute(ctx context.Context) (Route, error) {
	document, err := ask[struct {
		Paths map[string]map[string]*struct{}
	}](ctx, c, request{route: getDocument})
	if err != nil {
		return "", err
	}
	if len(document.Paths) == 0 {
		return "", opencode.ErrUnknownAPI
	}
	for _, needed := range NeededRoutes {
		if method, path := needed.split(); document.Paths[path][strings.ToLower(method)] == nil {
			return needed, nil
		}
	}
	return "", nil
}
