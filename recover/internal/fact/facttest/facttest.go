// Package facttest checks that a stream of facts keeps the contract in package fact.
// The tests of both adapters and of the engine's fake server use it, so that all three speak the same language.
package facttest

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// Checker follows one source of facts. Its zero value is ready, and it is safe for concurrent use.
type Checker struct {
	mu        sync.Mutex
	connected bool
	sessions  map[string]*history
}

// history is what has been reported of one session.
type history struct {
	described *fact.Described
	goal      fact.Goal
	prompts   map[string]bool
	// progress is the newest Working, WaitingToRetry or TurnEnded. It is nil after a Prompted.
	progress fact.Body
}

// Check takes the next facts, and returns the ways in which they break the contract, or nil.
func (c *Checker) Check(facts ...fact.Fact) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range facts {
		for _, broken := range c.take(f) {
			err = errors.Join(err, fmt.Errorf("%s: %s %T%+[3]v", broken, f.SessionID, f.Body))
		}
	}
	return err
}

// Forget says that the source was given fact.Forget, after which it may repeat what it has said of the session.
func (c *Checker) Forget(sessionID string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.sessions, sessionID)
}

// breaches collects the rules that one fact breaks.
type breaches []string

func (b *breaches) unless(holds bool, rule string) {
	if !holds {
		*b = append(*b, rule)
	}
}

func (c *Checker) take(f fact.Fact) (broken breaches) {
	switch f.Body.(type) {
	case fact.Connected, fact.Disconnected, fact.Unusable, fact.Reloaded, fact.ToolsLost:
		broken.unless(f.SessionID == "", "a fact about the server names no session")
		_, opens := f.Body.(fact.Connected)
		_, refuses := f.Body.(fact.Unusable)
		c.connected = opens || c.connected && !refuses
		return broken
	}
	broken.unless(f.SessionID != "", "a fact about a session names it")
	broken.unless(c.connected, "Connected comes before any fact about a session")
	if c.sessions == nil {
		c.sessions = map[string]*history{}
	}
	if c.sessions[f.SessionID] == nil {
		c.sessions[f.SessionID] = &history{prompts: map[string]bool{}}
	}
	switch h := c.sessions[f.SessionID]; body := f.Body.(type) {
	case fact.Unread:
	case fact.Deleted:
		delete(c.sessions, f.SessionID)
	case fact.Described:
		broken.unless(h.described == nil || *h.described != body, "Described comes only with a change")
		h.described = &body
	default:
		broken.unless(h.described != nil, "Described is the first fact about a session that has been read")
		broken = slices.Concat(broken, wellFormed(body), h.take(body))
	}
	return broken
}

// take checks a fact against those before it.
func (h *history) take(body fact.Body) (broken breaches) {
	switch body := body.(type) {
	case fact.Prompted:
		// A continuation that was withdrawn may be stored again.
		broken.unless(!h.prompts[body.ID] || body.By == fact.ByRecovery, "a prompt is reported once")
		h.prompts[body.ID], h.progress = true, nil
	case fact.Goal:
		broken.unless(body != h.goal, "Goal comes only with a change")
		h.goal = body
	case fact.Wrote:
		_, working := h.progress.(fact.Working)
		broken.unless(working || h.progress == nil, "Wrote comes only while the turn is Working")
	case fact.Working, fact.WaitingToRetry:
		h.progress = body
	case fact.TurnEnded:
		before, ended := h.progress.(fact.TurnEnded)
		isRepeat := ended && before.Position == body.Position && before.Outcome == body.Outcome
		broken.unless(!isRepeat, "an end is reported once")
		broken.unless(!body.Switchable || h.described == nil || h.described.ParentID != "", "only a subagent's end is Switchable")
		h.progress = body
	}
	return broken
}

// wellFormed checks a fact by itself.
func wellFormed(body fact.Body) (broken breaches) {
	switch body := body.(type) {
	case fact.ModelSet:
		broken.unless(!body.Borrowed || !body.StrayMark, "the mark of a Borrowed model is not stray")
	case fact.Prompted:
		broken.unless(body.ID != "" && !body.At.IsZero(), "a prompt has an id and a time")
		broken.unless(utf8.RuneCountInString(body.Text) <= fact.PromptRunes, "a prompt's text is cut at PromptRunes")
	case fact.Goal:
		broken.unless(body == fact.Goal{} || body.ID != "" && body.State != fact.NoGoal && body.Round > 0, "a goal has an id, a state and a round")
		broken.unless(body.State == fact.GoalPaused || body.Pause == fact.PausedOtherwise, "only a paused goal has a Pause")
	case fact.StepEnded:
		broken.unless(body.Input >= 0 && body.Output >= 0 && body.Cost >= 0, "a step costs no less than nothing")
	case fact.Todos:
		broken.unless(body.Done <= body.Total, "no more todos are done than there are")
	case fact.NeedsAnswer:
		for _, request := range body.Requests {
			broken.unless((request.Question == "") != (request.Tool == ""), "a request is a question or a permission")
		}
	case fact.Working:
		states := []status.State{status.Waiting, status.Thinking, status.Working, status.Compacting}
		broken.unless(slices.Contains(states, body.State), "Working has one of four states")
		broken.unless(body.Position != "", "Working has a position")
		for _, tool := range body.Tools {
			broken.unless(tool.Subagent == nil, "an open call has no Subagent")
		}
	case fact.WaitingToRetry:
		broken.unless(body.Position != "" && !body.Next.IsZero(), "a retry wait has a position and an end")
	case fact.TurnEnded:
		broken.unless(body.Position != "", "an end has a position")
		broken.unless(body.Outcome != fact.Failed || body.Error.Name != "", "an end that Failed has an error")
		broken.unless(len(body.Reply.Text) <= fact.ReplyBytes, "a reply is cut at ReplyBytes")
	}
	return broken
}
