package opencode2

import (
	"reflect"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/moment"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// told has the newest fact of each kind that describes a state and not an occurrence.
type told struct {
	described fact.Body
	model     fact.ModelSet
	goal      fact.Goal
	images    bool
	todos     fact.Todos
	requests  fact.NeedsAnswer
	shells    fact.Shells
	// progress is a Working, a WaitingToRetry or a TurnEnded.
	progress fact.Body
}

// changes returns the facts that the engine has not been told, and counts them as told.
func (s *session) changes(now time.Time) (changes []fact.Body) {
	info := s.info
	changes = ifChanged(changes, &s.told.described, fact.Body(fact.Described{
		ParentID: info.ParentID, Directory: info.Location.Directory, Title: info.Title,
		Undone: info.Revert != nil, Cancel: info.Metadata.Cancel, Countdown: info.Metadata.Countdown,
	}))
	own, borrowed := s.ownModel()
	changes = ifChanged(changes, &s.told.model, fact.ModelSet{
		Model: s.model().Model(), Own: own.Model(), Borrowed: borrowed, StrayMark: !borrowed && info.Metadata.Loan.PrecedesSwitch(),
	})
	for _, news := range s.news {
		if prompted, ok := news.(fact.Prompted); ok && !prompted.Queued {
			s.told.progress = nil
		}
	}
	changes, s.news = append(changes, s.news...), nil
	changes = ifChanged(changes, &s.told.goal, goalFact(s.goal, s.rounds.count))
	if s.images && !s.told.images {
		changes, s.told.images = append(changes, fact.HasImages{}), true
	}
	changes = ifChanged(changes, &s.told.todos, s.todos)
	changes = ifChanged(changes, &s.told.requests, s.needsAnswer())
	changes = ifChanged(changes, &s.told.shells, s.runningShells(now))
	if progress := s.progress(now); progress != nil && !sameEnd(progress, s.told.progress) {
		changes = ifChanged(changes, &s.told.progress, progress)
	}
	return changes
}

func ifChanged[T fact.Body](changes []fact.Body, told *T, now T) []fact.Body {
	if reflect.DeepEqual(*told, now) {
		return changes
	}
	*told = now
	return append(changes, now)
}

// sameEnd ignores the details in which a read of an end may differ from its event.
func sameEnd(a, b fact.Body) bool {
	first, firstIsEnd := a.(fact.TurnEnded)
	second, secondIsEnd := b.(fact.TurnEnded)
	return firstIsEnd && secondIsEnd && first.Position == second.Position && first.Outcome == second.Outcome
}

func (s *session) needsAnswer() (needs fact.NeedsAnswer) {
	// A stop drops a permission with no event.
	if s.phase == running {
		for _, r := range s.requests {
			needs.Requests = append(needs.Requests, r.Request)
		}
	}
	return needs
}

func (s *session) runningShells(now time.Time) (shells fact.Shells) {
	s.shells = slices.DeleteFunc(s.shells, func(sh shell) bool { return !sh.announceBy.IsZero() && !now.Before(sh.announceBy) })
	for _, sh := range s.shells {
		switch sh.kind {
		case forUser:
			shells.User = append(shells.User, sh.tool)
		case inBackground:
			sh.tool.Background = true
			shells.Background = append(shells.Background, sh.tool)
		}
	}
	return shells
}

// progress returns how the turn stands, or nil while there is nothing to say.
func (s *session) progress(now time.Time) fact.Body {
	step := s.step
	working := fact.Working{Position: s.position, Model: s.model().Model(), State: status.Waiting, Since: s.since}
	switch {
	case s.phase == ended && now.Before(s.announceBy) && s.told.progress == nil:
		// The engine has not heard that this subagent ran, and would take the job for over.
		return working
	case s.phase == ended && (s.position == "" || now.Before(s.announceBy) || now.Before(s.pauseDue())):
		return nil
	case s.phase == ended:
		end := s.end
		end.QueueWaits = len(s.linedUp) > 0
		return end
	case step == nil:
		return working
	case s.goalIsActive() && step.done && step.err.Type == "":
		// The goal's reviewer is asked next, which has no events.
		working.Reviewing = step.last() && step.compaction == ""
		return working
	case step.closing():
		return nil
	case step.wait != nil && now.Before(step.wait.Next):
		wait := *step.wait
		wait.Position = s.position
		return wait
	case step.wait != nil:
		// No event says that the next try has been sent.
		working.Since = step.wait.Next
		return working
	case step.done:
		return working
	}
	working.Model, working.StepBegan = step.model.Model(), step.began
	if s.info.Agent == "" {
		working.Agent = s.agent
	}
	working.State, working.Since, working.Tokens = step.state, step.since, step.written.Tokens()
	for _, c := range step.calls {
		if !c.ended {
			working.Tools = append(working.Tools, c.Tool)
		}
	}
	return working
}

// due returns when the session's facts will next change with no event, or the zero time.
func (s *session) due(now time.Time) (due time.Time) {
	consider := func(at time.Time) {
		if at.After(now) {
			due = moment.Earliest(due, at)
		}
	}
	if s.phase == starting || s.phase == suspended {
		consider(s.startBy)
	}
	if s.step != nil && s.step.wait != nil {
		consider(s.step.wait.Next)
	}
	consider(s.announceBy)
	consider(s.pauseDue())
	for _, sh := range s.shells {
		consider(sh.announceBy)
	}
	return due
}
