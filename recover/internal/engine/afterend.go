package engine

import (
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/moment"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/policy"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/track"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// cutOffTimeout is how long a turn that only looks cut off is left to another OpenCode process that may be running it.
const cutOffTimeout = time.Hour

// tidyUp does what is left to do for a turn that has ended.
func (j *job) tidyUp() {
	// A subagent in the background has failed since the turn was judged.
	if j.ending.State == status.Done && len(j.waitingSubagents()) > 0 {
		j.becomeRunning()
		return
	}
	for member := range j.family() {
		if hasMark := member.Models.Borrowed || member.Models.StrayMark; !hasMark || member.needsItsModel() {
			continue
		}
		at := j.giveBackTime()
		j.wakeAt(at)
		if !j.e.now.Before(at) {
			member.giveBack()
		}
	}
	if j.watchedAfterEnd() && slices.ContainsFunc(j.Children, (*track.Session).Running) {
		j.watch()
	}
}

// needsItsModel reports whether a session of an ended job may yet have to ask the model that it has borrowed.
// A subagent may be resumed. A parent is woken by its subagent's result, which would meet the same limit again.
func (s *session) needsItsModel() bool {
	awaitsResult := slices.ContainsFunc(s.Children, (*track.Session).Running) && s.policy.OwnModelBack.After(s.e.now)
	return !s.settled() || s.Running() || s.RunsAbove() || awaitsResult && s.ending.State == status.Done
}

// watchedAfterEnd reports whether the subagents that work on in the background count as the job's running part.
// After a failure they are dealt with one by one, since a change of phase would have the failure judged again.
func (j *job) watchedAfterEnd() bool {
	return j.phase == ended && (j.ending.State == status.Done || j.ending.Decision == policy.TurnStopped)
}

// giveBackTime returns when this wrapper gives back the models that an ended job has
// borrowed. The one that borrowed them does so at once. If that has died or is suspended, any other does.
func (j *job) giveBackTime() time.Time {
	unheld := !j.e.part.ClaimsOnly || j.owner.lockIsFree()
	switch {
	case j.role().acts() && !j.old():
		return j.e.now
	case j.EndedAs(fact.CutOff):
		return j.endedAt.Add(cutOffTimeout)
	case j.Info.Countdown.MessageID == j.Position:
		return moment.Later(j.endedAt, j.Info.Countdown.Due.Time()).Add(followerGrace)
	case j.onScreen() && unheld && (j.old() || j.EndedAs(fact.Answered)):
		// No other wrapper is about to continue it, and the user may prompt at any moment.
		return j.e.now
	}
	// A switch after the end comes just before another wrapper's continuation.
	return moment.Later(j.endedAt, j.switchedAt).Add(followerGrace)
}

// giveBack returns the user's own model to a session that a fallback took it from, or removes a stray mark.
func (s *session) giveBack() {
	if s.giveBackAsked {
		return
	}
	if s.Models.Borrowed {
		s.e.emit(Decision{Message: "giving the user's model back", SessionID: s.ID, Model: s.Models.Own, Fallback: true})
	}
	s.giveBackAsked = true
	position := ""
	// Our events may lag behind the server, where the wrapper that acts has since gone on with the job.
	if !s.job().role().acts() {
		position = s.Position
	}
	s.startErrand(giveBackErrand, fact.GiveBack{Position: position})
}

// restoreModelAfterReset puts a running turn back on the user's model once that model's limit has reset.
func (j *job) restoreModelAfterReset() {
	reset := j.policy.OwnModelBack
	fallbackAnswers := j.Running() && j.Working.Model == j.Models.Model && j.Models.Borrowed
	if !fallbackAnswers || !j.role().acts() || reset.IsZero() {
		return
	}
	j.wakeAt(reset)
	if !j.e.now.Before(reset) {
		j.giveBack()
	}
}
