package policy

import (
	"maps"
	"slices"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// catalog is what the server offers in one folder. Of what may be thousands of models, it keeps only the fallback models.
type catalog struct {
	fact.Catalog
	// notOffered has a warning for each fallback model that the server lacks.
	notOffered map[api.Model]string
}

// SetCatalog takes what the server offers in a folder. It returns the fallback models that are newly found to be missing.
func (p *Policy) SetCatalog(directory string, read fact.Catalog) (missing []api.Model) {
	offered := make([]api.Model, len(read.Models))
	for i, offer := range read.Models {
		offered[i] = offer.Model
	}
	kept, warned := &catalog{Catalog: read, notOffered: map[api.Model]string{}}, p.Warnings()
	kept.Models = nil
	for _, model := range p.Settings.Fallback.All() {
		if at := slices.Index(offered, model); at >= 0 {
			kept.Models = append(kept.Models, read.Models[at])
			continue
		}
		warning := "fallback model " + model.String() + " is not offered by OpenCode"
		if nearest, ok := config.Nearest(model, offered); ok {
			warning += "; did you mean " + nearest.String() + "?"
		}
		kept.notOffered[model] = warning
		if !slices.Contains(warned, warning) {
			missing = append(missing, model)
		}
	}
	p.catalogs[directory] = kept
	return missing
}

// HasCatalog reports whether the folder's catalog has been read.
func (p *Policy) HasCatalog(directory string) bool { return p.catalogs[directory] != nil }

// KeepCatalogs frees the catalogs of all folders but these.
func (p *Policy) KeepCatalogs(directories []string) {
	maps.DeleteFunc(p.catalogs, func(directory string, _ *catalog) bool { return !slices.Contains(directories, directory) })
}

// Warnings names the fallback models that no folder's catalog offers.
func (p *Policy) Warnings() (warnings []string) {
	for _, model := range p.Settings.Fallback.All() {
		warning := ""
		for _, directory := range slices.Sorted(maps.Keys(p.catalogs)) {
			if warning = p.catalogs[directory].notOffered[model]; warning == "" {
				break
			}
		}
		if warning != "" {
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

// catalog returns that of the session's folder, or nil.
func (t *Turn) catalog() *catalog { return t.catalogs[t.Session.Info.Directory] }

// chain returns the fallback models that can be used in the session's folder.
// Until a catalog has been read, that is all of them.
func (t *Turn) chain() (chain []fact.Offer) {
	catalog := t.catalog()
	for _, model := range t.fallbacks() {
		if catalog == nil {
			chain = append(chain, fact.Offer{Model: model, SeesImages: true})
		} else if at := slices.IndexFunc(catalog.Models, func(o fact.Offer) bool { return o.Model == model }); at >= 0 {
			chain = append(chain, catalog.Models[at])
		}
	}
	return chain
}

// IsFallback reports whether the settings name the model as a fallback for this session.
func (t *Turn) IsFallback(model api.Model) bool {
	return slices.Contains(t.fallbacks(), model)
}

// fallbacks returns the fallback models that the settings give the session's agent.
func (t *Turn) fallbacks() []api.Model { return t.Settings.Fallback.Chain(t.Session.Prompt.Agent) }

// Variant returns the variant with which the session uses a model, or "". The user's own model keeps the one that it has.
func (t *Turn) Variant(model api.Model) string {
	if model == t.OwnModel() {
		return ""
	}
	return t.Settings.Fallback.Variant(t.Session.Prompt.Agent, model)
}
