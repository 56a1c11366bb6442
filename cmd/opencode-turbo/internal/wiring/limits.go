package wiring

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/journal"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// sharedLimits are the limits that any of the user's wrappers has learned.
type sharedLimits struct {
	latest atomic.Pointer[[]status.Limit]
}

// follow is the wrapper's Changes, and also tells when another wrapper has learned of a limit or of its end.
func (s *sharedLimits) follow(ctx context.Context, w *Wrapper) <-chan struct{} {
	changes := make(chan struct{}, 1)
	tell := func() {
		select {
		case changes <- struct{}{}:
		default:
		}
	}
	stop := w.Background(func(ctx context.Context) {
		err := w.journal.book.WatchLimits(ctx, func() {
			limits := w.journal.book.Limits(w.Now())
			s.latest.Store(&limits)
			tell()
		})
		if err != nil {
			w.Log.Warn("the limits that other terminals meet cannot be followed", "reason", err)
		}
	})
	go func() {
		defer close(changes)
		defer stop()
		for range w.Changes(ctx) {
			tell()
		}
	}()
	return changes
}

// with returns the limits together with a supervisor's own.
func (s *sharedLimits) with(own []status.Limit) []status.Limit {
	if shared := s.latest.Load(); shared != nil {
		return journal.MergeLimits(time.Now(), *shared, own)
	}
	return own
}
