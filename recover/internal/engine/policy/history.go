package policy

import (
	"slices"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/classify"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// A provider may reject a session's history, as for stale encrypted reasoning or too many images. Another model
// takes it. If that model compacts the session, what was rejected is gone, and the user's own model can go on.

// MendsHistory reports whether a remedy is to begin with such a compaction.
func (t *Turn) MendsHistory(r *Remedy) bool {
	leavesOwnModel := r.Purpose == Retry && r.FailedModel == t.OwnModel() && r.NextModel != r.FailedModel
	return r.Kind == classify.KindHistory && leavesOwnModel && t.mayMendHistory()
}

func (t *Turn) mayMendHistory() bool {
	catalog := t.catalog()
	return catalog != nil && catalog.CompactionMendsHistory && !catalog.ManualCompaction && !t.historyMended
}

// noteMending frees the user's own model once the history that it rejected has been compacted.
func (t *Turn) noteMending(step fact.StepEnded) {
	own := t.OwnModel()
	rejected := t.LeftFor != nil && t.LeftFor.Kind == classify.KindHistory
	switch {
	case step.Model == own:
		t.historyMended = false
	case step.Kind == fact.Compaction && rejected && t.mayMendHistory():
		t.barred = slices.DeleteFunc(t.barred, func(model api.Model) bool { return model == own })
		t.historyMended, t.OwnModelBack = true, t.Now
	}
}
