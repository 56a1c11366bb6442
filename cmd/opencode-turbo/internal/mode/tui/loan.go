package tui

import (
	"context"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/monitor"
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
	// loan is set while the home screen's model is one that a wrapper had lent.
	loan v2.Loan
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
		c.loan, c.left = loanOf(c.left.SessionID), tuiplugin.Report{}
	}
	if _, lent := c.markFor(screen.Model); !lent {
		c.loan = v2.Loan{}
	}
}

// markFor returns the mark for a new session with that model, and whether it needs one.
func (c *copiedLoan) markFor(model api.Model) (v2.Loan, bool) {
	lent := slices.ContainsFunc(c.loan.Lent, func(ref v2.ModelRef) bool { return ref.Model() == model })
	mark := v2.Loan{Version: v2.LoanVersion, Own: c.loan.Own, Lent: []v2.ModelRef{{ProviderID: model.ProviderID, ID: model.ModelID}}}
	return mark, lent && c.loan.Version == v2.LoanVersion
}

func (l *listener) loanOf(ctx context.Context, sessionID string) v2.Loan {
	ctx, cancel := context.WithTimeout(ctx, loanReadTimeout)
	defer cancel()
	session, _ := l.server.Session(ctx, sessionID) // one that was deleted has no mark
	return session.Metadata.Loan
}

// markLoan marks a new session's model as lent, so that the user's own comes back after its turn.
// It waits for the turn to begin: an idle session gets its model back at once, and the TUI would then switch it again.
func (l *listener) markLoan(ctx context.Context, sessionID string, mark v2.Loan) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for ctx.Err() == nil && l.Snapshot().Session(sessionID).Prompted.IsZero() {
		monitor.Pause(ctx, lookInterval)
	}
	if err := v2.SetMark(ctx, l.server, sessionID, v2.LoanKey, &mark); err != nil {
		l.Log.Warn("a new session keeps the fallback model", "session", sessionID, "reason", err)
	}
}
