package tui

import (
	"cmp"
	"fmt"
	"syscall"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/monitor"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/pkg/redact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
	"github.com/opencode-turbo/opencode-turbo/ui"
)

const (
	// exitWindow is how long before its exit OpenCode may have stopped a turn on its way out.
	exitWindow = 4 * time.Second
	// maxNamed is how many sessions the exit text names.
	maxNamed    = 3
	maxTitleLen = 40
)

// unfinishedLine is the exit text for a turn that has lost its server. It keeps
// --standalone, or its command would start OpenCode 2's shared service, which
// takes up the turns that other private servers are running.
func (t *tui) unfinishedLine() string {
	command := "opencode-turbo"
	if t.call.On("standalone") {
		command += " --standalone"
	}
	return "%s is unfinished. To go on: " + command + " -s %s, then F5"
}

// leaveEnded says which turns are unfinished now that their server has ended with the TUI.
func (t *tui) leaveEnded(result ui.Result) {
	var cutOff, unfinished []status.Session
	for _, session := range t.Snapshot().Sessions {
		stoppedByExit := session.State == status.Stopped && t.Now().Sub(session.Ended) < exitWindow
		switch {
		case session.Old, session.Foreign:
		case session.State.InTurn(), stoppedByExit:
			cutOff = append(cutOff, session)
		case session.State == status.Failed, session.State == status.Unfinished:
			unfinished = append(unfinished, session)
		}
	}
	t.sayOfEach(append(cutOff, unfinished...), t.unfinishedLine())
	t.callBack(result, cutOff)
}

// leaveRunning says what becomes of the turns on a server that outlives the TUI,
// when no process of ours takes them over.
func (t *tui) leaveRunning(result ui.Result, snapshot status.Snapshot) {
	var running, dropped, unfinished []status.Session
	for _, session := range snapshot.Sessions {
		switch {
		case session.Old, session.Foreign, session.Following, snapshot.Following:
		case session.State == status.Recovering, session.State.InTurn() && !monitor.ServerAnswers(snapshot):
			dropped = append(dropped, session)
		case session.State.InTurn():
			running = append(running, session)
		case session.State == status.Failed, session.State == status.Unfinished:
			unfinished = append(unfinished, session)
		}
	}
	t.sayOfEach(running, "%s (%s) goes on in the server, but will not be recovered if it fails")
	t.sayOfEach(append(dropped, unfinished...), "%s is unfinished. To go on, open it with -s %s and press F5")
	t.callBack(result, dropped)
}

// sayOfEach writes a line for each session. format takes its title and its id.
func (t *tui) sayOfEach(sessions []status.Session, format string) {
	for _, session := range sessions[:min(len(sessions), maxNamed)] {
		t.Say(format, nameOf(session), session.ID)
	}
	if more := len(sessions) - maxNamed; more > 0 {
		t.Say("and %d more; see `opencode-turbo turbo status`", more)
	}
}

func nameOf(session status.Session) string {
	return fmt.Sprintf(`"%s"`, redact.Line(cmp.Or(session.Title, "New session"), maxTitleLen))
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
