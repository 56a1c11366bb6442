// Package recover resumes the turns of an OpenCode server that a provider
// failure ended, and moves to a fallback model on rate limits. Import it under
// another name, such as recovery, or it hides the builtin.
//
// It only ever appends: one continuation for each failure. Nothing is reverted,
// deleted or sent twice, and a turn that the user stopped stays stopped.
package recover

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// longestSleep bounds one timer. Timers stand still while a laptop sleeps, so a
// long wait looks at the wall clock this often.
const longestSleep = 5 * time.Second

// Options configure a Supervisor.
type Options struct {
	// Settings come from config.Load or config.Default.
	Settings config.Settings
	// Log gets each decision, and never a key or any conversation text. It may
	// be nil. Lines about fallback have the attribute fallback=true.
	Log *slog.Logger
	// Directory is a folder whose sessions may already be running. Those of
	// other folders are picked up at their next event.
	Directory string
	// LockDir holds the locks of servers that are not Private, one for each port.
	LockDir string
}

// Supervisor follows a server and recovers its sessions. Its methods are safe for concurrent use.
type Supervisor struct {
	options Options
	log     *slog.Logger
	started time.Time

	mu       sync.Mutex
	engine   *engine.Engine
	run      *run
	watchers map[chan struct{}]bool
}

// run is what one call of Run owns.
type run struct {
	ctx     context.Context
	fail    context.CancelCauseFunc
	client  *opencode.Client
	sharing Sharing
	timer   *time.Timer
	tasks   sync.WaitGroup
}

// New returns a Supervisor that leaves alone whatever failed before now.
func New(options Options) *Supervisor {
	return &Supervisor{
		options:  options,
		log:      cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		started:  time.Now().Round(0),
		engine:   engine.New(options.Settings),
		watchers: map[chan struct{}]bool{},
	}
}

// Run supervises the server until ctx ends, and then returns nil. It
// returns an error if a fault of its own has turned recovery off.
//
// It may be called again after it has returned, for a server that was restarted.
func (s *Supervisor) Run(parent context.Context, client *opencode.Client, sharing Sharing) error {
	ctx, fail := context.WithCancelCause(parent)
	defer fail(nil)
	r := &run{ctx: ctx, fail: fail, client: client, sharing: sharing}
	r.timer = time.AfterFunc(longestSleep, func() { s.step(engine.Tick{}) })
	s.locked(func() { s.run = r })

	r.spawn(func() { client.Follow(ctx, newFollower(s, r).handle) })
	<-ctx.Done()

	s.locked(func() { s.run = nil })
	r.timer.Stop()
	r.tasks.Wait()
	if parent.Err() != nil {
		return nil
	}
	err := context.Cause(ctx)
	s.log.Error("recovery is off", "reason", err)
	s.step(engine.LinkDown{Link: status.Unsupported, Problem: err.Error()})
	return err
}

// Snapshot returns the present state.
func (s *Supervisor) Snapshot() (snapshot status.Snapshot) {
	s.locked(func() { snapshot = s.engine.Snapshot(time.Now().Round(0)) })
	return snapshot
}

// Changes returns a channel that gets a value whenever the Snapshot may have
// changed, until ctx ends. A slow reader misses nothing but intermediate states.
func (s *Supervisor) Changes(ctx context.Context) <-chan struct{} {
	changes := make(chan struct{}, 1)
	changes <- struct{}{}
	s.locked(func() { s.watchers[changes] = true })
	context.AfterFunc(ctx, func() { s.locked(func() { delete(s.watchers, changes) }) })
	return changes
}

// Cancel drops the session's pending recovery, in every supervisor of the server.
func (s *Supervisor) Cancel(sessionID string) { s.step(engine.Cancel{SessionID: sessionID}) }

// RetryNow ends the session's countdown, or resumes its turn if that failed for good.
func (s *Supervisor) RetryNow(sessionID string) { s.step(engine.RetryNow{SessionID: sessionID}) }

// Crashed says, between two calls of Run, that the server died. The next call
// continues the turns that were running.
func (s *Supervisor) Crashed() { s.step(engine.Crashed{}) }

func (s *Supervisor) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// step gives the engine one input and starts the actions that follow from it.
func (s *Supervisor) step(input engine.Input) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.run
	if r != nil {
		defer r.contain()
	}
	now := time.Now().Round(0)
	for _, action := range s.engine.Step(now, input) {
		if decision, ok := action.(engine.Decision); ok {
			s.logDecision(decision)
		} else if r != nil {
			r.spawn(func() { s.perform(r, action) })
		}
	}
	for changes := range s.watchers {
		select {
		case changes <- struct{}{}:
		default:
		}
	}
	event, _ := input.(engine.Event)
	if _, delta := event.Body.(api.PartDelta); delta || r == nil {
		return
	}
	if deadline := s.engine.Deadline(); deadline.IsZero() {
		r.timer.Stop()
	} else {
		r.timer.Reset(min(deadline.Sub(now), longestSleep))
	}
}

func (r *run) spawn(task func()) {
	r.tasks.Go(func() {
		defer r.contain()
		task()
	})
}

// contain turns a panic into the end of this run, which leaves OpenCode running.
func (r *run) contain() {
	if fault := recover(); fault != nil {
		r.fail(fmt.Errorf("internal error: %v", fault))
	}
}
