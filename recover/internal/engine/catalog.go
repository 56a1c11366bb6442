package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// keptFolders is how long after its last event a folder is still read at each reconnection, and its catalog kept.
const keptFolders = time.Hour

// foldersInUse returns the folders in which a job goes on, or a session has lately been heard of.
func (e *Engine) foldersInUse() []string {
	// The time of a gap does not count, since nothing could be heard in it.
	heard := e.now
	if !e.online() {
		heard = e.link.missedSince
	}
	var folders []string
	for _, s := range e.sessions {
		recent := heard.Sub(s.Touched) < keptFolders
		if s.Described && (recent || s.job().goesOn() || s.Info.Directory == e.directory) {
			folders = append(folders, s.Info.Directory)
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}

// readCatalog asks for a folder's catalog, unless that has been done since it last may have changed.
func (e *Engine) readCatalog(directory string) {
	if e.catalogAsked[directory] {
		return
	}
	e.catalogAsked[directory] = true
	e.startErrand(errandKey{kind: catalogErrand, directory: directory}, fact.Command{Directory: directory, Do: fact.ReadCatalog{}})
}

func (s *session) readCatalog() { s.e.readCatalog(s.Info.Directory) }

// awaitsCatalog reports whether the first read of the folder's catalog is still on its way.
// Once a read has failed, decisions go on without a catalog.
func (s *session) awaitsCatalog() bool {
	errand := s.e.errands[errandKey{kind: catalogErrand, directory: s.Info.Directory}]
	return errand != nil && errand.failures == 0 && !s.e.policy.HasCatalog(s.Info.Directory)
}

func (e *Engine) catalogRead(directory string, catalog fact.Catalog) {
	kept := append(e.foldersInUse(), directory, e.directory)
	e.policy.KeepCatalogs(kept)
	maps.DeleteFunc(e.catalogAsked, func(folder string, _ bool) bool { return !slices.Contains(kept, folder) })
	for _, model := range e.policy.SetCatalog(directory, catalog) {
		e.emit(Decision{Message: "fallback model skipped", Reason: "the server does not offer it", Model: model, Fallback: true})
	}
}
