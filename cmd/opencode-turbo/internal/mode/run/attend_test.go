package run

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// stage plays the supervisor, the proxy and the client of a turn, and records what is asked of them.
type stage struct {
	http.Handler
	session    string
	clientCode int
	ended      chan struct{}

	mu       sync.Mutex
	snapshot status.Snapshot
	asked    []string
}

func (s *stage) record(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.asked = append(s.asked, what)
}

func (s *stage) show(snapshot status.Snapshot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.snapshot = snapshot
}

func (s *stage) Snapshot() status.Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.snapshot
}

func (s *stage) Changes(context.Context) <-chan struct{} { return nil }
func (s *stage) Session() string                         { return s.session }
func (s *stage) Answered() bool                          { return s.session != "" }
func (s *stage) Ended() <-chan struct{}                  { return s.ended }
func (s *stage) Code() int                               { return s.clientCode }

func (s *stage) Finish(succeeded bool) {
	s.record(fmt.Sprint("finish:", succeeded))
	close(s.ended)
}

func (s *stage) turn() *turn {
	return &turn{
		source: s, proxy: s, client: s, now: time.Now,
		cancel: func(string) { s.record("cancel") },
		giveUp: func(string, string) { s.record("give up") },
		interrupt: func(context.Context) error {
			s.record("interrupt")
			time.AfterFunc(time.Second, func() { s.show(doing(status.Activity{State: status.Stopped})) })
			return nil
		},
		endSupervision: func() { s.record("unsupervised:" + string(s.Snapshot().Session(s.session).State)) },
		abandon:        func(_ status.Session, reason string) { s.record("notice:" + reason) },
		flushNotices:   func() { s.record("flush") },
	}
}

func TestAttend(t *testing.T) {
	// The supervisor must see the turn's end before it is ended, since only then does it give the model back.
	const rest = " interrupt unsupervised:stopped interrupt"
	const stop, giveUp = "cancel" + rest, "give up" + rest
	working := status.Activity{State: status.Working}
	for _, c := range []struct {
		name       string
		activity   status.Activity
		clientCode int
		// happens is done a minute into the run.
		happens func(*stage, context.CancelCauseFunc)
		code    int
		asked   string
	}{
		{name: "done", activity: status.Activity{State: status.Done}, asked: "finish:true"},
		{name: "done, but the client objects", activity: status.Activity{State: status.Done}, clientCode: 1, code: 1, asked: "finish:true"},
		{name: "failed, though the client exits 0", activity: status.Activity{State: status.Failed}, code: 1, asked: "finish:false"},
		{name: "a wait beyond maxWaitMs has the snapshot's notice alone", activity: status.Activity{State: status.Failed, Next: noon}, code: 1, asked: "flush " + giveUp},
		{name: "the deadline", activity: working, code: 124, asked: "notice:late " + giveUp,
			happens: func(_ *stage, end context.CancelCauseFunc) { end(ending{outOfTime, 124, "late"}) }},
		{name: "SIGTERM", activity: working, code: 143, asked: stop,
			happens: func(_ *stage, end context.CancelCauseFunc) { end(ending{interrupted, 143, "interrupted"}) }},
		{name: "the client leaves early with 0", activity: working, code: 1, asked: stop,
			happens: func(s *stage, _ context.CancelCauseFunc) { close(s.ended) }},
		{name: "Ctrl-C reaches the client first", activity: working, clientCode: 1, code: 130, asked: stop,
			happens: func(s *stage, end context.CancelCauseFunc) {
				close(s.ended)
				time.Sleep(signalDelay / 2)
				end(ending{interrupted, 130, "interrupted"})
			}},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &stage{session: "ses_1", clientCode: c.clientCode, ended: make(chan struct{}), snapshot: doing(c.activity)}
				turn := s.turn()
				ctx, end := context.WithCancelCause(t.Context())
				defer end(nil)
				if c.happens != nil {
					time.AfterFunc(time.Minute, func() { c.happens(s, end) })
				}
				got, session, err := turn.attend(ctx)
				if asked := strings.Join(s.asked, " "); got.code != c.code || asked != c.asked || err != nil {
					t.Errorf("got code %d, %q, %v; want code %d, %q", got.code, asked, err, c.code, c.asked)
				}
				if session.State != c.activity.State {
					t.Errorf("the session is reported as %s", session.State)
				}
			})
		})
	}
}

func TestAttendLeavesBadArgumentsToTheClient(t *testing.T) {
	s := &stage{clientCode: 2, ended: make(chan struct{})}
	close(s.ended)
	if got, _, _ := s.turn().attend(t.Context()); got.code != 2 || got.reason != "" || len(s.asked) > 0 {
		t.Errorf("got %#v, and %q was asked", got, s.asked)
	}
}

func (*stage) Stop() {}
