package folder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// loadingInterval is the pause between requests while OpenCode 2 loads a folder's plugins.
const loadingInterval = 250 * time.Millisecond

// model2 is a model as OpenCode 2 names it.
type model2 struct{ ProviderID, ID string }

func (m model2) model() api.Model { return api.Model{ProviderID: m.ProviderID, ModelID: m.ID} }

func defaultModel2(ctx context.Context, c *opencode.Client, directory string) (api.Model, error) {
	if _, err := pinnedAgents2(ctx, c, directory); err != nil {
		return api.Model{}, err
	}
	answer, err := getIn2[struct{ Data model2 }](ctx, c, "/api/model/default", directory)
	return answer.Data.model(), err
}

// getIn2 reads a route that is about a folder, and waits while that is being loaded.
func getIn2[T any](ctx context.Context, c *opencode.Client, path, directory string) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	query := url.Values{}
	if directory != "" {
		query.Set("location[directory]", directory)
	}
	for {
		answer, err := opencode.Fetch[T](ctx, c, opencode.Request{Path: path, Query: query})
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

func paths2(ctx context.Context, c *opencode.Client, directory string) (home, resolved string, err error) {
	location, err := getIn2[struct{ Directory string }](ctx, c, "/api/location", directory)
	if err != nil {
		return "", "", err
	}
	// The answer also holds API keys, which are never decoded.
	sources, err := getIn2[[]struct{ Type, Path string }](ctx, c, "/api/config", directory)
	for _, source := range sources {
		for _, usual := range []string{"/.config/opencode", `\.config\opencode`} {
			if parent, ok := strings.CutSuffix(source.Path, usual); ok && source.Type == "directory" {
				home = cmp.Or(home, parent)
			}
		}
	}
	return home, location.Directory, err
}

// pinnedAgents2 comes before any read of models. The server answers it only once
// the folder's plugins are active, and until then its list of models is incomplete.
func pinnedAgents2(ctx context.Context, c *opencode.Client, directory string) (pinned []string, err error) {
	type agent struct {
		ID    string
		Model model2
	}
	agents, err := getIn2[struct{ Data []agent }](ctx, c, "/api/agent", directory)
	if err != nil {
		return nil, fmt.Errorf("list agents: %w", err)
	}
	for _, agent := range agents.Data {
		if agent.Model != (model2{}) {
			pinned = append(pinned, agent.ID)
		}
	}
	return pinned, nil
}

func catalog2(ctx context.Context, c *opencode.Client, directory string) (catalog api.Catalog, err error) {
	if catalog.PinnedAgents, err = pinnedAgents2(ctx, c, directory); err != nil {
		return api.Catalog{}, err
	}
	// The answer also holds API keys, which are never decoded.
	models, err := getIn2[struct{ Data []model2 }](ctx, c, "/api/model", directory)
	if err != nil {
		return api.Catalog{}, fmt.Errorf("list models: %w", err)
	}
	for _, offered := range models.Data {
		catalog.Models = append(catalog.Models, offered.model())
	}
	return catalog, nil
}

// plugins2 leaves out the plugins that are built into OpenCode.
func plugins2(ctx context.Context, c *opencode.Client, directory string) (names []string, err error) {
	if _, err := pinnedAgents2(ctx, c, directory); err != nil {
		return nil, err
	}
	type plugin struct{ Source struct{ Target, Path string } }
	plugins, err := getIn2[struct{ Data []plugin }](ctx, c, "/api/plugin", directory)
	for _, plugin := range plugins.Data {
		if name := cmp.Or(plugin.Source.Target, plugin.Source.Path); name != "" {
			names = append(names, name)
		}
	}
	return names, err
}
