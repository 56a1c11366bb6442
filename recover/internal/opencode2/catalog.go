package opencode2

import (
	"cmp"
	"context"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/folder"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// builtInTools are the tools that OpenCode 2 gives a model. No route lists them, or those of plugins.
var builtInTools = []string{
	"edit", "execute", "glob", "grep", "patch", "question", "read", shellTool, "skill", subagentTool, "todowrite", "webfetch", "websearch", "write",
}

// offeredModel and configSource leave out the API keys that their answers also hold.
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

type configSource struct {
	Info struct {
		Compaction struct {
			Auto *bool `json:"auto"`
		} `json:"compaction"`
	} `json:"info"`
}

func (a *adapter) readCatalog(ctx context.Context, directory string) (fact.Catalog, error) {
	// This waits until the folder's plugins are active, before which the list of models is incomplete.
	brief, err := folder.Catalog(ctx, a.client, directory)
	if err != nil {
		return fact.Catalog{}, err
	}
	models, err := get[[]offeredModel](ctx, a, listModels, "", inFolder(directory))
	if err != nil {
		return fact.Catalog{}, err
	}
	sources, err := ask[[]configSource](ctx, a, httpCall{route: listConfigs, query: inFolder(directory)})
	if err != nil {
		return fact.Catalog{}, err
	}
	catalog := fact.Catalog{PinnedAgents: brief.PinnedAgents, Tools: builtInTools}
	for _, m := range models {
		offer := fact.Offer{Model: modelRef{ProviderID: m.ProviderID, ID: m.ID}.model(), Window: cmp.Or(m.Limit.Input, m.Limit.Context)}
		for _, kind := range m.Capabilities.Input {
			offer.SeesImages = offer.SeesImages || kind == "image"
		}
		catalog.Models = append(catalog.Models, offer)
	}
	// The sources come in rising priority.
	for _, source := range sources {
		if auto := source.Info.Compaction.Auto; auto != nil {
			catalog.ManualCompaction = !*auto
		}
	}
	return catalog, nil
}
