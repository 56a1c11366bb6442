// Package adapt has what both adapters need.
package adapt

import (
	"context"
	"sync"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// Catalog returns a server's catalog as the engine takes it.
func Catalog(offered api.Catalog) fact.Catalog {
	catalog := fact.Catalog{PinnedAgents: offered.PinnedAgents, Tools: offered.Tools, ManualCompaction: offered.ManualCompaction, StepLimits: offered.StepLimits}
	for _, model := range offered.Models {
		catalog.Models = append(catalog.Models, fact.Offer{Model: model, Window: offered.Windows[model], SeesImages: offered.SeesImages[model]})
	}
	return catalog
}

// WithTasks runs body, which may start tasks beside it. When body returns, their context ends and
// they are waited for. A panic in a task ends that context too, and is passed on to
// the caller: the driver then turns recovery off, and leaves OpenCode running.
func WithTasks(ctx context.Context, body func(ctx context.Context, start func(task func()))) {
	ctx, cancel := context.WithCancel(ctx)
	var tasks sync.WaitGroup
	var first sync.Once
	var fault any
	defer func() {
		cancel()
		tasks.Wait()
		if fault != nil {
			panic(fault)
		}
	}()
	body(ctx, func(task func()) {
		tasks.Go(func() {
			defer func() {
				if caught := recover(); caught != nil {
					first.Do(func() { fault = caught })
					cancel()
				}
			}()
			task()
		})
	})
}
