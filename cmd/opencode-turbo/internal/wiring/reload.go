package wiring

import (
	"cmp"
	"context"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/monitor"
	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
	"github.com/opencode-turbo/opencode-turbo/ui"
)

const (
	// reloadInterval is how often the settings files are looked at while a turn goes on.
	// Polling also follows folders that do not exist yet, and network drives.
	reloadInterval = 2500 * time.Millisecond
	// saveDelay is how long a file must stay the same before it is believed. Editors
	// empty or move a file as they save it, and for that moment it would read as the defaults.
	saveDelay = 300 * time.Millisecond
)

// reloadSettings applies each saved change of the settings files.
func (w *Wrapper) reloadSettings(ctx context.Context) {
	changes := w.Changes(ctx)
	w.pollSettings(ctx, func(seen string) {
		if len(monitor.OwnTurns(w.Snapshot())) == 0 {
			awaitSave(ctx, seen, changes)
		}
	})
}

// awaitSave waits until the folder of the settings file changes, or the supervisor does. It spares an
// idle wrapper the polling, which would be most of its CPU time. It returns at once if it cannot watch.
func awaitSave(ctx context.Context, seen string, changes <-chan struct{}) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return
	}
	defer watcher.Close()
	file := config.File()
	// The file is often a link into a folder of dotfiles.
	target, _ := filepath.EvalSymlinks(file)
	if watcher.Add(filepath.Dir(file)) != nil || watcher.Add(filepath.Dir(cmp.Or(target, file))) != nil || config.Stamp() != seen {
		return
	}
	select {
	case <-watcher.Events:
	case <-watcher.Errors:
	case <-changes:
	case <-ctx.Done():
	}
}

// pollSettings looks at the files again and again. rest may put a look off until their stamp is no longer the one seen.
func (w *Wrapper) pollSettings(ctx context.Context, rest func(seen string)) {
	applied := *w.loaded.Load()
	// The first look always reads the files, since they may have changed after the start-up read them.
	for seen := "not yet"; ctx.Err() == nil; {
		if monitor.Pause(ctx, reloadInterval); ctx.Err() == nil {
			rest(seen)
		}
		stamp := config.Stamp()
		if stamp == seen {
			continue
		}
		loaded := config.Load()
		monitor.Pause(ctx, saveDelay)
		if ctx.Err() != nil || config.Stamp() != stamp {
			continue
		}
		seen = stamp
		if breaksAFile(loaded, applied) {
			loaded.Settings = applied.Settings
			loaded.Problems[0].Cause = "edit not applied: " + loaded.Problems[0].Cause
		} else {
			applied = loaded
		}
		w.use(loaded)
	}
}

// breaksAFile reports whether a file that was in use can no longer be. One that
// has been faulty since the start does not hold up changes to the other.
func breaksAFile(loaded, applied config.Loaded) bool {
	return slices.ContainsFunc(loaded.Problems, func(problem config.Problem) bool {
		return !problem.Warning && !slices.ContainsFunc(applied.Problems, func(old config.Problem) bool {
			return !old.Warning && old.File == problem.File
		})
	})
}

// use puts settings in force, and reports the problems that are new.
func (w *Wrapper) use(loaded config.Loaded) {
	old := w.loaded.Swap(&loaded)
	changed := !reflect.DeepEqual(old.Settings, loaded.Settings)
	if !changed && slices.Equal(old.Problems, loaded.Problems) {
		return
	}
	if changed {
		w.Log.Info("settings reloaded", "models", loaded.Settings.Fallback.Models)
	}
	for _, problem := range loaded.Problems {
		if !slices.Contains(old.Problems, problem) {
			w.Log.Warn("settings", "problem", problem.String())
			if !w.hasRow.Load() {
				w.Say("%s", problem)
			}
		}
	}
	w.SetSettings(loaded.Settings) // this also redraws the row
}

// ForRow returns the supervisor with the settings' problems among its warnings, and with the limits
// that other wrappers have learned. From then on the problems are not written to standard error, which is OpenCode's screen.
func (w *Wrapper) ForRow() ui.Supervisor {
	w.hasRow.Store(true)
	return withProblems{w, new(sharedLimits)}
}

type withProblems struct {
	*Wrapper
	limits *sharedLimits
}

func (w withProblems) Snapshot() status.Snapshot {
	snapshot := w.Wrapper.Snapshot()
	var warnings []string
	for _, problem := range w.Problems() {
		problem.File = filepath.Base(problem.File)
		warnings = append(warnings, problem.String())
	}
	snapshot.Warnings = append(warnings, snapshot.Warnings...)
	snapshot.Limits = w.limits.with(snapshot.Limits)
	return snapshot
}

func (w withProblems) Changes(ctx context.Context) <-chan struct{} {
	return w.limits.follow(ctx, w.Wrapper)
}
