package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const project = "/project"

func model(id string) api.Model {
	if id == "foreign" {
		return api.Model{ProviderID: "other", ModelID: id}
	}
	return api.Model{ProviderID: "test", ModelID: id}
}

// fakeServer is OpenCode as an adapter describes it. It holds the truth about
// each session, and queues the facts for each change. It guards nothing: whatever
// it is told to do it does, so that only the engine's own checks prevent harm.
type fakeServer struct {
	now      time.Time
	serial   int
	sessions map[string]*fakeSession
	// facts have happened and are yet to be delivered.
	facts []fact.Fact
	// peerFacts are those for a second wrapper, if the server hasPeer.
	peerFacts []fact.Fact
	hasPeer   bool
	// switches makes waits Switchable and a change of model lasting, as on OpenCode 2.
	switches bool
	// cascading is set while an interrupt passes down to the subagents.
	cascading bool
	// sluggish keeps a stored continuation from starting.
	sluggish bool
	// behind is how far its clock is behind the engine's, as the time of an end shows.
	behind  time.Duration
	catalog fact.Catalog
	// edited has, for each session, the time of the last prompt after which it changed files with no failure.
	edited map[*fakeSession]time.Time
}

type fakeSession struct {
	id              string
	info, described fact.Described
	models          fact.ModelSet
	prompt          fact.Prompted
	// step is set while the turn runs, and end once it has ended.
	step     *fact.Working
	wait     *fact.WaitingToRetry
	end      *fact.TurnEnded
	position string
	attempts int
	toolsRan bool
	shell    bool
	// storedAfter is the position whose continuation is stored and not yet answered.
	storedAfter string
	compacting  bool
	// nextText is that of the user's next prompt, and failed means that a turn has failed since the last.
	nextText string
	failed   bool
	// secret means that another process has written a prompt, of which no event will tell.
	secret       bool
	repeatsTools bool
	goal         fact.Goal
	// told means that a Tell waits in the inbox, and inBackground that the subagent's end wakes its parent.
	told, inBackground bool
	// userPromptID is the id of the user's newest prompt, and nextPromptID is the one that a client has chosen for the next.
	userPromptID, nextPromptID string
	lock                       fakeLock
}

// fakeLock is a job's lock. With a promptID and no holder, its wrapper has died.
type fakeLock struct {
	holder   *Engine
	promptID string
}

// elsewhere stands for a wrapper that is not played.
var elsewhere = &Engine{}

func (l *fakeLock) perform(asker *Engine, order fact.Order) (answer fact.Answer) {
	hold, holds := order.(fact.Hold)
	switch {
	case order == fact.Order(fact.Release{}):
		if l.holder == asker {
			*l = fakeLock{}
		}
	case l.holder != nil && l.holder != asker:
		answer.Holder.Is = fact.HeldByOther
	case holds:
		*l, answer.Holder.Is = fakeLock{asker, hold.PromptID}, fact.HeldByUs
	case l.promptID != "":
		answer.Holder = fact.Holder{Is: fact.Abandoned, PromptID: l.promptID}
	default:
		answer.Holder.Is = fact.Unheld
	}
	return answer
}

func newFakeServer() *fakeServer {
	f := &fakeServer{now: time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC), sessions: map[string]*fakeSession{}, edited: map[*fakeSession]time.Time{}}
	f.catalog = fact.Catalog{PinnedAgents: []string{"pinned"}, Tools: []string{"bash", "edit"}, Models: []fact.Offer{
		{Model: model("main"), SeesImages: true}, {Model: model("spare"), SeesImages: true}, {Model: model("reserve"), Window: 1e6, SeesImages: true},
		{Model: model("small"), Window: 1000, SeesImages: true}, {Model: model("blind")}, {Model: model("foreign"), SeesImages: true},
	}}
	return f
}

func (f *fakeServer) say(s *fakeSession, bodies ...fact.Body) {
	for _, body := range bodies {
		f.facts = append(f.facts, fact.Fact{SessionID: s.id, Body: body})
		if f.hasPeer {
			f.peerFacts = append(f.peerFacts, fact.Fact{SessionID: s.id, Body: body})
		}
	}
}

