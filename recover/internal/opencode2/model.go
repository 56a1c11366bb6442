package opencode2

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/folder"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// loanVersion is the version of the format of loan. A mark with another version is left alone.
const loanVersion = 1

// loan is the mark that says that a wrapper has switched a session's model. A
// switch is lasting, so the mark lets any wrapper undo it, also after a crash.
type loan struct {
	Version int `json:"version"`
	// Own is the model and variant that the user had chosen.
	Own modelRef `json:"own"`
	// Lent has the model that we put in its place. While we move from one fallback to the next it has both.
	Lent []modelRef `json:"lent"`
	// Switch is the id of the message that records our switch, once that is known.
	// A newer one is the user's choice, even if it is of the same model.
	Switch string `json:"switch,omitempty"`
}

// precedesSwitch reports whether this is the mark that is stored before a switch, and so names none yet.
func (l loan) precedesSwitch() bool { return l.Version == loanVersion && l.Switch == "" }

// ownModel returns the model that the user chose, and whether a wrapper has put another in its place.
func (s *session) ownModel() (own modelRef, borrowed bool) {
	mark := s.info.Metadata.Loan
	if mark.Version == loanVersion && slices.ContainsFunc(mark.Lent, s.model().same) && (mark.Switch == "" || mark.Switch == s.newestSwitch) {
		return mark.Own, true
	}
	return s.model(), false
}

// useModel has a session's next request go to a model. Zero means the one that it has.
func (a *adapter) useModel(ctx context.Context, s *session, wanted api.Model) error {
	id, now := s.info.ID, s.model()
	own, borrowed := s.ownModel()
	switch {
	case wanted == api.Model{} || wanted == now.model():
		return nil
	case borrowed && wanted == own.model():
		return a.giveBack(ctx, s)
	case own == modelRef{}:
		usual, err := folder.DefaultModel(ctx, a.client, s.info.Location.Directory)
		if err != nil || usual == wanted {
			return err
		}
		own = modelRef{ProviderID: usual.ProviderID, ID: usual.ModelID}
	}
	// The mark comes first, so that no switch is ever without one.
	lent := modelRef{ProviderID: wanted.ProviderID, ID: wanted.ModelID}
	mark := loan{Version: loanVersion, Own: own, Lent: []modelRef{lent}}
	if borrowed {
		mark.Lent = append(mark.Lent, now)
	}
	if err := setMark(ctx, a, id, loanKey, &mark); err != nil {
		return err
	}
	if err := a.postModel(ctx, id, lent); err != nil {
		return err
	}
	// The switch is done and can be undone without the rest, so a failure here is no failure of the command.
	record, err := a.newest(ctx, id, "model-switched")
	if err == nil && record.Model.same(lent) {
		err = setMark(ctx, a, id, loanKey, &loan{Version: loanVersion, Own: own, Lent: []modelRef{lent}, Switch: record.ID})
	}
	if err != nil {
		a.log.Info("the mark of a switch of model was not completed", "session", id, "reason", err)
	}
	return nil
}

// giveBack undoes our switch unless the user has picked a model since, and removes the mark.
func (a *adapter) giveBack(ctx context.Context, s *session) error {
	if s.info.Metadata.Loan.Version != loanVersion {
		return nil
	}
	if own, borrowed := s.ownModel(); borrowed {
		if err := a.postModel(ctx, s.info.ID, own); err != nil {
			return err
		}
	}
	return setMark[loan](ctx, a, s.info.ID, loanKey, nil)
}

func (a *adapter) postModel(ctx context.Context, id string, model modelRef) error {
	return a.send(ctx, postModel, id, map[string]modelRef{"model": model})
}

// switchModel moves the next try of a retry wait. That does not shorten the wait.
func (a *adapter) switchModel(ctx context.Context, id string, order fact.Switch) error {
	l, err := a.look(ctx, id)
	if err != nil {
		return err
	}
	if now := l.model().model(); l.phase != running || now != cmp.Or(order.From, now) && now != order.To {
		return fact.ErrMovedOn
	}
	return a.useModel(ctx, l.session, order.To)
}

// setMark sets one key of a session's metadata, or removes it if value is nil.
// It reads the other keys first, since OpenCode replaces the whole object.
func setMark[T any](ctx context.Context, a *adapter, id, key string, value *T) error {
	type document struct {
		Metadata map[string]json.RawMessage `json:"metadata"`
	}
	stored, err := get[document](ctx, a, getSession, id, nil)
	if err != nil {
		return err
	}
	if stored.Metadata == nil {
		stored.Metadata = map[string]json.RawMessage{}
	}
	if value == nil {
		delete(stored.Metadata, key)
	} else if stored.Metadata[key], err = json.Marshal(value); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return a.send(ctx, patchSession, id, stored)
}
