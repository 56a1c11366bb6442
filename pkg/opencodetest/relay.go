package opencodetest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

// Relay stands between a client and a Server, to break the event stream and
// to see what the client writes.
type Relay struct {
	// URL is the address to give the client.
	URL    string
	server *httptest.Server

	mu      sync.Mutex
	down    bool
	streams []*breakable
	prompts map[string][]time.Time
	writes  []string
}

// NewRelay starts a relay on loopback.
func NewRelay(to *Server) *Relay {
	target, _ := url.Parse(to.URL)
	relay := &Relay{prompts: map[string][]time.Time{}}
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy.ModifyResponse = func(response *http.Response) error {
		relay.mu.Lock()
		defer relay.mu.Unlock()
		if path := response.Request.URL.Path; path != "/global/event" && path != "/api/event" {
			return nil
		}
		if relay.down {
			return io.ErrClosedPipe
		}
		stream := &breakable{ReadCloser: response.Body, relay: relay}
		relay.streams, response.Body = append(relay.streams, stream), stream
		return nil
	}
	routes := http.NewServeMux()
	routes.Handle("/", proxy)
	prompted := func(w http.ResponseWriter, r *http.Request) {
		arrived := time.Now()
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		var message struct{ NoReply bool }
		if json.Unmarshal(body, &message) != nil || !message.NoReply {
			relay.mu.Lock()
			relay.prompts[r.PathValue("id")] = append(relay.prompts[r.PathValue("id")], arrived)
			relay.mu.Unlock()
		}
		proxy.ServeHTTP(w, r)
	}
	routes.HandleFunc("/session/{id}/prompt_async", prompted)
	routes.HandleFunc("/api/session/{id}/synthetic", prompted)
	relay.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			relay.mu.Lock()
			relay.writes = append(relay.writes, r.Method+" "+r.URL.Path)
			relay.mu.Unlock()
		}
		routes.ServeHTTP(w, r)
	}))
	relay.URL = relay.server.URL
	return relay
}

// Cut ends the event streams and refuses new ones until Mend. Other calls go through.
func (r *Relay) Cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.down = true
	for _, stream := range r.streams {
		stream.Close()
	}
	r.streams = nil
}

// Mend lets new event streams through again.
func (r *Relay) Mend() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.down = false
}

// Stall keeps the present event streams open and passes nothing more on.
func (r *Relay) Stall() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, stream := range r.streams {
		stream.stalled = true
	}
}

// Prompts returns when each of the client's prompts for a session arrived.
// It leaves out a message that starts no turn, such as the one that gives a model back on OpenCode 1.
func (r *Relay) Prompts(session string) []time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.prompts[session])
}

// Writes returns the method and path of each of the client's requests about a session, but for the GETs.
func (r *Relay) Writes(session string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.writes), func(write string) bool { return !strings.Contains(write, "/session/"+session) })
}

// Close stops the relay.
func (r *Relay) Close() {
	r.server.CloseClientConnections()
	r.server.Close()
}

type breakable struct {
	io.ReadCloser
	relay   *Relay
	stalled bool
}

func (b *breakable) Read(p []byte) (int, error) {
	for {
		n, err := b.ReadCloser.Read(p)
		b.relay.mu.Lock()
		stalled := b.stalled
		b.relay.mu.Unlock()
		if err != nil {
			return 0, io.EOF
		}
		if !stalled {
			return n, nil
		}
	}
}
