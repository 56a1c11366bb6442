package engine

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// Snapshot returns the state at now. The engine never changes what it returns.
func (e *Engine) Snapshot(now time.Time) status.Snapshot {
	e.now = now
	snapshot := status.Snapshot{
		Link: e.link.state, LinkProblem: e.link.problem, Warnings: e.warnings(),
		Connected: e.link.everOpen, Following: e.part.Role == Follower, Steps: e.steps,
	}
	for _, s := range e.sessions {
		if s.topLevel() {
			snapshot.Sessions = append(snapshot.Sessions, e.status(s))
		}
	}
	slices.SortFunc(snapshot.Sessions, func(a, b status.Session) int {
		return cmp.Or(b.Prompted.Compare(a.Prompted), strings.Compare(a.ID, b.ID))
	})
	return snapshot
}

// status describes a top-level session.
func (e *Engine) status(s *session) status.Session {
	session := status.Session{
		ID: s.id, Directory: s.info.Directory, Title: s.info.Title, Prompted: s.promptedAt, PromptID: s.promptID,
		Foreign: e.role(s) == Bystander, Following: e.role(s) == Follower, Old: s.old(),
		Activity: e.activity(s), Agent: s.prompt.Agent,
		Model: s.shownModel(), OwnModel: e.ownModel(s), Models: slices.Clone(s.usedModels),
		Cost: s.cost, TodosDone: s.todos.Done, Todos: s.todos.Total,
		Started: s.began, Ended: s.endedAt, Recoveries: s.recoveries, Latest: s.latest, LastMessage: s.position,
	}
	session.SafeCause = cmp.Or(session.SafeCause, session.Cause)
	session.Resumable = e.resumable(s) && session.State != status.NeedsYou
	moved := s.leftFor != nil || s.models.Model != session.OwnModel
	if session.Model != session.OwnModel && moved && slices.Contains(e.settings.Fallback.Models, session.Model) {
		session.TookOver, session.OwnModelBack = "limit", s.ownBack
		if s.leftFor != nil {
			session.TookOver = s.leftFor.Cause
		}
	}
	switch {
	case session.State == status.Done, s.onlyShellsRemain():
		session.Remarks = e.remarks(s)
	case session.State == status.Stopped:
		session.Refused = s.ending.refused
	}
	if warning := s.loopWarning(); warning != "" {
		session.Looping, session.Warning = true, warning
	} else if warning = e.stallWarning(s); warning != "" {
		session.Stalled, session.Warning = true, warning
	}
	for member := range s.family() {
		if member != s {
			session.SubagentTitles = append(session.SubagentTitles, member.info.Title)
		}
	}
	return session
}

// shownModel returns the model that answers, is about to, or answered last.
func (s *session) shownModel() api.Model {
	var model api.Model
	switch {
	case s.plan != nil && s.phase != inspecting:
		model = s.plan.model
	case s.working != nil:
		model = s.working.Model
	case s.end != nil:
		model = s.end.Model
	}
	return cmp.Or(model, s.models.Model)
}
