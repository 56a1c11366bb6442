package opencode2

import (
	"cmp"
	"context"
	"slices"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// ownModel returns the model that the user chose, and whether a wrapper has put another in its place.
func (s *session) ownModel() (own v2.ModelRef, borrowed bool) {
	mark := s.info.Metadata.Loan
	if mark.Version == v2.LoanVersion && slices.ContainsFunc(mark.Lent, s.model().Same) && (mark.Switch == "" || mark.Switch == s.newestSwitch) {
		return mark.Own, true
	}
	return s.model(), false
}

// choice is the model that a session's next request is to go to. Zero means the one that it has.
type choice struct {
	model api.Model
	// variant does not count when we return to the user's own model, which gets the variant that it had.
	variant string
	// byUser means that the model and variant become the session's own.
	byUser bool
}

func (a *adapter) useModel(ctx context.Context, s *session, next choice) error {
	id, now, wanted := s.info.ID, s.model(), next.model
	lent := v2.ModelRef{ProviderID: wanted.ProviderID, ID: wanted.ModelID, Variant: next.variant}
	own, borrowed := s.ownModel()
	switch {
	case wanted == api.Model{}:
		return nil
	case next.byUser && (borrowed || !now.Same(lent)):
		if err := a.api.SetModel(ctx, id, lent); err != nil || !borrowed {
			return err
		}
		return v2.SetMark[v2.Loan](ctx, a.api, id, v2.LoanKey, nil)
	case borrowed && wanted == own.Model():
		return a.giveBack(ctx, s)
	case wanted == now.Model():
		return nil
	case own == v2.ModelRef{}:
		usual, err := a.api.DefaultModel(ctx, s.info.Location.Directory)
		if err != nil || usual == wanted {
			return err
		}
		own = v2.ModelRef{ProviderID: usual.ProviderID, ID: usual.ModelID}
	}
	// The mark comes first, so that no switch is ever without one.
	mark := v2.Loan{Version: v2.LoanVersion, Own: own, Lent: []v2.ModelRef{lent}}
	if borrowed {
		mark.Lent = append(mark.Lent, now)
	}
	if err := v2.SetMark(ctx, a.api, id, v2.LoanKey, &mark); err != nil {
		return err
	}
	if err := a.api.SetModel(ctx, id, lent); err != nil {
		return err
	}
	// The switch is done and can be undone without the rest, so a failure here is no failure of the command.
	record, err := a.api.NewestMessage(ctx, id, "model-switched")
	if err == nil && record.Model.Same(lent) {
		err = v2.SetMark(ctx, a.api, id, v2.LoanKey, &v2.Loan{Version: v2.LoanVersion, Own: own, Lent: []v2.ModelRef{lent}, Switch: record.ID})
	}
	if err != nil {
		a.log.Info("the mark of a switch of model was not completed", "session", id, "reason", err)
	}
	return nil
}

// giveBack undoes our switch unless the user has picked a model since, and removes the mark.
func (a *adapter) giveBack(ctx context.Context, s *session) error {
	if s.info.Metadata.Loan.Version != v2.LoanVersion {
		return nil
	}
	if own, borrowed := s.ownModel(); borrowed {
		if err := a.api.SetModel(ctx, s.info.ID, own); err != nil {
			return err
		}
	}
	return v2.SetMark[v2.Loan](ctx, a.api, s.info.ID, v2.LoanKey, nil)
}

// switchModel moves the next try of a retry wait. That does not shorten the wait.
func (a *adapter) switchModel(ctx context.Context, id string, order fact.Switch) error {
	l, err := a.look(ctx, id)
	if err != nil {
		return err
	}
	if now := l.model().Model(); l.phase != running || now != cmp.Or(order.From, now) && now != order.To {
		return fact.ErrMovedOn
	}
	return a.useModel(ctx, l.session, choice{model: order.To, variant: order.Variant})
}
