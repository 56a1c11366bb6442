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
	// swap is set while the home screen's model is one that a wrapper had lent.
	swap tuiplugin.Swap
}

// see takes a Screen report. loanOf reads a session's mark.
func (c *copiedLoan) see(screen tuiplugin.Report, now time.Time, loanOf func(sessionID string) v2.Loan) {
	before := c.shown
	if c.shown = screen; screen.SessionID != "" {
		return
	}
	if before.SessionID != "" {
		c.left, c.leftAt = before, now
	}
	if c.left.SessionID != "" && c.left.Model == screen.Model && now.Sub(c.leftAt) < copyDelay {
		c.swap, c.left = swapFor(screen.Model, loanOf(c.left.SessionID)), tuiplugin.Report{}
	}
	if c.swap.Lent != screen.Model {
		c.swap = tuiplugin.Swap{}
	}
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
