package v1

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// inMemory answers health checks, and gives each event stream to a function.
// It stands in for what the real server cannot be made to do.
type inMemory func(ctx context.Context, stream io.Writer)

func (serve inMemory) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Path == "/global/health" {
		return &http.Response{StatusCode: 200, Body: io.NopCloser(strings.NewReader(`{"version": "1.19.5"}`))}, nil
	}
	body, stream := io.Pipe()
	go func() {
		serve(r.Context(), stream)
		stream.CloseWithError(context.Cause(r.Context()))
	}()
	return &http.Response{StatusCode: 200, Body: body}, nil
}

// follow returns the first n events.
func follow(t *testing.T, n int, log io.Writer, serve inMemory) (events []Event) {
	client := On(opencode.NewClientOver("test", serve, slog.New(slog.NewTextHandler(log, nil))))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	client.Follow(ctx, func(event Event) {
		if events = append(events, event); len(events) == n {
			cancel()
		}
	})
	return events
}

func send(stream io.Writer, kind, properties string) {
	fmt.Fprintf(stream, "data: {\"directory\": \"/p\", \"payload\": {\"type\": %q, \"properties\": %s}}\r\n\r\n", kind, properties)
}

func TestSilenceReconnects(t *testing.T) {
	for _, heartbeat := range []string{`data: {"payload": {"type": "server.heartbeat"}}`, ": heartbeat"} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			events := follow(t, 3, io.Discard, func(ctx context.Context, stream io.Writer) {
				send(stream, "server.connected", "{}")
				if time.Since(start) == 0 {
					time.Sleep(29 * time.Second)
					fmt.Fprint(stream, heartbeat+"\n\n")
				}
				<-ctx.Done()
			})
			lost, again := events[1].Body.(Disconnected), events[2].Body.(Connected)
			if took := time.Since(start).Truncate(time.Second); !strings.Contains(lost.Err.Error(), "heartbeat has stopped") || took != 59*time.Second || again.LastHeard.Sub(start) != 29*time.Second {
				t.Errorf("after %s: %+v, %+v", took, lost, again)
			}
		})
	}
}

func TestOddEventsAreSkipped(t *testing.T) {
	var log strings.Builder
	delta := func(text string) string {
		return `{"sessionID": "s", "partID": "p", "field": "text", "new": [], "delta": "` + text + `"}`
	}
	long := strings.Repeat("x", 100_000)
	events := follow(t, 3, &log, func(ctx context.Context, stream io.Writer) {
		send(stream, "session.future", `{"sessionID": "s", "info": 3}`)
		send(stream, "session.status", `{"sessionID": "s", "status": {"type": "future"}}`)
		fmt.Fprint(stream, ": comment\n\ndata: {broken\n\n")
		send(stream, "message.part.delta", delta(strings.Repeat("x", 64<<20)))
		send(stream, "message.part.delta", delta(long))
		send(stream, "message.part.updated", `{"part": {"sessionID": "s", "state": {"metadata": {"sessionId": 7}}, "tool": "plugin"}}`)
		<-ctx.Done()
	})
	want := []Event{
		{Body: Connected{Version: "1.19.5"}},
		{Directory: "/p", SessionID: "s", Body: PartDelta{PartID: "p", Text: long}},
		{Directory: "/p", SessionID: "s", Body: PartUpdated{Part: Part{SessionID: "s", Tool: "plugin"}}},
	}
	if difference := cmp.Diff(want, events); difference != "" {
		t.Errorf("%.2000s", difference)
	}
	if strings.Count(log.String(), "over 64 MiB") != 1 {
		t.Errorf("the log is %q", &log)
	}
}

func TestAMarkKeepsOtherMetadata(t *testing.T) {
	var patched []byte
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPatch {
			patched, _ = io.ReadAll(r.Body)
		}
		fmt.Fprint(w, `{"metadata": {"theirs": [1]}}`)
	}))
	defer server.Close()
	transport, _ := opencode.NewClient(opencode.Server{URL: server.URL}, nil)
	err := On(transport).AnnounceCancel(t.Context(), "/p", "s", api.Cancel{MessageID: "m", At: 5})
	if want := `{"metadata":{"opencodeTurboCancel":{"messageID":"m","at":5},"theirs":[1]}}`; err != nil || string(patched) != want {
		t.Errorf("patched %s: %v", patched, err)
	}
}
