package opencode1

import (
	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// reportLoan says that the model is Borrowed, if a turn that we saw has ended on a fallback. While
// the turn runs it is not, since a note would make OpenCode ask the model once more.
func (t *translator) reportLoan(s *session, end fact.TurnEnded) {
	if s.owesModel() && !end.Old {
		t.reportModel(s, fact.ModelSet{Model: s.told.model.Model, Own: s.own.Model, Borrowed: true})
	}
}

// reportReturn says that a Borrowed model has been given back.
func (t *translator) reportReturn(s *session) {
	if s.told.model.Borrowed && !s.owesModel() && s.draft != nil && isNote(s.draft.Entry) {
		t.reportModel(s, fact.ModelSet{Model: s.own.Model, Own: s.own.Model})
	}
}

// owesModel reports whether the user would find the session on a model that a wrapper chose.
func (s *session) owesModel() bool {
	return s.info.ParentID == "" && s.draft != nil && s.own != v1.Choice{} && s.draft.Info.Asked.Model != s.own.Model
}

// giveBack returns the note that puts a session back on the user's own model.
func (t *translator) giveBack(id string) (v1.Prompt, error) {
	s := t.sessions[id]
	if s == nil || t.endedAt(id, s.position()) == nil || !s.owesModel() {
		return v1.Prompt{}, fact.ErrMovedOn
	}
	note := v1.GiveBack(s.position(), s.prompt.Info, s.own)
	s.sent = &sentPrompt{id: note.MessageID, agent: note.Agent, givesBack: s.own, copied: s.prompt.Info}
	return note, nil
}
