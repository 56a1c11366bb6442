package engine

import "github.com/opencode-turbo/opencode-turbo/recover/internal/fact"

// folder is a folder that the server works in.
type folder struct {
	// catalogAsked means that its catalog has been asked for since that last may have changed.
	catalogAsked bool
}

func (e *Engine) folder(directory string) *folder {
	if e.folders[directory] == nil {
		e.folders[directory] = &folder{}
	}
	return e.folders[directory]
}

// readCatalog asks for a folder's catalog, unless that has been done.
func (e *Engine) readCatalog(directory string) {
	if f := e.folder(directory); !f.catalogAsked {
		f.catalogAsked = true
		e.startErrand(errandKey{kind: catalogErrand, directory: directory}, fact.Command{Directory: directory, Do: fact.ReadCatalog{}})
	}
}

func (s *session) readCatalog() { s.e.readCatalog(s.Info.Directory) }

// awaitsCatalog reports whether the first read of the folder's catalog is still on its way.
// Once a read has failed, decisions go on without a catalog.
func (s *session) awaitsCatalog() bool {
	errand := s.e.errands[errandKey{kind: catalogErrand, directory: s.Info.Directory}]
	return errand != nil && errand.failures == 0 && !s.e.policy.HasCatalog(s.Info.Directory)
}

func (e *Engine) catalogRead(directory string, catalog fact.Catalog) {
	for _, model := range e.policy.SetCatalog(directory, catalog) {
		e.emit(Decision{Message: "fallback model skipped", Reason: "the server does not offer it", Model: model, Fallback: true})
	}
}
