package v2

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

func TestTimesAreOnOurClock(t *testing.T) {
	for _, ahead := range []time.Duration{0, time.Hour, -90 * time.Second} {
		began := time.Now()
		theirs := began.Add(ahead).UnixMilli()
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Date", time.Now().Add(ahead).UTC().Format(http.TimeFormat))
			if r.URL.Path == "/api/event" {
				fmt.Fprintf(w, "data: {\"created\": %d}\n\n", theirs)
				return
			}
			fmt.Fprintf(w, `{"version": "2.2.5", "data": {"time": {"created": %d}, "metadata": {"opencodeTurboCountdown": {"due": 5}}}}`, theirs)
		}))
		defer server.Close()
		client := On(opencode.NewMovingClient("test", 2, func() (opencode.Server, error) { return opencode.Server{URL: server.URL}, nil }, nil))
		var event Event
		ctx, stop := context.WithCancel(t.Context())
		client.Follow(ctx, opencode.Listener{Connected: func(opencode.Connected) {}, Event: func(data []byte) bool {
			event, _ = client.DecodeEvent(data)
			stop()
			return false
		}})
		session, err := client.Session(t.Context(), "ses_1")
		created := session.Time.Created
		if err != nil || created != event.Created || created.Time().Sub(began).Abs() > 30*time.Second || ahead == 0 && created != api.Millis(theirs) {
			t.Errorf("with a clock %s ahead, %s became %s and %s: %v", ahead, began, created.Time(), event.Created.Time(), err)
		}
		if session.Time.Idle != 0 || session.Metadata.Countdown.Due != 5 {
			t.Errorf("a time that is not the server's was moved: %+v", session)
		}
	}
}
