package wiring

import (
	"slices"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// Snapshot is the supervisor's, with each session as this mode judges it.
func (w *Wrapper) Snapshot() status.Snapshot {
	snapshot := w.Supervisor.Snapshot()
	snapshot.Sessions = slices.Clone(snapshot.Sessions)
	for i, session := range snapshot.Sessions {
		snapshot.Sessions[i] = judgedFor(w.Mode, session)
	}
	return snapshot
}

// judgedFor makes a turn Done for `run` if the model has finished and only shell commands remain in the
// background. A run does not wait for those, since a development server never ends. They stay in Tools.
func judgedFor(mode string, session status.Session) status.Session {
	atWork := func(tool status.Tool) bool { return !tool.Background || tool.Subagent != nil }
	if mode == "run" && session.State == status.UsingTools && !session.Ended.IsZero() && len(session.Tools) > 0 && !slices.ContainsFunc(session.Tools, atWork) {
		session.State = status.Done
	}
	return session
}
