package opencode1

import (
	"cmp"
	"slices"
	"strings"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/opencode1/activity"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/opencode1/handover"
)

// handedOverBytes of a text's end hold its last 12,000 characters.
const handedOverBytes = 4 * 12_000

// These suffixes make a message id of a position, so that however often and
// by whomever a message is posted, one is stored. Released wrappers use the first too.
const (
	continuationSuffix = "turbo"
	tellSuffix         = "tell" + continuationSuffix
)

func continuationID(position string) string { return position + continuationSuffix }

// sentPrompt is a prompt that we posted, and the user message that it copied.
type sentPrompt struct {
	id, agent string
	copied    v1.Message
	// stored is our prompt as the server announced it, once it has.
	stored *v1.Message
}

// writable returns a session that nothing speaks against writing to, or nil.
func (t *translator) writable(id string) *session {
	s := t.sessions[id]
	if s == nil || s.knowledge == unread || !s.promptKnown() || s.Info.Revert != nil {
		return nil
	}
	if d := s.draft; d != nil && len(d.Parts) == 0 && d.Info.After(&s.Prompt.Message) {
		return nil // a message is being stored
	}
	return s
}

// endedAt returns a writable session whose turn has ended at that position, or nil.
func (t *translator) endedAt(id, position string) *session {
	if s := t.writable(id); s != nil && s.position() == position && s.hasEnded() && !s.Status.Running() {
		return s
	}
	return nil
}

// continuation returns the prompt that resumes a turn.
func (t *translator) continuation(id string, order fact.Continue) (v1.Prompt, error) {
	if s := t.writable(id); order.Stored && s != nil && s.position() == continuationID(order.After) {
		// Posting it again would also start one that was stopped, be it in a gap of the stream.
		if s.Prompt.Ran || s.Prompt.At.Before(t.gapEnd) {
			return v1.Prompt{}, fact.ErrMovedOn
		}
		return s.copyPrompt(s.Prompt.ID, s.Prompt.Asked.Model), nil
	}
	s := t.endedAt(id, order.After)
	if s == nil || order.Stored {
		return v1.Prompt{}, fact.ErrMovedOn
	}
	parts := []v1.PromptPart{{Text: order.Line, Ignored: true}, {Text: t.story(s, order).Write(), Synthetic: true}}
	if order.Message != "" {
		parts = append(parts, v1.PromptPart{Text: order.Message})
	}
	return s.newPrompt(continuationID(order.After), order.Model, parts), nil
}

// tell returns the prompt that reaches a running turn's next step.
func (t *translator) tell(id string, order fact.Tell) (v1.Prompt, error) {
	s := t.writable(id)
	if s == nil || !s.Status.Running() || s.hasEnded() {
		return v1.Prompt{}, fact.ErrMovedOn
	}
	prompt := s.newPrompt(order.Position+tellSuffix, s.Prompt.Asked.Model, []v1.PromptPart{{Text: order.Line, Ignored: true}, {Text: order.Notice, Synthetic: true}})
	// The running turn reads it by itself. Without this, it would resume one that was stopped meanwhile.
	prompt.NoReply = true
	return prompt, nil
}

func (s *session) newPrompt(id string, model api.Model, parts []v1.PromptPart) v1.Prompt {
	prompt := s.copyPrompt(id, model)
	// OpenCode orders parts by id.
	for i := range parts {
		parts[i].ID = "prt" + strings.TrimPrefix(id, "msg") + string(rune('0'+i))
		parts[i].Type, parts[i].Metadata.Turbo = v1.PartText, true
	}
	prompt.Parts = parts
	s.sent = &sentPrompt{id: id, agent: prompt.Agent, copied: s.Prompt.Message}
	return prompt
}

// copyPrompt copies the choices of the newest prompt, so that one which was
// queued behind the failure is answered by its own agent.
func (s *session) copyPrompt(id string, model api.Model) v1.Prompt {
	newest := s.Prompt.Message
	prompt := v1.Prompt{MessageID: id, Agent: newest.Agent, Model: cmp.Or(model, newest.Asked.Model), System: newest.System, Format: newest.Format}
	// A variant belongs to its model.
	for _, source := range []v1.Message{s.own, newest} {
		if source.Asked.Model == prompt.Model {
			prompt.Variant = source.Asked.Variant
		}
	}
	return prompt
}

// story gathers what the model would not otherwise know of the ended turn.
func (t *translator) story(s *session, order fact.Continue) handover.Story {
	story := handover.Story{Notice: order.Notice, Queued: s.Current() != nil && !s.Answered() && s.Prompt.Author == activity.ByUser}
	for _, subagent := range order.Subagents {
		if subagent.Continued {
			story.Results = append(story.Results, t.resultOf(subagent.SessionID))
		} else {
			story.Paused = append(story.Paused, subagent.SessionID)
		}
	}
	reply := s.Current()
	if reply == nil {
		return story
	}
	story.Text, story.Tools = cmp.Or(reply.Text(), lastBytes(s.step.text(), handedOverBytes)), reply.Tools
	if reply.Error != nil && !reply.Error.Aborted() {
		return story
	}
	// The model sees this message. It lacks only text that was never stored, and a warning about calls that were cut off.
	if strings.HasSuffix(s.step.text(), story.Text) {
		story.Text = ""
	}
	story.Tools = slices.DeleteFunc(slices.Clone(story.Tools), func(tool *activity.Tool) bool { return !tool.CutOff && !tool.Open() })
	return story
}

func (t *translator) resultOf(id string) handover.Result {
	result := handover.Result{SessionID: id, Failed: true, Text: "It was stopped."}
	if s := t.sessions[id]; s != nil && s.hasEnded() {
		switch end := s.told.end; end.Outcome {
		case fact.Answered:
			result.Text, result.Failed = end.Reply.Text, false
		case fact.Failed:
			result.Text = cmp.Or(end.Error.Data.Message, end.Error.Name)
		}
	}
	return result
}

// repair mends the one race that no read can close: a prompt of the user's that
// lands between our read and our post. The newest message's agent answers both,
// so it returns ours again with the user's choices.
func (t *translator) repair(id string, message v1.Message) (prompt v1.Prompt, needed bool) {
	s := t.sessions[id]
	if s == nil || s.sent == nil || !message.FromUser() {
		return prompt, false
	}
	sent := s.sent
	switch {
	case message.ID == sent.id:
		sent.stored = &message
	case message.After(&sent.copied) && !strings.HasSuffix(message.ID, continuationSuffix):
		sent.copied = message
	}
	if sent.stored == nil || sent.copied.Agent == sent.agent {
		return prompt, false
	}
	s.sent = nil
	user := sent.copied
	return v1.Prompt{
		MessageID: sent.id, NoReply: true,
		Agent: user.Agent, Model: user.Asked.Model, Variant: user.Asked.Variant, System: user.System, Format: user.Format,
	}, sent.stored.After(&user)
}
