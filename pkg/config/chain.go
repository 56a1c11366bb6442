package config

import (
	"maps"
	"slices"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// A List is one agent's own fallback models.
type List struct {
	// Models are tried in order, and hold no repeats. Empty means that the agent never falls back.
	Models []api.Model
	// Variants holds the variant of each model whose entry names one.
	Variants map[api.Model]string
}

// Chain returns the fallback models of an agent, in order: its own list if it
// has one, or else [Fallback.Models].
func (f Fallback) Chain(agent string) []api.Model { return f.listOf(agent).Models }

// Variant returns the variant that the agent's chain names for a model, or "" if it names none.
func (f Fallback) Variant(agent string, model api.Model) string {
	return f.listOf(agent).Variants[model]
}

// All returns every model that any agent may fall back to, without repeats:
// [Fallback.Models], then the agents' lists by the agents' names. Empty means that fallback is off.
func (f Fallback) All() []api.Model {
	all := slices.Clone(f.Models)
	for _, agent := range slices.Sorted(maps.Keys(f.Agents)) {
		for _, model := range f.Agents[agent].Models {
			if !slices.Contains(all, model) {
				all = append(all, model)
			}
		}
	}
	return all
}

func (f Fallback) listOf(agent string) List {
	if own, ok := f.Agents[agent]; ok {
		return own
	}
	return List{f.Models, f.Variants}
}

// newList keeps the first entry of each model. A limit or an outage hits all of a model's variants alike.
func newList(entries []Entry) List {
	var list List
	seen := make(map[api.Model]bool)
	for _, entry := range entries {
		if seen[entry.Model] {
			continue
		}
		seen[entry.Model] = true
		list.Models = append(list.Models, entry.Model)
		if entry.Variant != "" {
			if list.Variants == nil {
				list.Variants = make(map[api.Model]string)
			}
			list.Variants[entry.Model] = entry.Variant
		}
	}
	return list
}
