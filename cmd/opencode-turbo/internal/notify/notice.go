// Package notify calls the user back: it finds the moments that are worth it in
// a supervisor's snapshots, and tells the terminal or runs the user's command.
package notify

import (
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/redact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
	"github.com/opencode-turbo/opencode-turbo/ui"
)

// maxTitle and maxText bound, in characters, a session's title and each part of a message.
const maxTitle, maxText = 80, 200

// Event is the kind of a notice.
type Event string

// The events, as the user's command reads them.
const (
	Done       Event = "done"
	Failed     Event = "failed"
	Unfinished Event = "unfinished"
	NeedsYou   Event = "needs-you"
	Stalled    Event = "stalled"
	Looping    Event = "looping"
	Waiting    Event = "waiting"
	Fallback   Event = "fallback"
)

// ForTerminal reports whether the event is worth a bell. The others ask nothing
// of the user, and go to the user's command only.
func (e Event) ForTerminal() bool { return e != Waiting && e != Fallback }

// Notice is one call back. Its JSON is what the user's command reads, so it may only gain keys.
type Notice struct {
	Event     Event     `json:"event"`
	Message   string    `json:"message"`
	Title     string    `json:"title"`
	SessionID string    `json:"sessionID"`
	Directory string    `json:"directory"`
	Time      time.Time `json:"time"`
	// Models, Cost and Recoveries are those of the turn so far.
	Models     []string `json:"models"`
	Cost       float64  `json:"cost"`
	Recoveries int      `json:"recoveries"`
	// Echo means that another wrapper on this machine has the same notice, and runs the command.
	Echo bool `json:"-"`
	// Limit is what a notice of a wait or a fallback is about, if that is a model's limit.
	// Other jobs and other wrappers may meet it too, and the user is to hear of it once.
	Limit *status.Limit `json:"-"`
}

func newNotice(event Event, message string, session status.Session, now time.Time) Notice {
	notice := Notice{
		Event: event, Message: ui.Clean(message), Title: redact.Line(redact.Name(session.Title, session.PromptText), maxTitle),
		SessionID: session.ID, Directory: session.Directory, Time: now.Truncate(time.Second),
		Models: []string{}, Cost: session.Cost, Recoveries: session.Recoveries, Echo: session.Following,
	}
	for _, model := range session.Models {
		notice.Models = append(notice.Models, model.String())
	}
	// A fallback's notice goes out before its first request.
	if session.TookOver != "" && !slices.Contains(session.Models, session.Model) {
		notice.Models = append(notice.Models, session.Model.String())
	}
	return notice
}

// Abandoned is the notice for a turn that the wrapper leaves unfinished, which no snapshot will show.
func Abandoned(session status.Session, reason string) Notice {
	return newNotice(Failed, explain("Failed", reason), session, time.Now())
}

// explain appends each reason that is not empty, after a colon. Each is masked
// by itself, or a reason that ends in "key" would have the next one masked.
func explain(message string, reasons ...string) string {
	for _, reason := range reasons {
		if reason != "" {
			message += ": " + redact.Line(reason, maxText)
		}
	}
	return message
}
