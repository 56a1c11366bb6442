package wiring

import (
	"log/slog"
	"path/filepath"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/journal"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/logfile"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/pkg/config"
)

// Inputs are all that a mode takes from outside. A test passes in its own.
type Inputs struct {
	process.System
	// Loaded has the settings as they were at the start.
	Loaded config.Loaded
	Log    *slog.Logger
	// FlushLog writes out the lines that are waiting.
	FlushLog func()
	Journal  journal.Journal
	// LockDir is as in recovery.Options.
	LockDir string
	// Toast, if set, is as in recovery.Options.
	Toast func(message string)
}

// UserInputs reads the user's settings, and names the user's log, journal and locks.
func UserInputs(system process.System) Inputs {
	inputs := Inputs{System: system, Loaded: config.Load(), Journal: journal.Default()}
	inputs.Log, inputs.FlushLog = logfile.Open(inputs.Loaded.Settings.Fallback.Logging)
	slog.SetDefault(inputs.Log) // for the packages that are given no log, and must not write on OpenCode's screen
	if data := logfile.DataDir(); data != "" {
		inputs.LockDir = filepath.Join(data, "turbo-locks")
	}
	return inputs
}