// newID also takes a millisecond, so that no two things happen at once.
func (f *fakeServer) newID() string {
	f.serial++
	f.now = f.now.Add(time.Millisecond)
	return fmt.Sprintf("m%d", f.serial)
}

func (f *fakeServer) session(id, parent string) *fakeSession {
	if f.sessions[id] == nil {
		f.sessions[id] = &fakeSession{id: id, info: fact.Described{ParentID: parent, Directory: project, Title: id}}
		f.describe(f.sessions[id])
	}
	return f.sessions[id]
}

func (f *fakeServer) all() []*fakeSession {
	return slices.SortedFunc(maps.Values(f.sessions), func(a, b *fakeSession) int { return cmp.Compare(a.id, b.id) })
}

// describe reports the session's description, if that has changed.
func (f *fakeServer) describe(s *fakeSession) {
	if s.info != s.described {
		s.described = s.info
		f.say(s, s.info)
	}
}

func (f *fakeServer) setModel(s *fakeSession, to api.Model, byUser bool) {
	models := fact.ModelSet{Model: to, Own: s.models.Own}
	if byUser {
		models.Own = to
	}
	models.Borrowed = f.switches && models.Model != models.Own
	if models != s.models {
		s.models = models
		f.say(s, models)
	}
}

// store adds a prompt, and starts no turn.
func (f *fakeServer) store(s *fakeSession, prompt fact.Prompted) {
	prompt.ID, prompt.At, prompt.Queued = f.newID(), f.now, s.step != nil
	prompt.Offset = f.behind
	if prompt.By == fact.ByUser {
		prompt.ID = cmp.Or(s.nextPromptID, prompt.ID)
		s.userPromptID, s.nextPromptID = prompt.ID, ""
		prompt.Text, s.nextText = s.nextText, ""
	}
	s.prompt = prompt
	if !prompt.Queued {
		s.position, s.end = prompt.ID, nil
	}
	if prompt.By == fact.ByUser {
		s.failed, s.toolsRan, s.storedAfter, s.compacting = false, false, "", false
	}
	f.say(s, prompt)
}

func (f *fakeServer) userPrompt(s *fakeSession, agent string, on api.Model) {
	f.setModel(s, on, true)
	f.store(s, fact.Prompted{By: fact.ByUser, Agent: agent})
	if s.step == nil {
		f.beginStep(s)
	}
}

func (f *fakeServer) beginStep(s *fakeSession) {
	s.position, s.end, s.wait, s.attempts, s.storedAfter = f.newID(), nil, nil, 0, ""
	s.step = &fact.Working{Position: s.position, Model: s.models.Model, State: status.Waiting, Since: f.now, StepBegan: f.now}
	if s.compacting {
		s.step.State = status.Compacting
	}
	if s.told {
		s.told = false
		f.say(s, fact.TellDelivered{})
	}
	f.say(s, *s.step)
}

func (f *fakeServer) setGoal(s *fakeSession, state fact.GoalState, pause fact.GoalPause, reason string) {
	f.newID()
	s.goal.State, s.goal.Pause, s.goal.Reason, s.goal.ChangedAt = state, pause, reason, f.now.Add(-f.behind)
	if state == fact.NoGoal {
		s.goal = fact.Goal{}
	}
	f.say(s, s.goal)
}

// beginRound starts a round of the session's goal.
func (f *fakeServer) beginRound(s *fakeSession, by fact.Author) {
	if s.goal.State != fact.GoalActive {
		f.setGoal(s, fact.GoalActive, 0, "")
	}
	f.store(s, fact.Prompted{By: by, Agent: s.prompt.Agent})
	before := s.goal
	if s.goal.Round++; by == fact.ByUser {
		s.goal.Round = 1
	}
	if s.goal != before {
		f.say(s, s.goal)
	}
	f.beginStep(s)
}

// setTools changes the open calls of the step.
func (f *fakeServer) setTools(s *fakeSession, tools []fact.Tool) {
	s.step.Tools, s.toolsRan = tools, true
	if s.wait == nil {
		f.say(s, *s.step)
		return
	}
	s.wait.ToolRunning = s.toolRuns()
	f.say(s, *s.wait)
}

