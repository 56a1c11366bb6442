package tui

import (
	"github.com/opencode-turbo/opencode-turbo/pkg/pane"
	"github.com/opencode-turbo/opencode-turbo/ui"
)

func (t *tui) uiOptions(args []string) ui.Options {
	display := t.Settings().Status
	return ui.Options{
		Pane:       pane.Options{Path: t.binary, Args: args, Env: t.Env, In: t.Stdin, Out: t.Stdout, NoRow: !display.Enabled, Session: t.session},
		Supervisor: t.ForRow(), Screen: &t.screen, ASCII: display.ASCII, Alerts: t.Alerts,
		Fault: func(err error) { t.Log.Error("internal error", "reason", err) },
	}
}

// show notes that OpenCode has this session on screen, or with "" none.
func (t *tui) show(sessionID string) {
	t.Show(sessionID)
	t.screen.Show(sessionID)
}

// suggest is show for a session that OpenCode may have left since. The row names it.
func (t *tui) suggest(sessionID string) {
	t.Show(sessionID)
	t.screen.Suggest(sessionID)
}
