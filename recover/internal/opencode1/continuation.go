package opencode1

import (
	"cmp"
	"strings"

	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/opencode1/handover"
)

// These suffixes make a message id of a position, so that however often and
// by whomever a message is posted, one is stored. Released wrappers use the first too.
const (
	continuationSuffix = "turbo"
	tellSuffix         = "tell" + continuationSuffix
)

func continuationID(position string) string { return position + continuationSuffix }

// writable returns a session that nothing speaks against writing to, or nil.
func (t *translator) writable(id string) *session {
	s := t.sessions[id]
	if s == nil || s.knowledge == unread || !s.promptKnown() || s.info.Revert != nil {
		return nil
	}
	if d := s.draft; d != nil && len(d.Parts) == 0 {
		return nil // a message is being stored
	}
	return s
}

// endedAt returns a writable session whose turn has ended at that position, or nil.
func (t *translator) endedAt(id, position string) *session {
	if s := t.writable(id); s != nil && s.position() == position && s.hasEnded() && !s.status.Running() {
		return s
	}
	return nil
}

// continuation returns the prompt that resumes a turn.
func (t *translator) continuation(id string, order fact.Continue) (v1.Prompt, error) {
	if s := t.writable(id); order.Stored && s != nil && s.position() == continuationID(order.After) {
		// Posting it again would also start one that was stopped, be it in a gap of the stream.
		if s.prompt.ran || s.prompt.at.Before(t.gapEnd) {
			return v1.Prompt{}, fact.ErrMovedOn
		}
		return v1.PromptLike(s.prompt.Info.ID, s.prompt.Info), nil
	}
	s := t.endedAt(id, order.After)
	if s == nil || order.Stored {
		return v1.Prompt{}, fact.ErrMovedOn
	}
	parts := []v1.PromptPart{{Text: order.Line, Ignored: true}, {Text: t.story(s, order).Write(), Synthetic: true}}
	if order.Message != "" {
		parts = append(parts, v1.PromptPart{Text: order.Message})
	}
	model := s.modelFor(order)
	parts = marked(model, s.own, parts...)
	if order.Chosen {
		parts[0].Metadata.Own = v1.OwnModel{Version: 1, Choice: model}
	}
	return s.newPrompt(continuationID(order.After), model, parts), nil
}

// tell returns the prompt that reaches a running turn's next step.
func (t *translator) tell(id string, order fact.Tell) (v1.Prompt, error) {
	s := t.writable(id)
	if s == nil || !s.status.Running() || s.hasEnded() {
		return v1.Prompt{}, fact.ErrMovedOn
	}
	model := s.prompt.Info.Asked
	parts := marked(model, s.own, v1.PromptPart{Text: order.Line, Ignored: true}, v1.PromptPart{Text: order.Notice, Synthetic: true})
	prompt := s.newPrompt(order.Position+tellSuffix, model, parts)
	// The running turn reads it by itself. Without this, it would resume one that was stopped meanwhile.
	prompt.NoReply = true
	return prompt, nil
}

// newPrompt returns a message of ours with the other choices of the newest prompt,
// so that one which was queued behind a failure is answered by its own agent.
func (s *session) newPrompt(id string, model v1.Choice, parts []v1.PromptPart) v1.Prompt {
	source := s.prompt.Info
	s.sent = &sentPrompt{id: id, agent: source.Agent, copied: source}
	source.Asked = model
	return v1.PromptLike(id, source, parts...)
}

// modelFor returns the model that a continuation asks for. A variant belongs to its model.
func (s *session) modelFor(order fact.Continue) v1.Choice {
	newest := s.prompt.Info.Asked
	model := v1.Choice{Model: cmp.Or(order.Model, newest.Model), Variant: order.Variant}
	for _, known := range []v1.Choice{newest, s.own} {
		if model.Variant == "" && known.Model == model.Model {
			return known
		}
	}
	return model
}

// marked returns parts with the mark of a wrapper, and of the user's own model if the message asks for another.
func marked(asked, own v1.Choice, parts ...v1.PromptPart) []v1.PromptPart {
	for i := range parts {
		parts[i].Metadata.Turbo = true
	}
	if asked != own {
		parts[0].Metadata.Own = v1.OwnModel{Version: 1, Choice: own}
	}
	return parts
}

// story gathers what the model would not otherwise know of the ended turn.
func (t *translator) story(s *session, order fact.Continue) handover.Story {
	story := handover.Story{Notice: order.Notice, Queued: s.currentStep() != nil && !s.answered() && !s.prompt.resumes && writer(s.prompt.Entry) == fact.ByUser}
	for _, subagent := range order.Subagents {
		if subagent.Continued {
			story.Results = append(story.Results, t.resultOf(subagent.SessionID))
		} else {
			story.Paused = append(story.Paused, subagent.SessionID)
		}
	}
	reply := s.currentStep()
	if reply == nil || reply.succeeded() {
		return story
	}
	// The model sees a message that did not fail. It then lacks only text that
	// was never stored, and a warning about calls that were cut off.
	hidden := reply.Error != nil && !reply.Error.Aborted()
	if seen := reply.textSeen(); hidden || !strings.HasSuffix(reply.text(), seen) {
		story.Text = seen
	}
	for _, tool := range reply.tools {
		if call := tool.forHandover(); hidden || call.Unknown {
			story.Calls = append(story.Calls, call)
		}
	}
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