func (s *fakeSession) toolRuns() bool {
	return s.step != nil && slices.ContainsFunc(s.step.Tools, func(tool fact.Tool) bool { return tool.Running && tool.SessionID == "" })
}

func (f *fakeServer) endStep(s *fakeSession, step fact.StepEnded) {
	step.Model, step.Began = s.step.Model, s.step.StepBegan
	if s.compacting {
		step.Kind = fact.Compaction
	}
	s.compacting, s.toolsRan = false, s.toolsRan || len(step.Calls) > 0
	f.say(s, step)
}

func (f *fakeServer) waitToRetry(s *fakeSession, wait time.Duration, err api.Error) {
	s.attempts++
	s.wait = &fact.WaitingToRetry{
		Position: s.position, Error: err, Model: s.step.Model, Attempt: s.attempts, Next: f.now.Add(wait),
		Stated: wait > 1250*time.Millisecond<<s.attempts, ToolRunning: s.toolRuns(), Switchable: f.switches, RepeatsTools: s.repeatsTools,
	}
	f.say(s, *s.wait)
}

func (f *fakeServer) tryAgain(s *fakeSession) {
	s.wait, s.step.Model = nil, s.models.Model
	f.say(s, *s.step)
}

func (f *fakeServer) endTurn(s *fakeSession, end fact.TurnEnded) {
	if f.switches {
		s.position = f.newID()
	}
	end.Position, end.At, end.InCompaction = s.position, f.now.Add(-f.behind), s.compacting
	if end.Model = s.models.Model; s.step != nil {
		end.Model = s.step.Model
	}
	end.Switchable = f.switches && s.info.ParentID != ""
	if pause, pauses := pausesByOutcome[end.Outcome]; pauses && s.goal.State == fact.GoalActive {
		f.setGoal(s, fact.GoalPaused, pause, "It did not end well")
	}
	s.step, s.wait, s.end, s.told = nil, nil, &end, false
	s.failed = s.failed || end.Outcome == fact.Failed
	// The adapter holds the end of a subagent in the background until its parent has been told of it.
	parent := f.sessions[s.info.ParentID]
	wakesParent := parent != nil && s.inBackground && parent.step == nil
	if wakesParent {
		f.store(parent, fact.Prompted{By: fact.ByOpenCode, Agent: parent.prompt.Agent})
	}
	f.say(s, end)
	switch {
	case parent == nil:
	case wakesParent:
		f.beginStep(parent)
	case parent.step != nil && (end.Outcome != fact.Stopped || f.switches && !f.cascading):
		f.setTools(parent, slices.DeleteFunc(slices.Clone(parent.step.Tools), func(tool fact.Tool) bool { return tool.SessionID == s.id }))
	}
}

var pausesByOutcome = map[fact.Outcome]fact.GoalPause{fact.Failed: fact.PausedByFailure, fact.Stopped: fact.PausedByInterrupt, fact.CutOff: fact.PausedByRestart}

// prepareSubagents puts the subagents that a message names on their models.
func (f *fakeServer) prepareSubagents(subagents []fact.Subagent) {
	for _, sub := range subagents {
		if child := f.sessions[sub.SessionID]; child != nil && f.switches {
			f.setModel(child, sub.Model, false)
			f.prepareSubagents(sub.Below)
		}
	}
}

// interrupt reports whether it found anything running.
func (f *fakeServer) interrupt(s *fakeSession) bool {
	if s.step == nil {
		f.say(s, fact.StopAsked{})
		return false
	}
	for _, child := range f.all() {
		if child.info.ParentID == s.id && child.step != nil && !child.inBackground {
			before := f.cascading
			f.cascading = true
			f.interrupt(child)
			f.cascading = before
		}
	}
	f.endTurn(s, fact.TurnEnded{Outcome: fact.Stopped})
	return true
}

func (f *fakeServer) continueOn(s *fakeSession, after string, on api.Model) {
	f.setModel(s, on, false)
	if s.storedAfter != after {
		f.store(s, fact.Prompted{By: fact.ByRecovery, Agent: s.prompt.Agent})
		s.storedAfter = after
	}
	if !f.sluggish && s.step == nil {
		f.beginStep(s)
	}
}

