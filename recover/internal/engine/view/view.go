// Package view turns what the engine knows of a job into the snapshots and records that displays show.
// It only reads. Its judgement is final: nothing after it decides again how a job stands.
package view

import (
	"cmp"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/moment"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/pkg/plural"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/policy"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine/track"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// backgroundTimeout is how long a job whose model has answered waits for commands in the
// background. A test run ends in that time and wakes the model. A development server never ends.
const backgroundTimeout = 2 * time.Minute

// Stage is as much of the engine's phase as shows.
type Stage int

const (
	// NoTurn is a session in which no turn is known.
	NoTurn Stage = iota
	// InTurn is a turn that is in OpenCode's hands.
	InTurn
	// CountingDown is a turn whose continuation is not yet due.
	CountingDown
	// Recovering is a turn on which a remedy is being carried out.
	Recovering
	// AwaitingSubagents is a turn that is continued once the subagents that we continued have ended.
	AwaitingSubagents
	// Ended is a turn for which nothing more is planned.
	Ended
)

// Job is a top-level session, with the engine's account of it.
type Job struct {
	*policy.Turn
	Stage Stage
	// Remedy is the one under way, or nil.
	Remedy *policy.Remedy
	// Ending and EndedAt are those of the newest end.
	Ending  policy.Ending
	EndedAt time.Time
	// WaitsEndAt is when some wrapper will end the turn's retry wait, or the zero time.
	WaitsEndAt time.Time
	// SubagentFailedAt is the end of the first subagent that waits to be resumed, or the zero time.
	SubagentFailedAt time.Time
	// Online means that no event can be missing.
	Online bool

	// The rest is as in status.Session.
	Backlog                                         []status.Prompt
	Foreign, Unprotected, Following, Old, Resumable bool
	Used                                            status.Used
	Memory                                          status.Memory
	Recoveries                                      int
	Latest                                          status.Recovery
}

// Status describes the job.
func (j Job) Status() status.Session {
	s, turn := j.Session, j.Session.Turn
	session := status.Session{
		ID: s.ID, Directory: s.Info.Directory, Title: s.Info.Title, Prompted: turn.Prompt.At, PromptID: turn.Prompt.ID,
		PromptText: turn.Prompt.Text, Used: j.Used, Backlog: slices.Clone(j.Backlog), Memory: j.Memory,
		Foreign: j.Foreign, Unprotected: j.Unprotected, Following: j.Following, Old: j.Old,
		Activity: j.activity(), Agent: s.Prompt.Agent,
		Model: j.shownModel(), OwnModel: j.OwnModel(), Models: slices.Clone(turn.Models),
		Cost: turn.Spent.Cost, TodosDone: turn.Todos.Done, Todos: turn.Todos.Total,
		Started: turn.Began, Ended: j.EndedAt, Recoveries: j.Recoveries, Latest: j.Latest, LastMessage: s.Position,
	}
	if s.InGoal() {
		session.Goal = status.Goal{Round: s.Goal.Round, MaxRounds: s.Goal.MaxRounds + j.Used.WaivedRounds}
	}
	session.SafeCause = cmp.Or(session.SafeCause, session.Cause)
	session.Resumable = j.Resumable && session.State != status.NeedsYou
	moved := j.LeftFor != nil || s.Models.Model != session.OwnModel
	if moved && session.Model != session.OwnModel && j.IsFallback(session.Model) {
		session.TookOver, session.OwnModelBack = "limit", j.OwnModelBack
		if j.LeftFor != nil {
			session.TookOver = j.LeftFor.Cause
		}
	}
	switch {
	case session.State == status.Done:
		session.Remarks = j.remarks()
	case session.State == status.Stopped:
		session.Refused = j.Ending.Refused
	}
	if warning := j.loopWarning(); warning != "" {
		session.Looping, session.Warning = true, warning
	} else if at, warning := j.nextStall(); j.Online && !at.IsZero() && !at.After(j.Now) {
		session.Stalled, session.Warning = true, warning
	}
	session.SubagentsHeard = s.Turn.Began
	for member := range s.Family() {
		if member == s {
			continue
		}
		session.SubagentIDs = append(session.SubagentIDs, member.ID)
		if member.End != nil {
			session.SubagentsHeard = moment.Later(session.SubagentsHeard, member.End.At)
		}
	}
	// A failure that we have yet to act on would be left to whoever takes the job over.
	if !j.SubagentFailedAt.IsZero() {
		session.SubagentsHeard = j.SubagentFailedAt.Add(-time.Millisecond)
	}
	return session
}

// shownModel returns the model that answers, is about to, or answered last.
func (j Job) shownModel() api.Model {
	var model api.Model
	switch s := j.Session; {
	case j.Remedy != nil:
		model = j.Remedy.NextModel
	case s.Working != nil:
		model = s.Working.Model
	case s.End != nil:
		model = s.End.Model
	}
	return cmp.Or(model, j.Session.Models.Model)
}

// shellsAwaitedUntil returns when a job counts as Done, if only commands that a model left in the background still run.
// Otherwise it returns the zero time.
func (j Job) shellsAwaitedUntil() time.Time {
	answered := j.Stage == Ended && j.Ending.State == status.Done && !j.Session.AnyInFamily((*track.Session).Running)
	if !answered || j.Session.GoalIs(fact.GoalActive) || len(j.backgroundShells()) == 0 {
		return time.Time{}
	}
	return j.EndedAt.Add(backgroundTimeout)
}

// NextChange returns when the job's status will next change with no new fact, or the zero time.
func (j Job) NextChange() time.Time {
	stallsAt, _ := j.nextStall()
	return moment.Earliest(stallsAt, j.shellsAwaitedUntil())
}

// loopWarning returns the words for a loop that one of the job's running sessions is in, or "".
func (j Job) loopWarning() string {
	for member := range j.Session.Family() {
		if warning := j.Of(member).LoopWarning(); warning != "" {
			return warning
		}
	}
	return ""
}

// nextStall returns when the job first counts as stalled if nothing changes, and the words for that. The time is zero for never.
func (j Job) nextStall() (at time.Time, warning string) {
	for member := range j.Session.Family() {
		if due, words := j.Of(member).NextStall(); moment.Earliest(at, due) != at {
			at, warning = due, words
		}
	}
	return at, warning
}

// remarks qualify a job that is Done.
func (j Job) remarks() (remarks []string) {
	s, turn := j.Session, &j.Session.Turn
	if j.Ending.Remark != "" {
		remarks = append(remarks, j.Ending.Remark)
	}
	// In plan mode the list is the plan, which is meant to be left open.
	if open := turn.Todos.Total - turn.Todos.Done; open > 0 && s.Prompt.Agent != "plan" {
		remarks = append(remarks, plural.Count(open, "todo", "todos")+" open")
	}
	failed := 0
	for member := range s.Family() {
		if member != s && j.Of(member).EndedBadly() && !turn.TimeOf(member.End).Before(turn.Began) {
			failed++
		}
	}
	if failed > 0 {
		remarks = append(remarks, plural.Count(failed, "subagent", "subagents")+" failed")
	}
	if s.Goal.State == fact.GoalPaused {
		remarks = append(remarks, "the goal is still paused")
	}
	if failed := len(j.Memory.FailedPrompts); failed > 0 {
		remarks = append(remarks, plural.Count(failed, "earlier prompt", "earlier prompts")+" failed")
	}
	for _, server := range turn.LostServers {
		remarks = append(remarks, "the MCP server "+server+" died")
	}
	if turn.Refusals > 0 {
		remarks = append(remarks, plural.Count(turn.Refusals, "permission", "permissions")+" refused")
	}
	if turn.RepeatedTools {
		remarks = append(remarks, "tools may have run twice")
	}
	if running := len(j.backgroundShells()); running > 0 {
		remarks = append(remarks, plural.Count(running, "command", "commands")+" still running")
	}
	return remarks
}
