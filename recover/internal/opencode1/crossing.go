package opencode1

import (
	"context"
	"strings"
	"time"

	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
)

// One race no read can close: a prompt of the user's that lands between our read and our post.
// OpenCode answers both with the agent of the newer, which is then ours, and so the earlier one.
// The cure is to store ours again with the user's choices, and to abort a step that has begun without them.
// That abort races the model. Where our plugin is loaded no such step begins: see plugin/crossing.js.

// sentPrompt is a message that we posted, and the user message that it copied.
type sentPrompt struct {
	id, agent string
	// givesBack is set for a note that gives the user's model back.
	givesBack v1.Choice
	// copied becomes the user's prompt that crossed ours, if one does.
	copied       v1.Message
	userPrompted bool
	// stored is our message as the server first announced it, once it has.
	stored *v1.Message
	// restored and aborted say which of the two cures have been begun.
	restored, aborted bool
}

// crossed reports whether our message has hidden other choices of the user's.
func (m *sentPrompt) crossed() bool {
	if m.stored == nil || !m.stored.After(&m.copied) {
		return false
	}
	// A continuation is meant to change the model, and a note is not.
	isNote := m.givesBack != v1.Choice{}
	return m.copied.Agent != m.agent || isNote && m.userPrompted && m.copied.Asked != m.givesBack
}

// cure is what a crossing calls for.
type cure struct {
	// prompt is our message with the user's choices.
	prompt v1.Prompt
	// store means that it is to be stored again, and abort that a step runs as the earlier agent.
	store, abort bool
}

// cureFor takes a message from an event, and returns what has to be done about it.
func (t *translator) cureFor(id string, message v1.Message) (c cure) {
	s := t.sessions[id]
	if s == nil || s.sent == nil {
		return c
	}
	sent := s.sent
	switch {
	case message.ID == sent.id && sent.stored == nil:
		sent.stored = &message
	case message.FromUser() && message.After(&sent.copied) && !strings.HasSuffix(message.ID, continuationSuffix):
		sent.copied, sent.userPrompted = message, true
	}
	if !sent.crossed() {
		return c
	}
	step := s.step
	strays := step != nil && step.ParentID == sent.id && step.Agent == sent.agent && step.Agent != sent.copied.Agent && !step.Completed()
	c = cure{prompt: v1.PromptLike(sent.id, sent.copied), store: !sent.restored, abort: strays && !sent.aborted}
	if c.abort {
		s.idle.restartsAt = s.position()
	}
	sent.restored, sent.aborted = true, sent.aborted || strays
	return c
}

// restore stores our message again, with the choices of the prompt that crossed it.
func (a *adapter) restore(ctx context.Context, directory, id string, prompt v1.Prompt) {
	a.log.Info("continuation given the agent of a prompt that crossed it", "session", id)
	prompt.NoReply = true
	if err := a.client.Prompt(ctx, directory, id, prompt); err != nil {
		a.log.Warn("request failed", "reason", err)
	}
}

// restart aborts a step that runs as the earlier agent, and starts the turn again with prompt.
// The engine is told of no end in between, unless the abort may have been someone else's.
func (a *adapter) restart(ctx context.Context, directory, id string, prompt v1.Prompt) {
	a.log.Info("a step of the earlier agent is aborted", "session", id)
	ours, err := a.interrupt(ctx, directory, id)
	if ours {
		err = a.client.Prompt(ctx, directory, id, prompt)
	}
	if err != nil {
		a.log.Warn("request failed", "reason", err)
	}
	if !ours || err != nil {
		a.with(func(t *translator, now time.Time) {
			if s := t.sessions[id]; s != nil {
				s.idle.restartsAt = ""
				t.review(now, s)
			}
		})
	}
}