func (f *fakeServer) crash() {
	for _, s := range f.all() {
		if s.step != nil || s.end == nil && s.position != "" {
			f.endTurn(s, fact.TurnEnded{Outcome: fact.CutOff})
		}
	}
}

// history returns the facts that a read gives an adapter which has just begun.
func (s *fakeSession) history() []fact.Body {
	if s.prompt.ID == "" {
		return []fact.Body{s.info}
	}
	prompt := s.prompt
	prompt.Old, prompt.Queued = true, false
	bodies := []fact.Body{s.info, s.models, prompt, fact.StepEnded{Model: s.models.Model, Cost: 1, Old: true}}
	if s.goal.ID != "" {
		bodies = append(bodies, s.goal)
	}
	switch {
	case s.wait != nil:
		bodies = append(bodies, *s.wait)
	case s.step != nil:
		bodies = append(bodies, *s.step)
	case s.end != nil:
		end := *s.end
		end.Old = true
		bodies = append(bodies, end)
	}
	return bodies
}

// check reads the truth, whatever has been delivered.
func (f *fakeServer) check(s *fakeSession, check fact.Check) fact.Reading {
	reading := fact.Reading{
		Newest: fact.NewerStep, Running: s.step != nil || s.shell, Undone: s.info.Undone, ToolRunning: s.toolRuns(),
		Cancel: s.info.Cancel, NextTry: map[string]time.Time{},
	}
	if check.Goal {
		reading.Goal = s.goal
	}
	unreported := slices.ContainsFunc(f.facts, func(told fact.Fact) bool {
		prompt, ok := told.Body.(fact.Prompted)
		return ok && told.SessionID == s.id && prompt.By == fact.ByUser
	})
	switch {
	case unreported || s.secret:
		reading.Newest = fact.NewerPrompt
	case s.storedAfter == check.Position:
		reading.Newest = fact.Continuation
	case s.position == check.Position:
		reading.Newest = fact.Same
	}
	for _, id := range check.Running {
		member := cmp.Or(f.sessions[id], &fakeSession{})
		reading.ToolRunning = reading.ToolRunning || member.toolRuns()
		if member.wait != nil {
			reading.NextTry[id] = member.wait.Next
		}
	}
	for other, at := range f.edited {
		elsewhere := other != s && other.info.Directory == s.info.Directory && other.info.ParentID == ""
		reading.OtherWork = reading.OtherWork || elsewhere && !check.OtherWorkSince.IsZero() && at.After(check.OtherWorkSince)
	}
	return reading
}

// perform carries out a command that is about one session.
func (f *fakeServer) perform(command fact.Command) (answer fact.Answer) {
	s := f.sessions[command.SessionID]
	if s == nil {
		return fact.Answer{Err: fact.ErrGone}
	}
	switch order := command.Do.(type) {
	case fact.Check:
		answer.Reading = f.check(s, order)
	case fact.Continue:
		if order.Chosen {
			f.setModel(s, order.Model, true)
		}
		f.prepareSubagents(order.Subagents)
		if order.GoalID == "" {
			f.continueOn(s, order.After, order.Model)
			break
		}
		f.setModel(s, order.Model, false)
		if s.goal.State == fact.GoalPaused {
			f.beginRound(s, fact.ByRecovery)
		}
	case fact.Compact:
		f.setModel(s, order.Model, false)
		f.store(s, fact.Prompted{By: fact.ByOpenCode, Agent: s.prompt.Agent})
		s.compacting = true
		f.beginStep(s)
	case fact.Tell:
		if len(order.Subagents) > 0 {
			f.prepareSubagents(order.Subagents)
			s.told = s.step != nil
			break
		}
		f.store(s, fact.Prompted{By: fact.ByRecovery, Agent: s.prompt.Agent})
	case fact.Interrupt:
		answer.Ours = f.interrupt(s)
	case fact.Switch:
		f.setModel(s, order.To, false)
	case fact.GiveBack:
		f.setModel(s, s.models.Own, false)
	case fact.MarkCancel:
		s.info.Cancel = order.Cancel
		f.describe(s)
	case fact.MarkCountdown:
		s.info.Countdown = order.Countdown
		f.describe(s)
	}
	return answer
}
