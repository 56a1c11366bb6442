package tui

import (
	"cmp"
	"fmt"
	"slices"
	"syscall"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/monitor"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/printed"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/pkg/redact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
	"github.com/opencode-turbo/opencode-turbo/ui"
)

const (
	// maxNamed is how many sessions the exit text names.
	maxNamed    = 3
	maxTitleLen = 40
)

// ownJobs returns the jobs that this wrapper has answered for: those that are yet
// to end, and those that have ended Failed or Unfinished.
func ownJobs(snapshot status.Snapshot) (going, undone []status.Session) {
	own := filter(snapshot.Sessions, func(s status.Session) bool { return !s.Old && !s.Foreign })
	going = filter(own, func(s status.Session) bool { return s.State.InTurn() })
	undone = filter(own, func(s status.Session) bool { return s.State == status.Failed || s.State == status.Unfinished })
	return going, undone
}

// leaveEnded says which jobs are unfinished now that their server has ended with the TUI.
func (t *tui) leaveEnded(result ui.Result) {
	cutOff, undone := ownJobs(t.Snapshot())
	t.sayUnfinished(append(cutOff, undone...))
	t.callBack(result, cutOff)
}

// leaveRunning says what becomes of the jobs on a server that outlives the TUI,
// when no process of ours takes them over.
func (t *tui) leaveRunning(result ui.Result, snapshot status.Snapshot) {
	snapshot.Sessions = filter(snapshot.Sessions, func(s status.Session) bool { return !s.Following && !snapshot.Following })
	going, undone := ownJobs(snapshot)
	// A countdown ends with us, and a turn with its server.
	drops := func(s status.Session) bool { return s.State == status.Recovering || !monitor.ServerAnswers(snapshot) }
	dropped := filter(going, drops)
	t.sayOfEach(slices.DeleteFunc(going, drops), func(s status.Session) string {
		return "goes on in the server, but will not be recovered if it fails. To look: " + printed.Open(t.call, s)
	})
	t.sayUnfinished(append(dropped, undone...))
	t.callBack(result, dropped)
}

func (t *tui) sayUnfinished(sessions []status.Session) {
	t.sayOfEach(sessions, func(s status.Session) string {
		return "is unfinished. To go on, press F5 in: " + printed.Open(t.call, s)
	})
}

// sayOfEach writes a line for each session: its name, and what words gives for it.
func (t *tui) sayOfEach(sessions []status.Session, words func(status.Session) string) {
	for _, session := range sessions[:min(len(sessions), maxNamed)] {
		name := cmp.Or(redact.Name(session.Title, session.PromptText), "New session")
		t.Say(`"%s" %s`, redact.Line(name, maxTitleLen), words(session))
	}
	if more := len(sessions) - maxNamed; more > 0 {
		t.Say("and %d more; see `opencode-turbo turbo status`", more)
	}
}

// callBack sends the failed notice for turns that end with the TUI, unless the user
// quit it and so has the exit text in front of them.
func (t *tui) callBack(result ui.Result, sessions []status.Session) {
	var reason string
	select {
	case received := <-t.signals:
		reason = "the terminal was closed"
		if received == syscall.SIGTERM {
			reason = "OpenCode was told to end"
		}
	default:
		if !process.IsTerminal(t.Stdin) {
			reason = "the terminal was closed"
		} else if result.Code != 0 {
			reason = fmt.Sprintf("OpenCode ended with code %d", result.Code)
		}
	}
	if reason != "" {
		defer t.Ring(t.Stdout)()
		t.Abandon(sessions, reason)
	}
}
