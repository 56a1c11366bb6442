// Package recover resumes the turns of an OpenCode server that a provider
// failure ended, and moves to a fallback model when one is unusable. It works
// with OpenCode 1 and 2. Import it under another name, such as recovery, or it
// hides the builtin.
//
// It only ever appends: one continuation for each failure. Nothing in a session's
// history is reverted, deleted or stored twice, and a turn that the user stopped stays stopped.
package recover

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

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
	// LockDir holds the locks of servers that are not Private, one for each server.
	LockDir string
	// Record, if set, gets the story of each turn that the supervisor answers
	// for. It must return at once, and must not call the Supervisor.
	Record func(status.Event)
	// Toast, if set, shows short notices inside OpenCode in place of the server. It must not call the Supervisor.
	Toast func(message string)
	// Unattended means that no user answers permissions, as in `opencode run`.
	// A turn that a refusal ends is then Unfinished, and not Stopped.
	Unattended bool
}

// Supervisor follows a server and recovers its sessions. Its methods are safe for concurrent use.
type Supervisor struct {
	options  Options
	log      *slog.Logger
	adapters adapters

	mu     sync.Mutex
	engine *engine.Engine
	run    *run
	// watchers has, for each reader of changes, whether more text from a model is one.
	watchers map[chan struct{}]bool
}

// New returns a Supervisor that leaves alone whatever failed before now.
func New(options Options) *Supervisor {
	s := &Supervisor{
		options:  options,
		log:      cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		engine:   engine.New(options.Settings, options.Directory),
		watchers: map[chan struct{}]bool{},
	}
	s.adapters = newAdapters(s.log, now(), s.report)
	if options.Unattended {
		s.step(engine.Unattended{})
	}
	return s
}

// Run supervises the server until ctx ends, and then returns nil. It
// returns an error if a fault of its own has turned recovery off.
//
// It may be called again after it has returned, for a server that was restarted.
func (s *Supervisor) Run(ctx context.Context, client *opencode.Client, sharing Sharing) error {
	return s.drive(ctx, &clientServer{Client: client, adapters: s.adapters}, sharing)
}

// Snapshot returns the present state.
func (s *Supervisor) Snapshot() (snapshot status.Snapshot) {
	s.locked(func() { snapshot = s.engine.Snapshot(now()) })
	return snapshot
}

// Changes returns a channel that gets a value whenever the Snapshot may have
// changed, and is closed when ctx ends. A slow reader misses nothing but intermediate states.
func (s *Supervisor) Changes(ctx context.Context) <-chan struct{} { return s.watch(ctx, true) }

// States returns the same snapshots for a reader that needs no token counts. Its Changes
// leave out those in which a model has only written more text, so the reader sleeps through a stream.
func (s *Supervisor) States() status.Source { return states{s} }

type states struct{ *Supervisor }

func (s states) Changes(ctx context.Context) <-chan struct{} { return s.watch(ctx, false) }

func (s *Supervisor) watch(ctx context.Context, wantsText bool) <-chan struct{} {
	changes := make(chan struct{}, 1)
	changes <- struct{}{}
	s.locked(func() { s.watchers[changes] = wantsText })
	context.AfterFunc(ctx, func() {
		s.locked(func() { delete(s.watchers, changes) })
		close(changes)
	})
	return changes
}

// Cancel drops the session's pending recovery, in every supervisor of the server.
func (s *Supervisor) Cancel(sessionID string) { s.step(engine.Cancel{SessionID: sessionID}) }

// Stop is Cancel, and also interrupts the session's turn if that is running.
func (s *Supervisor) Stop(sessionID string) { s.step(engine.Stop{SessionID: sessionID}) }

// GiveUp is Stop on the wrapper's own account, as at a deadline. The job ends as Unfinished, with that cause.
func (s *Supervisor) GiveUp(sessionID, cause string) {
	s.step(engine.Stop{SessionID: sessionID, GivenUp: cause})
}

// RetryNow ends the session's countdown, retry wait or stall, or continues its turn if that did not finish.
// It takes on a job that is Unprotected.
func (s *Supervisor) RetryNow(sessionID string) { s.step(engine.RetryNow{SessionID: sessionID}) }

// RetryOn is RetryNow on a model that the user has picked, which becomes the session's own, with that variant.
// The model that the session already has counts as a pick only with a variant.
func (s *Supervisor) RetryOn(sessionID string, model api.Model, variant string) {
	s.step(engine.RetryNow{SessionID: sessionID, Picked: model, Variant: variant})
}

// Crashed says, between two calls of Run, that the server died. The next call
// continues the turns that were running.
func (s *Supervisor) Crashed() { s.step(engine.Crashed{}) }

// Claim makes the supervisor act for the job of one prompt on a Shared server, until that job ends.
// The prompt may be yet to come, or may have failed already. With no promptID it claims
// the job that goes on in the session, and the session's next prompt.
func (s *Supervisor) Claim(sessionID, promptID string) {
	s.step(engine.Claim{SessionID: sessionID, PromptID: promptID})
}

// Unclaim takes back a Claim with no promptID, if its prompt has not come.
func (s *Supervisor) Unclaim(sessionID string) { s.step(engine.Unclaim{SessionID: sessionID}) }

// Show says which session is on the user's screen, or with "" that none is. The session is brought into the
// snapshot as it stands. If it has a job whose wrapper has died, and that still runs or counts down, that is taken over.
func (s *Supervisor) Show(sessionID string) { s.step(engine.Show{SessionID: sessionID}) }

// Turn names a job that another supervisor has left behind.
type Turn = status.Turn

// TakeOver makes the supervisor act for a turn from before it began: it follows one
// that runs, takes up a countdown, and continues one that failed or that a crash cut off.
// The caller must know that nobody else runs or supervises the turn. It may be called before Run.
func (s *Supervisor) TakeOver(turn Turn) { s.step(engine.TakeOver(turn)) }

// SetSettings replaces the settings, also for turns that are already waiting.
func (s *Supervisor) SetSettings(settings config.Settings) {
	s.locked(func() { s.options.Settings = settings })
	s.step(engine.Configured(settings))
}

func (s *Supervisor) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// now returns the wall-clock time, which goes on while a laptop sleeps.
func now() time.Time { return time.Now().Round(0) }
