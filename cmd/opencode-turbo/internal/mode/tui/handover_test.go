package tui

import (
	"context"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// stuck is a supervisor whose one job is midway through a recovery for ever.
type stuck struct{}

func (stuck) Snapshot() status.Snapshot {
	session := status.Session{Activity: status.Activity{State: status.Recovering}, Memory: status.Memory{Midway: "rate limit"}}
	return status.Snapshot{Link: status.Online, Sessions: []status.Session{session}}
}

func (stuck) Changes(ctx context.Context) <-chan struct{} { return ctx.Done() }

func TestOnlyACtrlCAfterTheNoticeEndsTheWaitForARecovery(t *testing.T) {
	for pressed, want := range map[time.Duration]time.Duration{midwayNoticeDelay / 2: midwayTimeout, 2 * midwayNoticeDelay: 2 * midwayNoticeDelay} {
		synctest.Test(t, func(t *testing.T) {
			began, interrupts, notices := time.Now(), make(chan os.Signal, 1), 0
			time.AfterFunc(pressed, func() { interrupts <- os.Interrupt })
			finishRecoveries(stuck{}, interrupts, func() { notices++ })
			if waited := time.Since(began); waited != want || notices != 1 {
				t.Errorf("with Ctrl+C after %s it waited %s, and gave %d notices", pressed, waited, notices)
			}
		})
	}
}
