package tui

import (
	"path/filepath"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/mode/launch"
	"github.com/opencode-turbo/opencode-turbo/pkg/pane"
	"github.com/opencode-turbo/opencode-turbo/ui"
)

func uiOptions(w *launch.Wrapper, binary string, args []string) ui.Options {
	var warnings []string
	for _, problem := range w.Problems() {
		problem.File = filepath.Base(problem.File)
		warnings = append(warnings, problem.String())
	}
	return ui.Options{
		Pane:       pane.Options{Path: binary, Args: args, Env: w.Env, In: w.Stdin, Out: w.Stdout, NoRow: !w.Settings().Status.Enabled},
		Supervisor: w.Supervisor, ASCII: w.Settings().Status.ASCII, Warnings: warnings, Alerts: w.Alerts, OnTitle: w.Find,
		Fault: func(err error) { w.Log.Error("internal error", "reason", err) },
	}
}
