package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/journal"
)

const (
	// stateWidth holds the longest heading and a gap.
	stateWidth = 14
	// maxFinished is how many finished sessions are listed. A `serve` may have hundreds.
	maxFinished = 5
)

// Status lists sessions, which are in the order of Journal.Status.
func (s Screen) Status(sessions []journal.Session) string {
	if len(sessions) == 0 {
		return "No wrapper has a session, and none was left unfinished in the last day.\n"
	}
	var blocks []string
	finished := 0
	for _, session := range sessions {
		if !session.State.InTurn() && !session.State.NeedsUser() {
			if finished++; finished > maxFinished {
				continue
			}
		}
		blocks = append(blocks, s.session(session))
	}
	if finished > maxFinished {
		blocks = append(blocks, s.paint(faint, fmt.Sprintf("and %d more done or stopped; --json lists all", finished-maxFinished))+"\n")
	}
	return strings.Join(blocks, "\n")
}

func (s Screen) session(session journal.Session) string {
	age := span(s.Now.Sub(session.Since)) + " ago"
	if session.State.InTurn() {
		age = "for " + span(s.Now.Sub(session.Since))
	}
	text := pad(s.heading(session.State), stateWidth) + s.title(session.Turn, stateWidth) + "\n" +
		pad("  "+age, stateWidth) + s.wrapList(stateWidth, append(s.details(session.Turn), session.Model, where(session))...) + "\n"
	// A command is never cut or wrapped, so that it can be copied whole.
	return text + "  " + s.paint(faint, session.OpenCommand(s.Home)) + "\n"
}

// details say why a turn is in its state.
func (s Screen) details(turn journal.Turn) []string {
	details := []string{turn.Cause, turn.Warning}
	if waits := turn.State == journal.Recovering || turn.State == journal.Retrying; waits && turn.Next.After(s.Now) {
		attempt := "next try"
		if turn.MaxAttempts > 0 && turn.Attempt > 0 {
			attempt = fmt.Sprintf("try %d/%d", turn.Attempt, turn.MaxAttempts)
		}
		left := turn.Next.Sub(s.Now)
		attempt += " in " + length(left)
		if left > time.Minute {
			attempt += " (" + s.clock(turn.Next, s.Now, "15:04") + ")"
		}
		details = append(details, attempt)
	}
	return append(details, turn.Remarks...)
}

// where names the process that has a session, where the command that opens it is not the whole answer.
func where(session journal.Session) string {
	switch {
	case session.OnlyInItsTerminal():
		return fmt.Sprintf("runs in another terminal (pid %d)", session.Wrapper.PID)
	case session.Live && session.State.InTurn() && session.Wrapper.Mode == journal.Detached:
		return "in the background"
	}
	return ""
}

// Short counts sessions by state, in one plain line with no end. It is "" if there are none.
// It holds no title or folder, since tmux and shells run what they find in such a line.
func (s Screen) Short(sessions []journal.Session) string {
	var order []journal.State
	counts := map[journal.State]int{}
	for _, session := range sessions {
		if _, known := looks[session.State]; known && !slices.Contains(order, session.State) {
			order = append(order, session.State)
		}
		counts[session.State]++
	}
	var texts []string
	for _, state := range order {
		word := string(state)
		if state == journal.NeedsYou && counts[state] > 1 {
			word = "need you"
		}
		texts = append(texts, fmt.Sprint(counts[state], " ", word))
	}
	return s.list(texts...)
}

// Standing says in one line how a session stands.
func (s Screen) Standing(session journal.Session) string {
	return s.list(append([]string{session.Title, string(session.State)}, s.details(session.Turn)...)...)
}
