// Package wiring joins a supervisor to the settings, the log, the notices and the journal.
package wiring

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/awake"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
)

// tasks run in the background for as long as a Wrapper is open, in every mode.
// Close ends their context and waits for them, so each can look at the last snapshot.
var tasks = []func(*Wrapper, context.Context){
	(*Wrapper).watchForNotices,
	(*Wrapper).keepAwake,
	(*Wrapper).reloadSettings,
	(*Wrapper).resumeServe,
	(*Wrapper).keepJournal,
}

// Wrapper is what every supervised mode has: settings, a log, a supervisor and its notices.
type Wrapper struct {
	process.System
	*recovery.Supervisor
	// Mode names the mode, such as "tui" or "serve". Directory is as in recovery.Options.
	Mode, Directory string
	Log             *slog.Logger
	// Alerts are the notices for the terminal. They are dropped if nobody reads them.
	Alerts chan string
	// Close ends the tasks, and waits for the user's commands and the log. It may be called twice.
	Close func()

	loaded atomic.Pointer[config.Loaded]
	// hasRow says that a status row shows the settings' problems.
	hasRow atomic.Bool
	// commands are the user's notify.command, running.
	commands sync.WaitGroup
	journal  *journalLink
	// abandoned has the turns for which Abandon has sent its notice.
	abandoned sync.Map
}

// NewWrapper starts everything but the connection.
func NewWrapper(inputs Inputs, mode, directory string) *Wrapper {
	loaded, log := inputs.Loaded, inputs.Log
	w := &Wrapper{System: inputs.System, Mode: mode, Directory: directory, Log: log, Alerts: make(chan string, 4)}
	w.loaded.Store(&loaded)
	log.Info("opencode-turbo started", "mode", mode)
	if models := loaded.Settings.Fallback.Models; len(models) > 0 {
		log.Info("Fallback initialized", "models", models, "fallback", true)
	}
	for _, problem := range loaded.Problems {
		log.Warn("settings", "problem", problem.String())
	}
	options := recovery.Options{Settings: loaded.Settings, Log: log, Directory: directory, LockDir: inputs.LockDir, Toast: inputs.Toast, Unattended: mode == "run"}
	w.journal = newJournalLink(w, inputs.Journal)
	options.Record = w.journal.recorder.Record
	w.Supervisor = recovery.New(options)

	var stops []func()
	for _, task := range tasks {
		stops = append(stops, w.Background(func(ctx context.Context) { task(w, ctx) }))
	}
	w.Close = sync.OnceFunc(func() {
		for _, stop := range stops {
			stop()
		}
		w.commands.Wait()
		inputs.FlushLog()
	})
	return w
}

// keepAwake carries out recover.keepAwake.
func (w *Wrapper) keepAwake(ctx context.Context) {
	awake.Keep(ctx, w.States(), func() bool { return w.Settings().Recover.KeepAwake }, w.Log)
}

// Settings returns the settings in force.
func (w *Wrapper) Settings() config.Settings { return w.loaded.Load().Settings }

// Problems returns what is wrong with the settings files.
func (w *Wrapper) Problems() []config.Problem { return slices.Clone(w.loaded.Load().Problems) }

// SayProblems reports bad settings where there is no row.
func (w *Wrapper) SayProblems() {
	for _, problem := range w.Problems() {
		w.Say("%s", problem)
	}
}

// Background runs task until stop, which waits for it. A panic ends the task alone.
func (w *Wrapper) Background(task func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		defer func() {
			if fault := recover(); fault != nil {
				w.Log.Error("internal error", "reason", fault)
			}
		}()
		task(ctx)
	})
	return func() {
		cancel()
		running.Wait()
	}
}

// Supervise follows a server until stop.
func (w *Wrapper) Supervise(client *opencode.Client, sharing recovery.Sharing) (stop func()) {
	w.journal.follow(client, sharing)
	// Run logs its own fault, and puts it into the snapshot.
	return w.Background(func(ctx context.Context) { _ = w.Run(ctx, client, sharing) })
}
