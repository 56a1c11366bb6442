package v1

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// recentMessages is how far back a read looks. It does not grow with the session.
const recentMessages = 20

// Paths returns the server's home folder, and the folder that it resolves
// directory to; "" is the one it was started in.
func (c *Client) Paths(ctx context.Context, directory string) (home, resolved string, err error) {
	paths, err := get[struct{ Home, Directory string }](ctx, c, route{path: "/path", directory: directory})
	return paths.Home, paths.Directory, err
}

// Session reads one session.
func (c *Client) Session(ctx context.Context, directory, id string) (Session, error) {
	return get[Session](ctx, c, route{path: sessionPath(id), directory: directory})
}

// IsDeleted reports whether the server, which is seen to answer, has no such session.
func (c *Client) IsDeleted(ctx context.Context, directory, id string) bool {
	if _, err := c.Session(ctx, directory, id); !errors.Is(err, opencode.ErrNotFound) {
		return false
	}
	_, err := c.Running(ctx, directory)
	return err == nil
}

// SessionsSince lists a folder's sessions that changed after since. All
// OpenCode processes of a user share one database, so some may run elsewhere.
func (c *Client) SessionsSince(ctx context.Context, directory string, since time.Time) ([]Session, error) {
	query := url.Values{"start": {strconv.FormatInt(max(since.Add(c.ClockAhead()).UnixMilli(), 0), 10)}, "limit": {"1000"}}
	return get[[]Session](ctx, c, route{path: "/session", directory: directory, query: query})
}

// Running returns the status of a folder's sessions that are not idle, by id.
func (c *Client) Running(ctx context.Context, directory string) (map[string]Status, error) {
	return get[map[string]Status](ctx, c, route{path: "/session/status", directory: directory})
}

// Requests lists a folder's permissions and questions, dead ones included.
func (c *Client) Requests(ctx context.Context, directory string) ([]Request, error) {
	permissions, err := get[[]Request](ctx, c, route{path: "/permission", directory: directory})
	if err != nil {
		return nil, err
	}
	questions, err := get[[]Request](ctx, c, route{path: "/question", directory: directory})
	return append(permissions, questions...), err
}

// Probe reads a session, its status, and its messages back to the newest answer.
func (c *Client) Probe(ctx context.Context, directory, id string) (Reading, error) {
	var (
		reading                            Reading
		running                            map[string]Status
		sessionErr, statusErr, messagesErr error
		reads                              sync.WaitGroup
	)
	reads.Go(func() { reading.Session, sessionErr = c.Session(ctx, directory, id) })
	reads.Go(func() { running, statusErr = c.Running(ctx, directory) })
	reading.Messages, messagesErr = c.messages(ctx, directory, id, 1)
	if len(reading.Messages) == 1 && reading.Messages[0].Info.FromUser() {
		reading.Messages = c.moreMessages(ctx, directory, id, reading.Messages)
	}
	reads.Wait()
	if errors.Is(messagesErr, opencode.ErrBadRequest) {
		reading.Unreadable, messagesErr = true, nil
	}
	reading.Status = cmp.Or(running[id], Status{Type: Idle})
	return reading, cmp.Or(sessionErr, statusErr, messagesErr)
}

// Read is Probe with the recent messages, and the prompt that they answer
// however far back it lies.
func (c *Client) Read(ctx context.Context, directory, id string) (Reading, error) {
	reading, err := c.Probe(ctx, directory, id)
	if err != nil || len(reading.Messages) == 0 {
		return reading, err
	}
	if len(reading.Messages) == 1 {
		reading.Messages = c.moreMessages(ctx, directory, id, reading.Messages)
	}
	if slices.ContainsFunc(reading.Messages, func(e Entry) bool { return e.Info.FromUser() }) {
		return reading, nil
	}
	promptID := reading.Messages[len(reading.Messages)-1].Info.ParentID
	prompt, err := get[Entry](ctx, c, route{path: sessionPath(id) + "/message/" + url.PathEscape(promptID), directory: directory})
	if errors.Is(err, opencode.ErrBadRequest) {
		return reading, nil
	}
	reading.Messages = slices.Insert(reading.Messages, 0, prompt)
	return reading, err
}

// MessagesSince reads at least the messages that were created after since, oldest
// first. complete is false if a prompt with a format hides some of them.
func (c *Client) MessagesSince(ctx context.Context, directory, id string, since time.Time) (messages []Entry, complete bool, err error) {
	for limit := 1; ; limit *= 4 {
		page, err := c.messages(ctx, directory, id, limit)
		switch {
		case errors.Is(err, opencode.ErrBadRequest):
			return messages, false, nil
		case err != nil:
			return nil, false, err
		case len(page) < limit || !page[0].Info.Time.Created.Time().After(since):
			return page, true, nil
		}
		messages = page
	}
}

