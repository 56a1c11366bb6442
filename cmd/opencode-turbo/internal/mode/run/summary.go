package run

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// closingLines are what a run says on standard error at its end. A turn that
// simply finished has none, and the reason for any other end comes last.
func closingLines(end ending, session status.Session, resume string, now time.Time) (lines []string) {
	if session.Recoveries > 0 || len(session.Models) > 1 || end.outcome == finished && len(session.Remarks) > 0 {
		lines = append(lines, summary(end, session, now))
	}
	if session.ID != "" && end.outcome != finished && end.outcome != interrupted {
		line := "to resume the session: " + resume
		if session.NextStep != "" {
			line += " (first " + session.NextStep + ")"
		}
		lines = append(lines, line)
	}
	if end.reason != "" {
		lines = append(lines, end.reason)
	}
	return lines
}

// summary returns a line such as "done in 4m2s with 2 recoveries; models: a/b, c/d; cost: $0.31".
func summary(end ending, session status.Session, now time.Time) string {
	line := "ended"
	if end.outcome == finished {
		line = "done"
	}
	if !session.Started.IsZero() {
		line += " in " + cmp.Or(session.Ended, now).Sub(session.Started).Round(time.Second).String()
	}
	if session.Recoveries == 1 {
		line += " with 1 recovery"
	} else if session.Recoveries > 1 {
		line += fmt.Sprintf(" with %d recoveries", session.Recoveries)
	}
	parts := append([]string{line}, session.Remarks...)
	if len(session.Models) > 1 {
		var names []string
		for _, model := range session.Models {
			names = append(names, model.String())
		}
		parts = append(parts, "models: "+strings.Join(names, ", "))
	}
	if session.Cost >= 0.005 {
		parts = append(parts, fmt.Sprintf("cost: $%.2f", session.Cost))
	}
	return strings.Join(parts, "; ")
}
