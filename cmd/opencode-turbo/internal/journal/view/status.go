package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/journal"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// stateWidth holds the longest heading and a gap.
	stateWidth = 14
	// maxFinished is how many finished sessions are listed. A `serve` may have hundreds.
	maxFinished = 5
)

// Status lists the limited models and the sessions.
func (s Screen) Status(status journal.Status) string {
	var blocks []string
	if limits := s.limits(status.Limits); limits != "" {
		blocks = append(blocks, limits)
	}
	if len(status.Sessions) == 0 && status.Unwritable != nil {
		blocks = append(blocks, s.wrap("The journal cannot be written, so it is not known what runs.", 0)+"\n")
	} else if len(status.Sessions) == 0 {
		blocks = append(blocks, s.wrap("No wrapper has a session, and none was left unfinished in the last day.", 0)+"\n")
	}
	finished := 0
	for _, session := range status.Sessions {
		if !session.State.InTurn() && !session.State.NeedsUser() {
			if finished++; finished > maxFinished {
				continue
			}
		}
		// A command is never cut or wrapped, so that it can be copied whole.
		blocks = append(blocks, s.session(session)+"  "+s.paint(faint, session.OpenCommand(s.Home))+"\n")
	}
	if finished > maxFinished {
		blocks = append(blocks, s.paint(faint, fmt.Sprintf("and %d more done or stopped; --json lists all", finished-maxFinished))+"\n")
	}
	return strings.Join(blocks, "\n")
}

// limits has a line for each limited model.
func (s Screen) limits(limits []status.Limit) (text string) {
	for _, limit := range limits {
		until := "next tried at "
		if limit.Stated {
			until = "until "
		}
		until += s.clock(limit.Until, s.Now, "15:04") + " (in " + length(limit.Until.Sub(s.Now)) + ")"
		heading := s.paint(caution.Bold(true), s.pick("▒", "~")+" Limited")
		text += pad(heading, stateWidth) + s.wrapList(stateWidth, limit.Model.String(), limit.Cause, until) + "\n"
	}
	return text
}

func (s Screen) session(session journal.Session) string {
	age := span(s.Now.Sub(session.Since)) + " ago"
	if session.State == journal.Suspended {
		age = "" // nothing records when that began
	} else if session.State.InTurn() {
		age = "for " + span(s.Now.Sub(session.Since))
	}
	return pad(s.heading(session.State), stateWidth) + s.title(session.Turn, stateWidth) + "\n" +
		pad("  "+age, stateWidth) + s.wrapList(stateWidth, append(s.details(session.Turn), session.Model, where(session))...) + "\n"
}

// details say why a turn is in its state.
func (s Screen) details(turn journal.Turn) []string {
	details := []string{turn.Cause, turn.Warning, round(turn)}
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

// round says how far a goal has come.
func round(turn journal.Turn) string {
	switch {
	case turn.Round == 0:
		return ""
	case turn.MaxRounds == 0:
		return fmt.Sprint("goal round ", turn.Round)
	}
	return fmt.Sprintf("goal round %d/%d", turn.Round, turn.MaxRounds)
}

// where names the process that has a session, where the command that opens it is not the whole answer.
func where(session journal.Session) string {
	switch {
	case session.State == journal.Suspended:
		return ""
	case session.Wrapper.Mode == journal.Detached && (session.State.InTurn() || session.State == journal.Done):
		return "in the background"
	case session.OnlyInItsTerminal():
		return fmt.Sprintf("runs in another terminal (pid %d)", session.Wrapper.PID)
	}
	return ""
}

// Short counts sessions by state, in one plain line with no end. It is "" if there are none.
// It holds no title or folder, since tmux and shells run what they find in such a line.
func (s Screen) Short(status journal.Status) string {
	var order []journal.State
	counts := map[journal.State]int{}
	for _, session := range status.Sessions {
		if _, known := looks[session.State]; known && !slices.Contains(order, session.State) {
			order = append(order, session.State)
		}
		counts[session.State]++
	}
	var texts []string
	if status.Unwritable != nil {
		texts = append(texts, "journal unwritable")
	}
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
	return s.list(append([]string{nameOf(session.Turn), string(session.State)}, s.details(session.Turn)...)...)
}