// Todos reads the model's todo list.
func (c *Client) Todos(ctx context.Context, directory, id string) ([]Todo, error) {
	return get[[]Todo](ctx, c, route{path: sessionPath(id) + "/todo", directory: directory})
}

func (c *Client) messages(ctx context.Context, directory, id string, limit int) ([]Entry, error) {
	query := url.Values{"limit": {strconv.Itoa(limit)}}
	return get[[]Entry](ctx, c, route{path: sessionPath(id) + "/message", directory: directory, query: query})
}

// moreMessages keeps what is known if the longer page is unreadable or too large.
func (c *Client) moreMessages(ctx context.Context, directory, id string, known []Entry) []Entry {
	if more, err := c.messages(ctx, directory, id, recentMessages); err == nil {
		return more
	}
	return known
}

// Catalog reads the models, agents and tools that the server offers in a folder.
func (c *Client) Catalog(ctx context.Context, directory string) (api.Catalog, error) {
	// The answer also holds API keys, which are never decoded.
	type offer struct {
		Providers []struct {
			ID     string
			Models map[string]struct {
				Limit        struct{ Context, Input int }
				Capabilities struct{ Input struct{ Image bool } }
			}
		}
	}
	type agent struct {
		Name  string
		Model api.Model
		Steps int
	}
	offered, err := get[offer](ctx, c, route{path: "/config/providers", directory: directory})
	if err != nil {
		return api.Catalog{}, fmt.Errorf("list models: %w", err)
	}
	agents, err := get[[]agent](ctx, c, route{path: "/agent", directory: directory})
	if err != nil {
		return api.Catalog{}, fmt.Errorf("list agents: %w", err)
	}
	settings, err := get[struct{ Compaction struct{ Auto *bool } }](ctx, c, route{path: "/config", directory: directory})
	if err != nil {
		return api.Catalog{}, fmt.Errorf("read OpenCode's settings: %w", err)
	}
	catalog := api.Catalog{
		Windows: map[api.Model]int{}, SeesImages: map[api.Model]bool{}, StepLimits: map[string]int{},
		ManualCompaction: settings.Compaction.Auto != nil && !*settings.Compaction.Auto,
	}
	// This route is experimental, so the rest of the catalog must not depend on it.
	if catalog.Tools, err = get[[]string](ctx, c, route{path: "/experimental/tool/ids", directory: directory}); err != nil {
		c.Log().Warn("the tools could not be listed", "reason", err)
	}
	for _, provider := range offered.Providers {
		for id, details := range provider.Models {
			model := api.Model{ProviderID: provider.ID, ModelID: id}
			catalog.Models = append(catalog.Models, model)
			catalog.Windows[model] = cmp.Or(details.Limit.Input, details.Limit.Context)
			catalog.SeesImages[model] = details.Capabilities.Input.Image
		}
	}
	for _, a := range agents {
		if a.Steps > 0 {
			catalog.StepLimits[a.Name] = a.Steps
		}
		if a.Model != (api.Model{}) {
			catalog.PinnedAgents = append(catalog.PinnedAgents, a.Name)
		}
	}
	return catalog, nil
}

// DefaultModel returns the model that the settings name for a folder. It is zero
// if they name none, since the TUI then remembers its own.
func (c *Client) DefaultModel(ctx context.Context, directory string) (api.Model, error) {
	config, err := get[struct{ Model string }](ctx, c, route{path: "/config", directory: directory})
	provider, id, _ := strings.Cut(config.Model, "/")
	return api.Model{ProviderID: provider, ModelID: id}, err
}

// Plugins lists the plugins in OpenCode's configuration for a folder.
func (c *Client) Plugins(ctx context.Context, directory string) ([]string, error) {
	config, err := get[struct{ Plugin []pluginName }](ctx, c, route{path: "/config", directory: directory})
	names := make([]string, len(config.Plugin))
	for i, name := range config.Plugin {
		names[i] = string(name)
	}
	return names, err
}

// pluginName is written as "name" or as ["name", {options}].
type pluginName string

func (p *pluginName) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return opencode.Decode(data, (*string)(p))
	}
	var pair [1]string
	err := opencode.Decode(data, &pair)
	*p = pluginName(pair[0])
	return err
}

func sessionPath(id string) string { return "/session/" + url.PathEscape(id) }
