package opencode2

import (
	"cmp"
	"slices"
	"strings"
	"time"

	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/adapt"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// announceTimeout is how long background work that has ended still counts as running, unless the model is told sooner.
// Telling it starts a turn, and the gap before that must not show as Done. A busy service takes over a second.
const announceTimeout = 10 * time.Second

// knowledge says whether a session's state is complete.
type knowledge int

const (
	// stale is a session that is new to us, or that may have changed in a gap.
	stale knowledge = iota
	// requested is a stale session that has been reported as Unread.
	requested
	current
)

// session is what is known of one session. State.mu guards it.
type session struct {
	info      v2.Session
	knowledge knowledge
	turn
	// newestSwitch is the id of the newest message that records a switch of model.
	newestSwitch string
	goal         v2.Goal
	requests     []request
	shells       []shell
	todos        fact.Todos
	images       bool
	// missed counts the looks in a row at which the server was not running the turn, since its newest event.
	missed int
	// announceBy, on a background subagent that has ended, is how long to wait for its parent to be told.
	announceBy time.Time
	// announced has the subagents of whose end this session has just been told, so that their wait is over.
	announced []string

	// liveSince, on a session that is not current, is the time of the first event that has told of it.
	liveSince time.Time
	// oldBefore is, during a read, the time before which a prompt, a step or an end is Old.
	oldBefore time.Time
	// readUpTo is the time of the newest message that a read has found. The turn's
	// events from before it were held back during that read, and are already counted.
	readUpTo time.Time

	// reported has the ids of the newest turns' prompts and steps, which are never reported twice.
	reported map[string]bool
	// linedUp has the ids of the user's prompts that wait for the end of a turn. They are reported when they are delivered.
	linedUp map[string]bool
	// news are the Prompted, TellDelivered and StepEnded facts that are yet to be reported.
	news []fact.Body
	told told

	// posted has the messages that this adapter has posted and that are not yet delivered.
	posted map[string]bool
	// overtaken means that one of them was in the inbox when the turn was stopped.
	overtaken bool
}

func newSession(id string) *session {
	return &session{info: v2.Session{ID: id}, reported: map[string]bool{}, linedUp: map[string]bool{}, posted: map[string]bool{}}
}

// knowsOf reports whether an event or a read has told of a prompt.
func (s *session) knowsOf(id string) bool { return s.reported[id] || s.linedUp[id] }

func (s *session) isOld(at time.Time) bool { return at.Before(s.oldBefore) }

// model returns the model of the next request, which is zero if the session is on a default that it has not used yet.
func (s *session) model() v2.ModelRef { return cmp.Or(s.info.Model, s.asked) }

// notePrompt queues the Prompted fact of a prompt.
func (s *session) notePrompt(p prompt) {
	s.images = s.images || p.images
	s.shells = slices.DeleteFunc(s.shells, func(sh shell) bool { return sh.id == p.shell })
	if !s.reported[p.id] && p.wakes {
		if p.by == fact.ByUser && s.info.ParentID != "" {
			p.by = fact.ByOpenCode // the parent's model wrote it
		}
		if p.round != noRound && p.by == fact.ByUser {
			p.text = adapt.Head(s.goal.Objective, fact.PromptRunes)
		}
		prompted := fact.Prompted{
			ID: p.id, By: p.by, At: p.at, Agent: cmp.Or(s.info.Agent, s.agent), Text: p.text, Queued: p.queued, Old: s.isOld(p.at),
			Announces: p.child != "" || p.shell != "",
		}
		if s.linedUp[p.id] {
			prompted.Queued, prompted.Dequeued, prompted.Failure = true, true, s.passedOver
		}
		s.news = append(s.news, prompted)
		if p.child != "" {
			s.announced = append(s.announced, p.child)
		}
	}
	delete(s.linedUp, p.id)
	s.reported[p.id] = true
}

// noteDelivery queues the TellDelivered fact of a message that has reached the model.
func (s *session) noteDelivery(p prompt) {
	if key := "delivered " + p.id; strings.HasSuffix(p.id, tellSuffix) && !s.reported[key] {
		s.reported[key] = true
		s.news = append(s.news, fact.TellDelivered{})
	}
}

// noteStep queues the StepEnded fact of the newest step.
func (s *session) noteStep(used v2.Usage) {
	step, tokens := s.step, used.Tokens
	// A manual compaction has the id of its prompt.
	key := "step " + step.id
	if s.reported[key] {
		return
	}
	s.reported[key] = true
	ended := fact.StepEnded{
		Model: step.model.Model(), Began: step.began, Last: step.last() && !s.goalIsActive(), Old: s.isOld(step.began), Cost: used.Cost,
		Input: int(tokens.Input + tokens.Cache.Read + tokens.Cache.Write), Output: int(tokens.Output + tokens.Reasoning),
	}
	if step.compaction != "" {
		ended.Kind = fact.Compaction
		ended.Last = ended.Last && len(s.inbox) == 0
	}
	for _, c := range step.calls {
		ended.Calls = append(ended.Calls, fact.Call{Name: c.Name, Command: c.Command, Digest: c.digest, Files: c.files, Refused: c.refused})
	}
	s.news = append(s.news, ended)
}

// forgetBefore drops the ids of earlier turns. A read goes back only to the newest prompt that has been reported.
func (s *session) forgetBefore(newest prompt) {
	s.reported = map[string]bool{newest.id: true}
	for _, p := range s.inbox {
		s.reported[p.id] = !s.linedUp[p.id]
	}
}

// request is an open permission or question.
type request struct {
	id string
	fact.Request
}

func permissionRequest(p v2.Permission) request {
	return request{p.ID, fact.Request{Tool: p.Action, Targets: p.Resources}}
}

func formRequest(f v2.Form) request {
	question := ""
	if len(f.Fields) > 0 {
		question = f.Fields[0].Description
	}
	return request{f.ID, fact.Request{Question: cmp.Or(question, f.Title, "a question")}}
}

func (s *session) ask(r request) {
	s.answer(r.id)
	s.requests = append(s.requests, r)
}

func (s *session) answer(id string) {
	s.requests = slices.DeleteFunc(s.requests, func(r request) bool { return r.id == id })
}

// shellKind says for whom a shell runs.
type shellKind int

const (
	// inCall is the shell of a call that is still open.
	inCall shellKind = iota
	inBackground
	forUser
)

// shell is a shell command that runs for the session, or a background job that is no subagent.
type shell struct {
	id   string
	kind shellKind
	tool status.Tool
	// announceBy is set once a shell in the background has exited.
	announceBy time.Time
}

func (s *session) shell(id string) *shell {
	if i := slices.IndexFunc(s.shells, func(sh shell) bool { return sh.id == id }); i >= 0 {
		return &s.shells[i]
	}
	return nil
}
