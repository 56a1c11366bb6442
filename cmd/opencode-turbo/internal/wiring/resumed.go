package wiring

import "github.com/opencode-turbo/opencode-turbo/recover/status"

// RecordOutdated tells the journal of the turns that were not taken over because their sessions have had a newer prompt.
func (w *Wrapper) RecordOutdated(turns []status.Turn) {
	snapshot := w.Snapshot()
	for _, turn := range turns {
		if newest := snapshot.Session(turn.SessionID).PromptID; newest != "" && newest != turn.PromptID {
			w.journal.recorder.Outdated(turn, w.Now())
		}
	}
}
