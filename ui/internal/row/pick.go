package row

import (
	"slices"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// promptDelay is the longest that a prompt takes from Enter to the server's event.
const promptDelay = 5 * time.Second

// Picker works out which session is on screen, from the window title and from
// when the user pressed Enter.
type Picker struct {
	// window is the window title. title is from the newest one that was not
	// empty: OpenCode empties it for Ctrl+Z and $EDITOR, and sets it again only
	// when the session changes.
	window string
	title  Title
	// entered is a press of Enter whose prompt has not been seen yet.
	entered time.Time
	// prompted is the session that the last prompt from this terminal went to.
	prompted string
}

// SetWindowTitle notes OpenCode's new window title.
func (p *Picker) SetWindowTitle(window string) {
	p.window = window
	if window == "" {
		return
	}
	title := ParseTitle(window)
	if title.Text != "" && title != p.title {
		p.entered, p.prompted = time.Time{}, ""
	}
	p.title = title
}

// Enter notes a press of that key.
func (p *Picker) Enter(at time.Time) { p.entered = at }

// Title returns the session's title in the newest window title that was not empty.
func (p *Picker) Title() Title { return p.title }

// Pick returns the session to show, which has no id if there is none. Unless it
// is sure that this is the one on screen, it returns a name for it too.
func (p *Picker) Pick(snapshot status.Snapshot) (session status.Session, name string) {
	p.findPrompted(snapshot)
	titled := p.title.Sessions(snapshot)
	if p.window != "" && len(titled) == 1 {
		return titled[0], ""
	}
	candidates := titled
	if p.title.Text == "" {
		candidates = slices.DeleteFunc(slices.Clone(snapshot.Sessions), func(s status.Session) bool { return s.Foreign || s.Old })
	}
	session = snapshot.Session(p.prompted)
	if session.ID == "" {
		if len(candidates) == 0 {
			return session, ""
		}
		own := slices.IndexFunc(candidates, func(s status.Session) bool { return !s.Foreign })
		session = candidates[max(own, 0)]
	}
	return session, nameAmong(session, titled)
}

// findPrompted looks for a session that may be on screen and was prompted just after Enter.
func (p *Picker) findPrompted(snapshot status.Snapshot) {
	if p.entered.IsZero() {
		return
	}
	for _, session := range snapshot.Sessions {
		delay := session.Prompted.Sub(p.entered)
		if delay >= 0 && delay <= promptDelay && p.mayBeOnScreen(session) {
			p.entered, p.prompted = time.Time{}, session.ID
			return
		}
	}
}

func (p *Picker) mayBeOnScreen(session status.Session) bool {
	switch {
	case p.window == "":
		// The user may have turned titles off, and be in any session.
		return true
	case p.title.Text == "":
		return !session.Foreign || untitled(session)
	}
	return p.title.names(session)
}

// untitled reports whether the session still has the title that OpenCode gives
// a new one. The window title is then the home screen's.
func untitled(session status.Session) bool {
	return session.Title == "" || strings.HasPrefix(session.Title, "New session - ")
}

// nameAmong adds the time of the prompt to a name that another session has too.
func nameAmong(session status.Session, others []status.Session) string {
	twin := func(other status.Session) bool { return other.ID != session.ID && other.Title == session.Title }
	if slices.ContainsFunc(others, twin) && !session.Started.IsZero() {
		return nameOf(session) + session.Started.Local().Format(" (15:04)")
	}
	return nameOf(session)
}
