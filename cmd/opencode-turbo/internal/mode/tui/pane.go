package tui

import (
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/wiring"
	"github.com/opencode-turbo/opencode-turbo/pkg/pane"
	"github.com/opencode-turbo/opencode-turbo/ui"
)

func uiOptions(w *wiring.Wrapper, binary string, args []string) ui.Options {
	return ui.Options{
		Pane:       pane.Options{Path: binary, Args: args, Env: w.Env, In: w.Stdin, Out: w.Stdout, NoRow: !w.Settings().Status.Enabled},
		Supervisor: w.ForRow(), ASCII: w.Settings().Status.ASCII, Alerts: w.Alerts, OnTitle: w.Find,
		Fault: func(err error) { w.Log.Error("internal error", "reason", err) },
	}
}
