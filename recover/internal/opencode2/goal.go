package opencode2

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

const (
	// pauseTimeout is how long the end of a turn waits for the pause of its goal, which OpenCode announces just after it.
	pauseTimeout = 2 * time.Second
	// roundPages is the most pages of synthetic messages that are read to count a goal's rounds.
	roundPages = 20
	// usualMaxRounds is the limit in OpenCode 2.2. It stands in if a later version states none, since a limit of 0 would stop every goal.
	usualMaxRounds = 50
	// resumedWords are in the first message after "/goal resume", and nothing else marks it.
	resumedWords = "\nThe user resumed the goal.\n"
)

// roundKind says how a round of a goal came about.
type roundKind int

const (
	// noRound is a prompt that is no part of a goal.
	noRound roundKind = iota
	firstRound
	resumedRound
	nextRound
)

func roundOf(kind string, p v2.Payload) roundKind {
	switch {
	case p.Meta("source") != "goal":
		return noRound
	case kind == "user" || p.Description != "":
		return firstRound
	case strings.Contains(p.Text, resumedWords):
		return resumedRound
	}
	return nextRound
}

// rounds counts a goal's rounds by their messages. OpenCode's own count begins again at each resume, ours too.
type rounds struct {
	// count leaves out the first round of a new goal, as OpenCode does.
	count int
	// ourNote is the id of the note that a wrapper posts just before it resumes the goal, until the round comes.
	ourNote string
}

// take counts a prompt, and returns it with its author, which the message of a resumed round does not give.
func (r *rounds) take(p prompt) prompt {
	resumedByUs := p.round == resumedRound && r.ourNote != ""
	switch {
	case strings.HasSuffix(p.id, goalSuffix):
		r.ourNote = p.id
		return p
	case p.round == firstRound:
		r.count = 0
	case resumedByUs:
		r.count++
		p.by, p.typed = fact.ByRecovery, false
	case p.round == resumedRound:
		r.count = 1
	case p.round == nextRound:
		r.count++
	}
	if p.wakes {
		r.ourNote = ""
	}
	return p
}

// pauses has the reasons for a pause that can be told apart, by their first words.
var pauses = map[string]fact.GoalPause{
	"Paused by the user":                             fact.PausedByUser,
	"The session failed: ":                           fact.PausedByFailure,
	"Stopped by the user":                            fact.PausedByInterrupt,
	"The goal stopped after an error":                fact.PausedByReview,
	"The server restarted while the goal was active": fact.PausedByRestart,
}

func goalFact(goal v2.Goal, round int) fact.Goal {
	if goal.ID == "" {
		return fact.Goal{}
	}
	result := fact.Goal{ID: goal.ID, Round: max(round, 1), MaxRounds: cmp.Or(goal.MaxRounds, usualMaxRounds), ChangedAt: goal.UpdatedAt.Time()}
	switch goal.Status {
	case "active":
		result.State = fact.GoalActive
	case "complete":
		result.State = fact.GoalComplete
	default:
		result.State, result.Reason = fact.GoalPaused, goal.Reason
		for words, pause := range pauses {
			// The other reasons are the reviewer's, who may begin with the same words.
			if goal.Reason == words || pause == fact.PausedByFailure && strings.HasPrefix(goal.Reason, words) {
				result.Pause = pause
			}
		}
	}
	return result
}

func (s *session) goalIsActive() bool { return s.goal.Status == "active" }

func onGoalChanged(s *session, e *v2.Event) {
	// A read may have found a newer state while this event was held back.
	if goal := e.Data.Goal; goal.ID != s.goal.ID || goal.UpdatedAt >= s.goal.UpdatedAt {
		s.goal = goal
	}
}

