package row

import (
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// Record returns the row as a record of the Program Status Protocol, which terminals show
// beside a tab. It is the zero value while the supervisor does not know how the job stands.
// Like a log, it has no command's arguments, and secrets are masked.
func Record(snapshot status.Snapshot, shownID string, now time.Time) ansi.ProgramStatus {
	if snapshot.Link != status.Online {
		return ansi.ProgramStatus{}
	}
	session := mostPressing(snapshot, snapshot.Session(shownID))
	record := ansi.ProgramStatus{App: "opencode", State: recordState(session)}
	if session.State == status.NeedsYou {
		record.Kind = ansi.ProgramStatusKindPermission
		if session.Question {
			record.Kind = ansi.ProgramStatusKindQuestion
		}
	}
	if session.ID != "" {
		record.Title, record.Message = nameOf(session), recordWords(session, now)
	}
	return record
}

// mostPressing returns a session that needs the user, or else one that runs, or else shown.
// Of equals it prefers shown. The row counts the other sessions, for which a record has no room.
func mostPressing(snapshot status.Snapshot, shown status.Session) status.Session {
	sessions := []status.Session{shown}
	for _, other := range snapshot.Sessions {
		if _, counts := standingOf(other); counts {
			sessions = append(sessions, other)
		}
	}
	if at := slices.IndexFunc(sessions, func(s status.Session) bool { return s.State == status.NeedsYou }); at >= 0 {
		return sessions[at]
	}
	return sessions[max(0, slices.IndexFunc(sessions, func(s status.Session) bool { return s.State.InTurn() }))]
}

func recordState(s status.Session) ansi.ProgramState {
	switch {
	case s.State == status.NeedsYou:
		return ansi.ProgramStateBlocked
	case s.State.InTurn():
		return ansi.ProgramStateWorking
	case s.Old: // terminals announce an end as news
		return ansi.ProgramStateIdle
	case s.State == status.Done:
		return ansi.ProgramStateDone
	case s.State == status.Failed, s.State == status.Unfinished:
		return ansi.ProgramStateError
	}
	return ansi.ProgramStateIdle
}

// recordWords returns the row's left end with no icon, and with nothing that changes by the second.
func recordWords(s status.Session, now time.Time) string {
	r, wait := Renderer{Still: true}, FirstWait(s.Activity)
	s.Activity = withoutCountdowns(s.Activity)
	pieces := r.left(View{Link: status.Online, Session: s}, now)
	if wait != nil && wait.Next.After(now) {
		pieces = append(pieces, piece{text: "next try at " + comingTime(wait.Next, now)})
	}
	_, words, _ := strings.Cut(r.join(cleaned(pieces)), " ")
	return words
}

func withoutCountdowns(a status.Activity) status.Activity {
	a.Next, a.Tools = time.Time{}, slices.Clone(a.Tools)
	for i, tool := range a.Tools {
		if tool.Subagent != nil {
			a.Tools[i].Subagent = new(withoutCountdowns(*tool.Subagent))
		}
	}
	return a
}
