package ui

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opencode-turbo/opencode-turbo/ui/internal/row"
)

func TestAFastStreamCostsNoMoreFrames(t *testing.T) {
	changes := make(chan struct{})
	close(changes) // there is always another change
	for again, want := range map[time.Duration]time.Duration{
		0: row.FrameInterval, row.FrameInterval: row.FrameInterval, row.StreamInterval: row.StreamInterval, time.Minute: row.StreamInterval,
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			awaitFrame(t.Context(), changes, nil, again)
			if took := time.Since(began); took != want {
				t.Errorf("asked for a frame in %s, it came in %s", again, took)
			}
		})
	}
}

func TestTheEndDoesNotWaitForAFrame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		began := time.Now()
		awaitFrame(ctx, nil, nil, 0)
		if took := time.Since(began); took != time.Millisecond {
			t.Errorf("told to end after 1 ms, it ended after %s", took)
		}
	})
}
