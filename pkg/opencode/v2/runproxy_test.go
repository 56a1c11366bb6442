package v2

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
)

// rig is a proxy before a server that sends the events it is given. "" cuts its stream.
type rig struct {
	*testing.T
	proxy        *RunProxy
	server       *httptest.Server
	front        string
	events       chan string
	environments chan string
	stream       *bufio.Scanner
}

// newRig returns once the client follows the events and has prompted ses_1.
func newRig(t *testing.T) *rig {
	r := &rig{T: t, events: make(chan string, 16), environments: make(chan string, 4)}
	answers := map[string]string{
		"/api/info":                  `{"version":"2.2.5","pid":1}`,
		"/api/session/ses_1":         `{"data":{"id":"ses_1","location":{"directory":"/work"}}}`,
		"/api/session/ses_1/message": `{"cursor":{"next":"n"},"data":[{"finish":"stop","id":"2"},{"error":{"message":"cut"},"finish":"error","id":"1","new":true}]}`,
		"/api/permission/request":    `{"data":[{"id":"per_1"}]}`,
		"/api/form":                  `{"data":[{"id":"frm_1"}]}`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if _, password, _ := request.BasicAuth(); password != "server's" {
			t.Errorf("%s came with the password %q", request.URL, password)
		}
		w.Header().Set("Content-Type", "application/json")
		switch request.URL.Path {
		case "/api/event":
			for event := "server.connected"; event != ""; {
				kind, session, _ := strings.Cut(event, " ")
				fmt.Fprintf(w, "data: {\"type\":%q,\"data\":{\"sessionID\":%q}}\n\n", kind, session)
				w.(http.Flusher).Flush()
				select {
				case event = <-r.events:
				case <-request.Context().Done():
					return
				}
			}
		case "/api/session/ses_1/environment":
			body, _ := io.ReadAll(request.Body)
			r.environments <- string(body)
		default:
			io.WriteString(w, answers[request.URL.Path])
		}
	}))
	r.server = server
	t.Cleanup(server.Close)
	target := opencode.Server{URL: server.URL, Password: "server's"}
	client, _ := opencode.NewClient(target, nil)
	var err error
	r.proxy, err = On(client).NewRunProxy(t.Context(), RunOptions{Password: "client's", Environment: map[string]string{"A": "b"}, Prompting: func(string, string) {}})
	if err != nil {
		t.Fatal(err)
	}
	front := httptest.NewServer(r.proxy)
	t.Cleanup(front.Close)
	r.front = front.URL
	r.stream = bufio.NewScanner(r.call("GET", "/api/event", "client's").Body)
	r.wantEvents("server.connected")
	r.call("POST", "/api/session/ses_1/prompt", "client's")
	return r
}

func (r *rig) call(method, path, password string) *http.Response {
	request, _ := http.NewRequestWithContext(r.Context(), method, r.front+path, nil)
	request.SetBasicAuth("opencode", password)
	response, err := (&http.Client{Timeout: 20 * time.Second}).Do(request)
	if err != nil {
		r.Error(err)
		return &http.Response{Body: http.NoBody}
	}
	return response
}

func (r *rig) send(events ...string) {
	for _, event := range events {
		r.events <- event
	}
}

// wantEvents reads the client's next events, each of which must hold its text.
func (r *rig) wantEvents(wanted ...string) {
	r.Helper()
	for _, want := range wanted {
		for r.stream.Scan() && r.stream.Text() == "" {
		}
		if !strings.Contains(r.stream.Text(), want) {
			r.Fatalf("got the event %q, want %s", r.stream.Text(), want)
		}
	}
}

func TestOnlyTheLastEndReachesTheClient(t *testing.T) {
	for last, succeeded := range map[string]bool{"succeeded": true, "failed": false} {
		r := newRig(t)
		waited := make(chan int, 1)
		go func() { waited <- r.call("POST", "/api/experimental/session/ses_1/wait", "client's").StatusCode }()
		r.send("session.step.failed ses_1", "session.execution.interrupted ses_1", "session.execution.failed ses_2", "session.execution.started ses_1")
		r.wantEvents("ses_2", "started")
		r.send("session.execution."+last+" ses_1", "later")
		r.wantEvents("later")
		for !r.proxy.Answered() {
			time.Sleep(time.Millisecond)
		}
		select {
		case <-waited:
			t.Fatal("the wait was answered before Finish")
		case <-time.After(50 * time.Millisecond):
		}
		r.proxy.Finish(succeeded)
		r.wantEvents("session.execution." + last)
		if code := <-waited; code != http.StatusNoContent {
			t.Errorf("the wait was answered with %d", code)
		}
	}
}

func TestAStreamThatLagsDoesNotEndInAnEarlierFailure(t *testing.T) {
	r := newRig(t)
	r.proxy.Finish(true)
	r.send("session.execution.failed ses_1", "session.execution.started ses_1", "session.execution.succeeded ses_1")
	r.wantEvents("started", "succeeded")
}

func TestAGapLosesNoRequestAndNoEnvironment(t *testing.T) {
	r := newRig(t)
	r.send("")
	r.wantEvents(`{"type":"permission.asked","data":{"id":"per_1"}}`, `{"type":"form.created","data":{"form":{"id":"frm_1"}}}`, "server.connected")
	if count := len(r.environments); count != 2 {
		t.Fatalf("the environment was given %d times, want before the prompt and after the gap", count)
	}
	if got, want := <-r.environments, `{"variables":{"A":"b"}}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestMessagesLoseOnlyTheirErrors(t *testing.T) {
	got, _ := io.ReadAll(newRig(t).call("GET", "/api/session/ses_1/message", "client's").Body)
	if want := `{"cursor":{"next":"n"},"data":[{"finish":"stop","id":"2"},{"id":"1","new":true}]}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestInfoDoesNotWaitForTheServer(t *testing.T) {
	r := newRig(t)
	r.server.Listener.Close()
	r.server.CloseClientConnections()
	if got, _ := io.ReadAll(r.call("GET", "/api/info", "client's").Body); string(got) != `{"version":"2.2.5","pid":1}` {
		t.Errorf("got %s", got)
	}
}

func TestOnlyTheClientGetsIn(t *testing.T) {
	r := newRig(t)
	for _, password := range []string{"", "server's"} {
		if code := r.call("GET", "/api/info", password).StatusCode; code != http.StatusUnauthorized || !r.proxy.Refused() {
			t.Errorf("the password %q got %d", password, code)
		}
	}
}
