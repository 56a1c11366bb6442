package engine

import (
	"maps"
	"slices"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// folder is what is known of one folder that the server works in.
type folder struct {
	// catalog is nil until it has been read. Its Models are those of the chain alone.
	catalog      *fact.Catalog
	catalogAsked bool
	// notOffered has a warning for each model of the chain that the catalog lacks.
	notOffered map[api.Model]string
}

func (e *Engine) folder(directory string) *folder {
	if e.folders[directory] == nil {
		e.folders[directory] = &folder{}
	}
	return e.folders[directory]
}

// readCatalog asks for a folder's catalog, unless that has been done since it last may have changed.
func (e *Engine) readCatalog(directory string) {
	if f := e.folder(directory); !f.catalogAsked {
		f.catalogAsked = true
		e.startErrand(errandKey{job: catalogJob, directory: directory}, fact.Command{Directory: directory, Do: fact.ReadCatalog{}})
	}
}

// catalogTried reports whether the session's folder has a catalog, or a read of it has failed.
func (e *Engine) catalogTried(s *session) bool {
	e.readCatalog(s.info.Directory)
	errand := e.errands[errandKey{job: catalogJob, directory: s.info.Directory}]
	return errand == nil || errand.failures > 0 || e.catalog(s) != nil
}

// catalog returns that of the session's folder, or nil.
func (e *Engine) catalog(s *session) *fact.Catalog {
	if f := e.folders[s.info.Directory]; f != nil {
		return f.catalog
	}
	return nil
}

func (e *Engine) catalogRead(directory string, catalog fact.Catalog) {
	offers := catalog.Models
	offered := make([]api.Model, len(offers))
	for i, offer := range offers {
		offered[i] = offer.Model
	}
	// A server may offer thousands of models. Only those of the chain are kept.
	catalog.Models = nil
	warned, notOffered := e.warnings(), map[api.Model]string{}
	for _, model := range e.settings.Fallback.Models {
		if at := slices.Index(offered, model); at >= 0 {
			catalog.Models = append(catalog.Models, offers[at])
			continue
		}
		notOffered[model] = "fallback model " + model.String() + " is not offered by OpenCode"
		if nearest, ok := config.Nearest(model, offered); ok {
			notOffered[model] += "; did you mean " + nearest.String() + "?"
		}
		if !slices.Contains(warned, notOffered[model]) {
			e.emit(Decision{Message: "fallback model skipped", Reason: "the server does not offer it", Model: model, Fallback: true})
		}
	}
	f := e.folder(directory)
	f.catalog, f.notOffered = &catalog, notOffered
}

// warnings names the models of the chain that no folder's catalog offers.
func (e *Engine) warnings() (warnings []string) {
	for _, model := range e.settings.Fallback.Models {
		warning := ""
		for _, directory := range slices.Sorted(maps.Keys(e.folders)) {
			if f := e.folders[directory]; f.catalog != nil {
				if warning = f.notOffered[model]; warning == "" {
					break
				}
			}
		}
		if warning != "" {
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

// chain returns the fallback models that can be used in the session's folder.
// Until a catalog has been read, that is all of them.
func (e *Engine) chain(s *session) (chain []fact.Offer) {
	catalog := e.catalog(s)
	for _, model := range e.settings.Fallback.Models {
		if catalog == nil {
			chain = append(chain, fact.Offer{Model: model, SeesImages: true})
		} else if at := slices.IndexFunc(catalog.Models, func(o fact.Offer) bool { return o.Model == model }); at >= 0 {
			chain = append(chain, catalog.Models[at])
		}
	}
	return chain
}
