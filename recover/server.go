package recover

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/folder"
	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/opencode1"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/opencode2"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// startTimeout is how long a server may take to start before it counts as offline.
const startTimeout = 20 * time.Second

// server is what the driver needs of an OpenCode server.
type server interface {
	// awaitAdapter returns the adapter for the server once that has answered, or nil when ctx ends.
	awaitAdapter(ctx context.Context, failed func(error)) fact.Adapter
	Name() (name string, local bool)
	Paths(ctx context.Context, directory string) (home, resolved string, err error)
}

// adapters has the state of the adapter for each generation of OpenCode. What they know
// of the sessions outlives a connection, so that a turn can be continued after a crash.
type adapters struct {
	opencode1 *opencode1.State
	opencode2 *opencode2.State
}

func newAdapters(log *slog.Logger, started time.Time, report fact.Report) adapters {
	return adapters{opencode1.New(log, started, report), opencode2.New(log, started, report)}
}

// SetEnvironment gives the environment of the client whose jobs the supervisor answers for, as os.Environ
// would. OpenCode 2's background service runs a session's commands with its client's environment, and forgets
// that when it restarts. The supervisor then gives it again. Call this only for that service.
func (s *Supervisor) SetEnvironment(environ []string) {
	s.adapters.opencode2.SetEnvironment(v2.SessionEnvironment(environ))
}

// clientServer is a real server.
type clientServer struct {
	*opencode.Client
	adapters adapters
}

func (c *clientServer) awaitAdapter(ctx context.Context, failed func(error)) fact.Adapter {
	generation, err := c.Await(ctx, func(err error) bool {
		failed(err)
		return true
	})
	if err != nil {
		return nil
	}
	if generation == 1 {
		return c.adapters.opencode1.Connect(c.Client)
	}
	return c.adapters.opencode2.Connect(c.Client)
}

func (c *clientServer) Paths(ctx context.Context, directory string) (home, resolved string, err error) {
	return folder.Paths(ctx, c.Client, directory)
}

// linkWatch puts the loss of a connection into words for the displays.
type linkWatch struct {
	began time.Time
	// started means that the server may be starting just now, as we are.
	started bool

	mu            sync.Mutex
	everConnected bool
	problem       string
}

func (l *linkWatch) connected() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.everConnected, l.problem = true, ""
}

// lost returns the link's state after err, and whether that is news.
func (l *linkWatch) lost(err error) (down engine.LinkDown, changed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	down = engine.LinkDown{Link: status.Offline, Problem: "OpenCode's server cannot be reached"}
	mayBeStarting := !l.everConnected && now().Sub(l.began) < startTimeout
	switch {
	case errors.Is(err, opencode.ErrUnknownAPI):
		down = engine.LinkDown{Link: status.Unsupported, Problem: opencode.ErrUnknownAPI.Error()}
	case errors.Is(err, opencode.ErrUnauthorized):
		down.Problem = opencode.ErrUnauthorized.Error()
	case mayBeStarting && (l.started || errors.Is(err, context.DeadlineExceeded)):
		return down, false
	case errors.Is(err, opencode.ErrNoRelay):
		down.Problem = opencode.ErrNoRelay.Error() + "; --port brings recovery back"
	case errors.Is(err, v2.ErrNoService):
		down.Problem = v2.ErrNoService.Error()
	}
	changed, l.problem = down.Problem != l.problem, down.Problem
	return down, changed
}
