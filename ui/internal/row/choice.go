package row

import (
	"cmp"
	"slices"

	"github.com/opencode-turbo/opencode-turbo/pkg/redact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// Choice says which session the row is about.
type Choice struct {
	// SessionID may be a subagent's, which stands for its top-level session.
	SessionID string
	// OnScreen means that OpenCode says it shows this session, or none if SessionID is "".
	// Otherwise "" stands for the newest session that is ours.
	OnScreen bool
}

// session returns the session to show, which has no id if there is none. Unless
// that is known to be the one on screen, it returns a name for it too.
func (c Choice) session(snapshot status.Snapshot) (session status.Session, name string) {
	at := slices.IndexFunc(snapshot.Sessions, func(s status.Session) bool {
		if c == (Choice{}) {
			return !s.Foreign && !s.Old
		}
		return s.ID == c.SessionID || slices.Contains(s.SubagentIDs, c.SessionID)
	})
	switch {
	case at < 0:
		return snapshot.Session(""), ""
	case c.OnScreen:
		return snapshot.Sessions[at], ""
	}
	return snapshot.Sessions[at], nameOf(snapshot.Sessions[at])
}

// nameOf returns a session's title, or what to call it until it has one.
func nameOf(session status.Session) string {
	return Clean(cmp.Or(redact.Name(session.Title, session.PromptText), "New session"))
}
