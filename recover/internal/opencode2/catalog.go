package opencode2

import (
	"context"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/adapt"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

func (a *adapter) readCatalog(ctx context.Context, directory string) (fact.Catalog, error) {
	offered, err := a.api.Catalog(ctx, directory)
	catalog := adapt.Catalog(offered)
	catalog.CompactionMendsHistory = true
	return catalog, err
}
