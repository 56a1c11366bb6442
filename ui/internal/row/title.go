package row

import (
	"slices"
	"strings"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// shortestCut is the fewest bytes that OpenCode leaves of a title that it cuts.
const shortestCut = 30

// Title is a session's title as the window title gives it. That is the only
// sign of which session OpenCode has on screen.
type Title struct {
	// Text is empty if the window title names no session.
	Text string
	// cut means that the session's title goes on after Text.
	cut bool
}

// ParseTitle reads a window title such as "OC | Fix the parser". OpenCode cuts
// a title of over 40 characters, in the middle of an emoji if need be.
func ParseTitle(window string) Title {
	text, named := strings.CutPrefix(window, "OC | ")
	if !named {
		return Title{}
	}
	text = Clean(text)
	for _, ellipsis := range []string{"…", "..."} {
		if start, cut := strings.CutSuffix(text, ellipsis); cut && len(start) >= shortestCut {
			return Title{Text: strings.TrimRight(start, "\uFFFD?"), cut: true}
		}
	}
	return Title{Text: text}
}

// Sessions returns those that have this title, or a subagent with it, in the snapshot's order.
func (t Title) Sessions(snapshot status.Snapshot) (sessions []status.Session) {
	for _, session := range snapshot.Sessions {
		if t.names(session) {
			sessions = append(sessions, session)
		}
	}
	return sessions
}

// Lacking reports whether the title may name a session that the snapshot does
// not have. A cut title always may, since another can differ past the cut.
func (t Title) Lacking(snapshot status.Snapshot) bool {
	return t.Text != "" && (t.cut || len(t.Sessions(snapshot)) == 0)
}

func (t Title) names(session status.Session) bool {
	return t.Text != "" && (t.matches(session.Title) || slices.ContainsFunc(session.SubagentTitles, t.matches))
}

func (t Title) matches(full string) bool {
	full = Clean(full)
	return full == t.Text || t.cut && strings.HasPrefix(full, t.Text)
}
