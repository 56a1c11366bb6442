package engine

import (
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// lostEventMargin is how long before the last event that we heard a lost one may have happened.
const lostEventMargin = 5 * time.Second

// link is the state of the connection.
type link struct {
	// state is Online only once what was missed has been read.
	state   status.Link
	problem string
	// open means that events flow, and everOpen that they have since the server started.
	open, everOpen bool
	// missedSince is the start of the gap before this connection.
	missedSince time.Time
	// afterCrash means that this connection is the first to a server that was restarted.
	afterCrash bool
	// caughtUp are the folders for which this connection has asked what was missed.
	caughtUp []string
}

func (e *Engine) online() bool { return e.link.state == status.Online }

func (e *Engine) connected(connected fact.Connected) {
	e.link = link{state: status.Connecting, open: true, everOpen: true, afterCrash: e.link.afterCrash}
	if !connected.LastHeard.IsZero() {
		e.link.missedSince = connected.LastHeard.Add(-lostEventMargin)
	}
	e.join()
	// A restarted server may offer other models, and the last run has given up its locks.
	clear(e.catalogAsked)
	for _, s := range e.sessions {
		s.jobIfTopLevel.owner.lockedPrompt = ""
	}
	for _, directory := range e.foldersInUse() {
		e.catchUp(directory)
	}
}

// join asks for the wrapper's role among those on the server.
func (e *Engine) join() {
	e.startErrand(errandKey{kind: joinErrand}, fact.Command{Directory: e.directory, Do: fact.Join{}})
}

// joined takes the server's name for the wrapper's own folder.
func (e *Engine) joined(directory string) {
	e.directory = directory
	if directory != "" && !slices.Contains(e.link.caughtUp, directory) {
		e.catchUp(directory)
	}
}

// catchUp reads what a folder's sessions did while we were not listening.
func (e *Engine) catchUp(directory string) {
	key := errandKey{kind: catchUpErrand, directory: directory}
	order := fact.CatchUp{Since: e.link.missedSince, AfterCrash: e.link.afterCrash}
	// One that never succeeded still has its own gap to read.
	if undone := e.errands[key]; undone != nil {
		before := undone.command.Do.(fact.CatchUp)
		order.Since, order.AfterCrash = before.Since, order.AfterCrash || before.AfterCrash
	}
	order.SkipOthers = e.skipsOthers() && order.Since.IsZero() && !order.AfterCrash
	for _, s := range e.sortedSessions() {
		if s.Info.Directory == directory && (!s.settled() || s.Running()) {
			order.Sessions = append(order.Sessions, s.ID)
			if !s.job().foreign() {
				order.Ours = append(order.Ours, s.ID)
			}
		}
	}
	e.startErrand(key, fact.Command{Directory: directory, Do: order})
	e.link.caughtUp = append(e.link.caughtUp, directory)
	// A fallback that is not offered is reported at the start.
	if directory == e.directory && len(e.policy.Settings.Fallback.All()) > 0 {
		e.readCatalog(directory)
	}
}

// goOnlineIfCaughtUp lets decisions go on once each read of the gap has been tried.
// One that failed is repeated meanwhile; the check before each write covers for it.
func (e *Engine) goOnlineIfCaughtUp() {
	if !e.link.open || e.online() {
		return
	}
	for key, errand := range e.errands {
		if (key.kind == joinErrand || key.kind == catchUpErrand) && errand.failures == 0 {
			return
		}
	}
	e.link.state, e.link.afterCrash = status.Online, false
	e.restartStallClocks()
}

func (e *Engine) disconnected() {
	e.link.open = false
	if e.online() {
		e.link.state = status.Offline
	}
	for _, errand := range e.errands {
		errand.ticket = 0
	}
	for _, s := range e.sortedSessions() {
		s.judgeAgainIfUncalled()
		s.wake = time.Time{}
		// A check from before a gap is not fresh after it.
		if s.phase == inspecting || s.phase == checking || s.phase == confirming {
			s.ticket = 0
		}
		if s.phase == confirming {
			s.plan.eventsMissed = true
		}
	}
}

func (e *Engine) linkDown(down LinkDown) {
	e.disconnected()
	e.link.state, e.link.problem = down.Link, down.Problem
}

// crashed marks the turns that died with OpenCode. They are decided after the
// catch-up from the new process, which shows how far they had come.
func (e *Engine) crashed() {
	e.disconnected()
	e.link = link{state: status.Connecting, afterCrash: true}
	for _, s := range e.sortedSessions() {
		s.LoseServer()
		switch s.phase {
		case idle, ended, countingDown, checking, standingBy:
			// OpenCode was not running the turn, so nothing was lost.
		default:
			s.lostServer()
		}
	}
}

func (s *session) lostServer() {
	if s.isSubagent() {
		s.becomeRunning()
		return
	}
	j := s.job()
	// The stop that Esc Esc asked for died with the server.
	j.stop.holds = j.stop.forbids(s.e.now)
	j.becomeRereading()
}

// restartStallClocks is for after a time in which a model could not have been heard.
func (e *Engine) restartStallClocks() {
	e.reviewAll = true
	for _, s := range e.sessions {
		s.ListeningSince = e.now
	}
}
