package journal

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

func limit(name string, since, until float64, stated bool) status.Limit {
	return status.Limit{Model: model(name), Cause: "usage limit", Since: at(since), Until: at(until), Stated: stated}
}

func limitsAt(j Journal, second float64) string {
	var texts []string
	for _, l := range j.Limits(at(second)) {
		texts = append(texts, fmt.Sprint(l.Model.ModelID, " ", l.Until.Sub(epoch).Seconds()))
	}
	return strings.Join(texts, ", ")
}

func TestWrappersShareTheirLimits(t *testing.T) {
	j := newJournal(t)
	a, b := start(t, j, tui), start(t, j, tui2)
	own := []status.Limit{limit("spare", 5, 50, false), limit("main", 10, 900, true)}
	a.shareLimits(own)
	b.shareLimits([]status.Limit{limit("main", 20, 2000, false), limit("spare", 20, 80, false)})
	want(t, "a stated time beats a guess, and a later guess an earlier one", limitsAt(j, 30), "main 900, spare 80")
	want(t, "after one has passed", limitsAt(j, 80), "main 900")

	b.step(9, 30, "main")
	want(t, "after a step that began before the limit", limitsAt(j, 30), "main 900, spare 80")
	b.step(31, 40, "main")
	a.shareLimits(own)
	want(t, "after the model has answered", limitsAt(j, 40), "spare 80")

	content, _ := os.ReadFile(j.limitsPath())
	os.WriteFile(j.limitsPath(), []byte(strings.Replace(string(content), `"v":1`, `"v":2`, 1)), 0o600)
	want(t, "in a later version", limitsAt(j, 40), "")
}

func TestOneLimitIsToldOnce(t *testing.T) {
	j := newJournal(t)
	var told atomic.Int32
	var wrappers sync.WaitGroup
	for i := range 3 {
		wrappers.Go(func() {
			if j.FirstToTell("waiting", limit("main", float64(i), float64(900+i), true)) {
				told.Add(1)
			}
		})
	}
	wrappers.Wait()
	want(t, "notices", told.Load(), 1)
	want(t, "another kind", j.FirstToTell("fallback", limit("main", 9, 900, true)), true)
	want(t, "the next limit of that model", j.FirstToTell("waiting", limit("main", 1000, 2000, true)), true)

	want(t, "another model", j.FirstToTell("waiting", limit("spare", 0, 60, false)), true)
	want(t, "a try that meets it again", j.FirstToTell("waiting", limit("spare", 61, 120, false)), false)
	start(t, j, tui).step(130, 140, "spare")
	want(t, "a limit after an answer", j.FirstToTell("waiting", limit("spare", 150, 200, false)), true)
	want(t, "with no journal", Journal("").FirstToTell("waiting", limit("main", 0, 900, true)), true)
}

func TestWatchLimitsSeesAnotherWrappersLimit(t *testing.T) {
	j := newJournal(t)
	seen := make(chan string, 100)
	go j.WatchLimits(t.Context(), func() { seen <- limitsAt(j, 0) })
	want(t, "at first", <-seen, "")
	start(t, j, tui).shareLimits([]status.Limit{limit("main", 0, 900, true)})
	for <-seen != "main 900" {
	}
}