// pauseDue returns until when the turn's end waits for the pause of its goal, or the zero time.
func (s *session) pauseDue() time.Time {
	pausesGoal := s.end.Outcome == fact.Failed || s.end.Outcome == fact.Stopped
	if s.phase != ended || !pausesGoal || !s.goalIsActive() {
		return time.Time{}
	}
	return s.end.At.Add(pauseTimeout)
}

// readGoal adds the session's goal to a reading. The server first loads the folder, which may be slow
// or fail, so a session with no recent round does not wait long for the answer, or need it.
func (a *adapter) readGoal(ctx context.Context, r *reading) (err error) {
	if r.info.ParentID != "" {
		return nil
	}
	briefly, cancel := context.WithTimeout(ctx, folderTimeout)
	defer cancel()
	if r.goal, err = a.api.Goal(briefly, r.info.Location.Directory, r.info.ID); err != nil {
		isRound := func(m v2.Message) bool { return roundOf(m.Type, m.Payload) != noRound }
		synthetic, listErr := a.readMessages(ctx, r.info.ID, "synthetic", newestPage, isRound)
		if !slices.ContainsFunc(slices.Concat(r.messages, synthetic), isRound) {
			return listErr
		}
		r.goal, err = a.api.Goal(ctx, r.info.Location.Directory, r.info.ID)
	}
	if err != nil || r.goal.ID == "" || len(r.messages) == 0 {
		return err
	}
	return a.readEarlierRounds(ctx, r)
}

// readEarlierRounds adds the synthetic messages from before those of a reading, back to the start of the goal.
func (a *adapter) readEarlierRounds(ctx context.Context, r *reading) error {
	startsGoal := func(m v2.Message) bool { return roundOf(m.Type, m.Payload) == firstRound }
	if slices.ContainsFunc(r.messages, startsGoal) {
		return nil
	}
	all, err := a.readMessages(ctx, r.info.ID, "synthetic", roundPages, startsGoal)
	for _, m := range all {
		isEarlier := m.Time.Created <= r.messages[0].Time.Created && !r.holds(m.ID)
		isOfThisGoal := m.Meta("goalID") == r.goal.ID || strings.HasSuffix(m.ID, goalSuffix)
		if isEarlier && isOfThisGoal {
			r.earlier = append(r.earlier, m)
		}
	}
	return err
}

// resumeGoal continues a turn by resuming its paused goal. That command takes no text
// and no id, so a note goes ahead of it, which also marks the round as ours.
func (w writer) resumeGoal(ctx context.Context, l look, order fact.Continue) error {
	if err := w.mayResume(l, order.After); err != nil {
		return err
	}
	goal, err := w.api.Goal(ctx, l.info.Location.Directory, w.id)
	if err != nil {
		return err
	}
	if goal.ID != order.GoalID || goal.Status != "paused" {
		return fact.ErrMovedOn
	}
	note, err := w.prepareContinuation(ctx, l, order.After+goalSuffix, order)
	if err != nil {
		return err
	}
	note.Resume = false
	err = w.post(ctx, note)
	if err == nil {
		err = w.stillWanted(l, order.After)
	}
	if err == nil {
		err = w.goalStillStands(goal)
	}
	if err == nil {
		err = w.api.ResumeGoal(ctx, w.id)
	}
	if err == nil {
		return nil
	}
	// The command also fails if another wrapper was first, whose round then takes the note.
	if now, readErr := w.api.Goal(ctx, l.info.Location.Directory, w.id); readErr == nil && now.ID == goal.ID && now.UpdatedAt != goal.UpdatedAt {
		return fact.ErrMovedOn
	}
	return errors.Join(err, w.withdraw(ctx))
}

// goalStillStands returns fact.ErrMovedOn if an event has changed the goal since it was read.
func (w writer) goalStillStands(read v2.Goal) (err error) {
	w.locked(func() {
		if known := w.known.goal; w.known.knowledge == current && (known.ID != read.ID || known.UpdatedAt > read.UpdatedAt) {
			err = fact.ErrMovedOn
		}
	})
	return err
}
