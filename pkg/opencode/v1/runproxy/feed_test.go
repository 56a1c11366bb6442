package runproxy

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
)

// readFeed connects once, and returns what was sent and whether a cut ended it.
func readFeed(feed http.Handler, lastEventID string) (stream string, cut bool) {
	request := httptest.NewRequest("GET", "/event", nil)
	request.Header.Set("Last-Event-ID", lastEventID)
	response := httptest.NewRecorder()
	defer func() { stream, cut = response.Body.String(), recover() == http.ErrAbortHandler }()
	feed.ServeHTTP(response, request)
	return
}

func TestFeedDrainsToAClientThatLosesEventsAtACut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		feed := newFeed()
		feed.start("ses_1")
		for _, name := range []string{"first", "last"} {
			feed.add(fmt.Appendf(nil, `{"payload":%q}`, name), v1.Event{})
		}
		drained := false
		go func() {
			feed.drain(false)
			drained = true
		}()
		synctest.Wait()

		// The client keeps coming back without the last event.
		for _, milliseconds := range []time.Duration{10, 20, 40, 80, 160, 320, 640, 1000, 1000} {
			connected := time.Now()
			stream, cut := readFeed(feed, "1")
			if want := "retry: 0\n\nid: 2\ndata: \"last\"\n\n"; stream != want || !cut {
				t.Fatalf("got %q, cut: %t; want %q and a cut", stream, cut, want)
			}
			if pause, want := time.Since(connected), milliseconds*time.Millisecond; pause != want {
				t.Errorf("the cut came after %s, want %s", pause, want)
			}
		}
		if synctest.Wait(); drained {
			t.Fatal("drained before the client had the last event")
		}

		if stream, cut := readFeed(feed, "2"); cut || strings.Contains(stream, "data:") {
			t.Errorf("a client that has everything got %q, cut: %t", stream, cut)
		}
		if synctest.Wait(); !drained {
			t.Error("not drained although the client has everything")
		}
	})
}
