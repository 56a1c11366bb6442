package v2

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// The calls in this file are about a folder. The server loads the folder first, and answers 503 while its plugins start.
// Some of the answers also hold API keys, which are never decoded.
const (
	loadingInterval = 250 * time.Millisecond
	loadingTimeout  = 30 * time.Second
)

func inFolder(directory string) url.Values {
	if directory == "" {
		return nil
	}
	return url.Values{"location[directory]": {directory}}
}

// askLoaded is ask for a request about a folder, and waits while that is being loaded.
func askLoaded[T any](ctx context.Context, c *Client, r request, directory string) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, loadingTimeout)
	defer cancel()
	r.query = inFolder(directory)
	for {
		answer, err := ask[T](ctx, c, r)
		if !errors.Is(err, opencode.ErrNotReady) {
			return answer, err
		}
		select {
		case <-ctx.Done():
			return answer, err
		case <-time.After(loadingInterval):
		}
	}
}

// Agent is one of a folder's agents.
type Agent struct {
	ID string `json:"id"`
	// Model is zero unless the agent has one of its own.
	Model ModelRef `json:"model"`
	// Steps is its limit on the steps that follow one message, or 0.
	Steps int `json:"steps"`
}

// Agents lists a folder's agents. The server answers only once the folder's plugins are
// active. Its lists of models and plugins are incomplete until then, so this call comes before those.
func (c *Client) Agents(ctx context.Context, directory string) ([]Agent, error) {
	agents, err := askLoaded[page[[]Agent]](ctx, c, request{route: listAgents}, directory)
	if err != nil {
		return nil, fmt.Errorf("list agents: %w", err)
	}
	return agents.Data, nil
}

type offeredModel struct {
	ProviderID string `json:"providerID"`
	ID         string `json:"id"`
	Limit      struct {
		Context int `json:"context"`
		Input   int `json:"input"`
	} `json:"limit"`
	Capabilities struct {
		Input []string `json:"input"`
	} `json:"capabilities"`
}

// builtInTools are the tools that OpenCode 2 gives a model. No route lists them, or those of plugins.
var builtInTools = []string{
	"edit", "execute", "glob", "grep", "patch", "question", "read", "shell", "skill", "subagent", "todowrite", "webfetch", "websearch", "write",
}

// Catalog returns what the server offers in a folder.
func (c *Client) Catalog(ctx context.Context, directory string) (api.Catalog, error) {
	agents, err := c.Agents(ctx, directory)
	if err != nil {
		return api.Catalog{}, err
	}
	models, err := askLoaded[page[[]offeredModel]](ctx, c, request{route: listModels}, directory)
	if err != nil {
		return api.Catalog{}, fmt.Errorf("list models: %w", err)
	}
	sources, err := askLoaded[[]configSource](ctx, c, request{route: listConfigs}, directory)
	if err != nil {
		return api.Catalog{}, fmt.Errorf("read the settings: %w", err)
	}
	catalog := api.Catalog{Tools: builtInTools, Windows: map[api.Model]int{}, SeesImages: map[api.Model]bool{}, StepLimits: map[string]int{}}
	for _, agent := range agents {
		if agent.Steps > 0 {
			catalog.StepLimits[agent.ID] = agent.Steps
		}
		if agent.Model != (ModelRef{}) {
			catalog.PinnedAgents = append(catalog.PinnedAgents, agent.ID)
		}
	}
	for _, offered := range models.Data {
		model := api.Model{ProviderID: offered.ProviderID, ModelID: offered.ID}
		catalog.Models = append(catalog.Models, model)
		catalog.Windows[model] = cmp.Or(offered.Limit.Input, offered.Limit.Context)
		catalog.SeesImages[model] = slices.Contains(offered.Capabilities.Input, "image")
	}
	// The sources come in rising priority.
	for _, source := range sources {
		if auto := source.Info.Compaction.Auto; auto != nil {
			catalog.ManualCompaction = !*auto
		}
	}
	return catalog, nil
}

// DefaultModel returns the model that the user has for new sessions in a folder.
func (c *Client) DefaultModel(ctx context.Context, directory string) (api.Model, error) {
	if _, err := c.Agents(ctx, directory); err != nil {
		return api.Model{}, err
	}
	answer, err := askLoaded[page[ModelRef]](ctx, c, request{route: getDefaultModel}, directory)
	return answer.Data.Model(), err
}

// Plugins names a folder's plugins, but for those that are built into OpenCode.
func (c *Client) Plugins(ctx context.Context, directory string) (names []string, err error) {
	if _, err := c.Agents(ctx, directory); err != nil {
		return nil, err
	}
	type plugin struct{ Source struct{ Target, Path string } }
	plugins, err := askLoaded[page[[]plugin]](ctx, c, request{route: listPlugins}, directory)
	for _, plugin := range plugins.Data {
		if name := cmp.Or(plugin.Source.Target, plugin.Source.Path); name != "" {
			names = append(names, name)
		}
	}
	return names, err
}

// configSource is one of the files or folders from which a folder's settings come.
type configSource struct {
	Type string `json:"type"`
	Path string `json:"path"`
	Info struct {
		Compaction struct {
			Auto *bool `json:"auto"`
		} `json:"compaction"`
	} `json:"info"`
}

// Paths returns the server's home folder, and its own name for a folder. No route states
// the home, so it is taken from the config folder. It is "" if that is not in its usual place.
func (c *Client) Paths(ctx context.Context, directory string) (home, resolved string, err error) {
	location, err := askLoaded[Location](ctx, c, request{route: getLocation}, directory)
	if err != nil {
		return "", "", err
	}
	sources, err := askLoaded[[]configSource](ctx, c, request{route: listConfigs}, directory)
	for _, source := range sources {
		for _, usual := range []string{"/.config/opencode", `\.config\opencode`} {
			if parent, ok := strings.CutSuffix(source.Path, usual); ok && source.Type == "directory" {
				home = cmp.Or(home, parent)
			}
		}
	}
	return home, location.Directory, err
}

// Shells lists the shell commands that run in a folder.
func (c *Client) Shells(ctx context.Context, directory string) ([]Shell, error) {
	return get[[]Shell](ctx, c, listShells, inFolder(directory))
}

// EndShell ends a shell command, unless it has ended already.
func (c *Client) EndShell(ctx context.Context, directory, id string) error {
	_, err := ask[struct{}](ctx, c, request{route: deleteShell, ids: []string{id}, query: inFolder(directory)})
	if errors.Is(err, opencode.ErrNotFound) {
		return nil
	}
	return err
}

type mcpServer struct {
	Name   string `json:"name"`
	Status struct {
		Status string `json:"status"`
	} `json:"status"`
}

// MCPServers returns the status of each of a folder's MCP servers, such as "connected" or "failed".
func (c *Client) MCPServers(ctx context.Context, directory string) (map[string]string, error) {
	servers, err := get[[]mcpServer](ctx, c, listMCPServers, inFolder(directory))
	statuses := map[string]string{}
	for _, server := range servers {
		statuses[server.Name] = server.Status.Status
	}
	return statuses, err
}
