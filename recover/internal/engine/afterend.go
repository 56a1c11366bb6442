package engine

import (
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// cutOffTimeout is how long a turn that only looks cut off is left to another OpenCode process that may be running it.
const cutOffTimeout = time.Hour

// tidyUp is what is left to do for a turn that has ended.
func (e *Engine) tidyUp(s *session) {
	if e.countdownMarked(s) && e.role(s) != Leader && e.settings.Recover.Enabled && !s.stoppedByUser {
		e.followMark(s)
		return
	}
	for member := range s.family() {
		if (member.models.Borrowed || member.models.StrayMark) && !member.running() && e.reached(s, e.giveBackTime(s)) {
			e.giveBack(member)
		}
	}
	if s.watchedAfterEnd() && slices.ContainsFunc(s.children, (*session).running) {
		e.watch(s)
	}
}

// watchedAfterEnd reports whether the subagents that work on in the background count as the turn's running part.
// After a failure they are dealt with one by one, since a change of phase would have the failure judged again.
func (s *session) watchedAfterEnd() bool {
	return s.phase == ended && (s.ending.state == status.Done || s.ending.decision == turnStopped)
}

// onlyShellsRemain reports whether the turn would be Done, but for commands that the model left in the background.
func (s *session) onlyShellsRemain() bool {
	return s.phase == ended && s.ending.state == status.Done && len(s.shells.Background) > 0 && !s.anyInFamily((*session).running)
}

// followMark shows the countdown that another wrapper has marked for the turn.
func (e *Engine) followMark(s *session) {
	p, _ := e.remedy(s)
	if p == nil {
		return
	}
	p.timing = asMarked
	e.becomeCountingDown(s, p)
	e.schedule(s)
	s.latest = status.Recovery{Activity: e.recovering(p, p.due), Model: p.model, Switch: p.model != s.models.Model}
	e.note(s, Decision{Message: "recovery planned by another wrapper"})
}

// giveBackTime returns when this wrapper gives back the models that an ended turn has
// borrowed. The one that borrowed them does so at once. If that has died, any other does.
func (e *Engine) giveBackTime(s *session) time.Time {
	switch {
	case e.acts(s) && !s.old():
		return e.now
	case s.end != nil && s.end.Outcome == fact.CutOff:
		return s.endedAt.Add(cutOffTimeout)
	case s.info.Countdown.MessageID == s.position:
		return latest(s.endedAt, s.info.Countdown.Due.Time()).Add(followerGrace)
	}
	return s.endedAt.Add(followerGrace)
}

// old reports whether the turn had ended before this wrapper began, and has been left alone.
func (s *session) old() bool { return s.phase == ended && s.end != nil && s.end.Old && !s.takenOver }
