package detached

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

func TestOnlyARequestThatStaysOpenEndsATurnInAPrivateServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := timeline{time.Now(), func(seconds int) status.Snapshot {
			if seconds == 0 || seconds >= 60 {
				return session(status.NeedsYou, false)
			}
			return session(status.Working, false)
		}}
		ctx, end := context.WithTimeout(t.Context(), time.Hour)
		defer end()
		giveUpUnanswered(ctx, source, func(string, string) { end() })
		if took := time.Since(source.start); took < time.Minute || took > 2*time.Minute {
			t.Errorf("it gave up after %v", took)
		}
	})
}
