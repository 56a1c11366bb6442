package runproxy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
)

const (
	// keptEvents is how many events are kept after they were sent, in case the client lost them.
	keptEvents = 256
	// drainTimeout bounds the wait for a client that has printed nothing more.
	drainTimeout = 15 * time.Second
	// The pause before a cut doubles from firstCutDelay to longestCutDelay.
	firstCutDelay   = 10 * time.Millisecond
	longestCutDelay = time.Second
)

// feed is the /event stream that the client reads. It leaves out the session's idle
// events, at which the client stops reading, and the errors that were recovered.
//
// The client exits on its prompt's answer even if events are still unprinted. So
// the stream ends by being cut: the client connects again only when it has
// dealt with all that it got, and its Last-Event-ID says how much that was.
// It discards events that arrive together with the cut, hence a pause between them.
type feed struct {
	mu      sync.Mutex
	changed *sync.Cond
	// directory is the folder from which the session's events come.
	session, directory string
	// events[0] has the id first+1.
	events [][]byte
	first  int
	// printed are the parts and requests that the client has been given.
	printed map[string]bool
	// errors are held until it is known whether the turn went on; ended says that it went idle.
	errors   [][]byte
	ended    bool
	draining bool
	drained  chan struct{}
	cutDelay time.Duration
}

func newFeed() *feed {
	f := &feed{printed: map[string]bool{}, drained: make(chan struct{}, 1)}
	f.changed = sync.NewCond(&f.mu)
	return f
}

func (f *feed) update(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	f.changed.Broadcast()
}

func (f *feed) start(session string) { f.update(func() { f.session = session }) }

func (f *feed) sessionID() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.session
}

func (f *feed) folder() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.directory
}

// add takes one event of /global/event, with what it decodes to.
func (f *feed) add(data []byte, event v1.Event) {
	var envelope struct{ Payload json.RawMessage }
	if _, delta := event.Body.(v1.PartDelta); delta || json.Unmarshal(data, &envelope) != nil {
		return
	}
	f.update(func() {
		if f.session == "" || f.draining {
			return
		}
		if id := printedID(event); id != "" {
			if f.printed[id] {
				return
			}
			f.printed[id] = true
		}
		if event.SessionID == f.session {
			f.directory = event.Directory
			switch body := event.Body.(type) {
			case v1.SessionFailed:
				if !f.ended {
					f.errors = append(f.errors, envelope.Payload)
				}
				return
			case v1.StatusChanged:
				if body.Status.Running() {
					if !f.ended {
						f.events = append(f.events, f.errors...) // they did not end the turn
					}
					f.errors = nil
				}
				f.ended = !body.Status.Running()
				return
			}
		}
		f.events = append(f.events, envelope.Payload)
	})
}

// printedID names what the client prints or answers at this event, if anything.
func printedID(event v1.Event) string {
	switch body := event.Body.(type) {
	case v1.RequestAsked:
		return body.Request.ID
	case v1.PartUpdated:
		streamed := body.Part.Type == v1.PartText || body.Part.Type == v1.PartReasoning
		if !streamed || body.Part.Time.End != 0 {
			return body.Part.ID + string(body.Part.State.Status)
		}
	}
	return ""
}

// drain waits until the client has dealt with every event.
func (f *feed) drain(withErrors bool) {
	f.update(func() {
		f.draining = true
		if withErrors {
			f.events = append(f.events, f.errors...)
		}
	})
	select {
	case <-f.drained:
	case <-time.After(drainTimeout):
	}
}

func (f *feed) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	// The client doubles this delay at every cut and never resets it; only zero stays short.
	fmt.Fprint(w, "retry: 0\n\n")
	sent, _ := strconv.Atoi(r.Header.Get("Last-Event-ID"))
	for fresh := true; ; fresh = false {
		http.NewResponseController(w).Flush()
		batch, from := f.next(sent)
		if len(batch) == 0 && fresh {
			select {
			case f.drained <- struct{}{}:
			default:
			}
			return
		}
		if r.Context().Err() != nil {
			return
		}
		if len(batch) == 0 {
			time.Sleep(f.nextCutDelay())
			panic(http.ErrAbortHandler)
		}
		for i, event := range batch {
			fmt.Fprintf(w, "id: %d\ndata: %s\n\n", from+i+1, event)
		}
		sent = from + len(batch)
	}
}

func (f *feed) nextCutDelay() time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.cutDelay = min(max(2*f.cutDelay, firstCutDelay), longestCutDelay)
	return f.cutDelay
}

// next waits for events after the id sent. It returns none only when draining.
func (f *feed) next(sent int) (batch [][]byte, from int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for sent >= f.first+len(f.events) && !f.draining {
		f.changed.Wait()
	}
	from = min(max(sent, f.first), f.first+len(f.events))
	if old := from - f.first - keptEvents; old > 0 {
		f.events, f.first = f.events[old:], f.first+old
	}
	return f.events[from-f.first:], from
}
