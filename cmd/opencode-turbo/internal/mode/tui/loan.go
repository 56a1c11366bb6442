package tui

import (
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2/tuiplugin"
)

// copyDelay is how soon after a session has left the screen /new has copied its model.
const copyDelay = time.Second

// copiedLoan follows a fallback model from a session to the home screen. /new copies the model
// that the selector shows, and each session made there would take it for the user's own.
type copiedLoan struct {
	// shown is the newest Screen report. left is the one before the home screen, until its model shows there too.
	shown, left tuiplugin.Report
	leftAt      time.Time
	// lent has, by session, the loan that its selector last showed. The mark may be gone
	// by the time of /new, if the model was given back and the selector has not followed yet.
	lent map[string]tuiplugin.Swap
	// swap is set while the home screen's model is one that a wrapper had lent.
	swap tuiplugin.Swap
}

// see takes a Screen report.
func (c *copiedLoan) see(screen tuiplugin.Report, now time.Time) {
	// A selector with no model, as while the TUI loads the list of them again, is no choice of the user's.
	if screen.Model == (api.Model{}) {
		return
	}
	before := c.shown
	if c.shown = screen; screen.SessionID != "" {
		c.remember(screen)
		return
	}
	if before.SessionID != "" {
		c.left, c.leftAt = before, now
	}
	if c.left.SessionID != "" && c.left.Model == screen.Model && now.Sub(c.leftAt) < copyDelay {
		c.swap, c.left = c.lent[c.left.SessionID], tuiplugin.Report{}
	}
	if c.swap.Lent != screen.Model {
		c.swap = tuiplugin.Swap{}
	}
}

// remember notes the swap for the model that a session's selector shows.
func (c *copiedLoan) remember(screen tuiplugin.Report) {
	if c.lent == nil {
		c.lent = map[string]tuiplugin.Swap{}
	}
	if c.lent[screen.SessionID].Lent != screen.Model {
		c.lent[screen.SessionID] = swapFor(screen.Model, screen.Loan)
	}
}

// swapFor returns the swap that undoes a loan of that model, or none if the model is not lent.
func swapFor(model api.Model, loan *v2.Loan) tuiplugin.Swap {
	if loan == nil || loan.Version != v2.LoanVersion || !slices.ContainsFunc(loan.Lent, func(ref v2.ModelRef) bool { return ref.Model() == model }) {
		return tuiplugin.Swap{}
	}
	return tuiplugin.Swap{Lent: model, Own: loan.Own}
}
