package tui

import (
	"context"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2/tuiplugin"
)

const (
	// copyDelay is how soon after a session has left the screen /new has copied its model.
	copyDelay = time.Second
	// loanReadTimeout is short because the plugin's other reports wait for that read.
	loanReadTimeout = 2 * time.Second
)

// copiedLoan follows a fallback model from a session to the home screen. /new copies the model
// that the selector shows, and each session made there would take it for the user's own.
type copiedLoan struct {
	// shown is the newest Screen report. left is the one before the home screen, until its model shows there too.
	shown, left tuiplugin.Report
	leftAt      time.Time
	// lent has, by session, the loan that its selector last showed. The mark may be out of reach by the
	// time of /new: the server is down, or the model was given back and the TUI has not heard of it.
	lent map[string]tuiplugin.Swap
	// swap is set while the home screen's model is one that a wrapper had lent.
	swap tuiplugin.Swap
}

// see takes a Screen report. loanOf reads a session's mark.
func (c *copiedLoan) see(screen tuiplugin.Report, now time.Time, loanOf func(sessionID string) v2.Loan) {
	// A selector with no model, as while the TUI loads the list of them again, is no choice of the user's.
	if screen.Model == (api.Model{}) {
		return
	}
	before := c.shown
	if c.shown = screen; screen.SessionID != "" {
		if before.SessionID != screen.SessionID || before.Model != screen.Model {
			c.lentIn(screen, loanOf)
		}
		return
	}
	if before.SessionID != "" {
		c.left, c.leftAt = before, now
	}
	if c.left.SessionID != "" && c.left.Model == screen.Model && now.Sub(c.leftAt) < copyDelay {
		c.swap, c.left = c.lentIn(c.left, loanOf), tuiplugin.Report{}
	}
	if c.swap.Lent != screen.Model {
		c.swap = tuiplugin.Swap{}
	}
}

// lentIn returns the swap for the model that a session's selector shows, and remembers it.
func (c *copiedLoan) lentIn(screen tuiplugin.Report, loanOf func(sessionID string) v2.Loan) tuiplugin.Swap {
	if c.lent == nil {
		c.lent = map[string]tuiplugin.Swap{}
	}
	if c.lent[screen.SessionID].Lent != screen.Model {
		c.lent[screen.SessionID] = swapFor(screen.Model, loanOf(screen.SessionID))
	}
	return c.lent[screen.SessionID]
}

// swapFor returns the swap that undoes a loan of that model, or none if the model is not lent.
func swapFor(model api.Model, loan v2.Loan) tuiplugin.Swap {
	if loan.Version != v2.LoanVersion || !slices.ContainsFunc(loan.Lent, func(ref v2.ModelRef) bool { return ref.Model() == model }) {
		return tuiplugin.Swap{}
	}
	return tuiplugin.Swap{Lent: model, Own: loan.Own}
}

func (l *listener) loanOf(ctx context.Context, sessionID string) v2.Loan {
	ctx, cancel := context.WithTimeout(ctx, loanReadTimeout)
	defer cancel()
	session, _ := l.server.Session(ctx, sessionID) // one that was deleted has no mark
	return session.Metadata.Loan
}
