package engine

import (
	"strings"

	"github.com/opencode-turbo/opencode-turbo/pkg/activity"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/handover"
)

// continuationSuffix makes a message id of the failed message's, so that
// however often and by whomever a continuation is posted, one is stored.
const continuationSuffix = "turbo"

func continuationID(anchor string) string { return anchor + continuationSuffix }

// sentPrompt is a continuation that we posted, and the prompt that it copied.
type sentPrompt struct {
	prompt api.Prompt
	copied api.Message
	// stored is the continuation as the server announced it, once it has.
	stored *api.Message
}

// compacts reports whether the failed message was a compaction, which a plain prompt resumes badly.
func compacts(p *plan) bool {
	return p.reply != nil && bool(p.reply.Summary) && p.anchor == p.reply.ID && !p.reply.Succeeded()
}

func (e *Engine) post(t *turn) {
	p := t.plan
	p.stage, p.due = posted, e.now.Add(confirmGap<<p.probes)
	sending := Decision{Message: "sending continuation", Model: p.model}
	if p.chained {
		sending.Message, sending.Fallback = "Sending new prompt on fallback model", true
	}
	e.note(t, sending)
	if compacts(p) {
		// A prompt queued behind the compaction is more work, whoever began it.
		e.act(Compact{Ref: e.request(t), Model: p.model, Auto: p.prompt.Auto || !p.prompt.Compaction})
		p.request = 0 // the answer comes only when all the work is done
		return
	}
	prompt := e.continuation(t, &p.prompt.Message)
	t.sentLast = &sentPrompt{prompt: prompt, copied: p.prompt.Message}
	prompt.Parts = e.parts(t)
	e.act(Post{Ref: e.request(t), Prompt: prompt, Fallback: p.chained})
}

// restart starts a continuation that was stored and never run, as happens to
// one that arrives while OpenCode still winds up the failed turn.
func (e *Engine) restart(t *turn) {
	p := t.plan
	p.due, p.model = e.now.Add(confirmGap<<p.probes), p.prompt.Asked.Model
	e.note(t, Decision{Message: "starting a continuation that was stored and not run"})
	e.act(Post{Ref: e.request(t), Prompt: e.continuation(t, &p.prompt.Message)})
}

// continuation copies the mode of the newest user message, so that a prompt
// queued behind the failure is answered in its own.
func (e *Engine) continuation(t *turn, newest *api.Message) api.Prompt {
	p := t.plan
	prompt := api.Prompt{MessageID: continuationID(p.anchor), Agent: newest.Agent, Model: p.model, System: newest.System, Format: newest.Format}
	// A variant belongs to its model.
	for _, source := range []*activity.Prompt{t.Typed, p.prompt} {
		if source != nil && source.Asked.Model == p.model {
			prompt.Variant = source.Asked.Variant
		}
	}
	return prompt
}

func (e *Engine) parts(t *turn) []api.PromptPart {
	p := t.plan
	line := "🔄 Auto-recovering · " + e.attemptLabel(p) + " · " + p.verdict.Cause
	switch {
	case p.chained && p.model != p.failed:
		line = "🔄 " + p.model.String() + " takes over · " + p.verdict.Cause + " on " + p.failed.String()
	case p.model != p.prompt.Asked.Model:
		line += " · back on " + p.model.String()
	}
	story := handover.Story{Cause: p.verdict.Cause, Subagent: p.subagent, Queued: !t.Answered() && p.prompt.Author == activity.ByUser}
	if p.reply != nil && p.reply.ID == p.anchor {
		story.Text, story.Tools = p.reply.Text(), p.reply.Tools
	}
	parts := []api.PromptPart{{Text: line, Ignored: true}, {Text: story.Write(), Synthetic: true}}
	if p.chained {
		parts = append(parts, api.PromptPart{Text: e.settings.Fallback.RetryMessage})
	}
	// OpenCode orders parts by id.
	for i := range parts {
		parts[i].ID = "prt" + strings.TrimPrefix(continuationID(p.anchor), "msg") + string(rune('0'+i))
		parts[i].Type, parts[i].Metadata.Turbo = api.PartText, true
	}
	return parts
}

// yieldToPrompt repairs the one race that no read can close: a prompt of the
// user's that lands between our read and our post. The newest message's agent
// answers both, so the continuation is stored again with the user's.
func (e *Engine) yieldToPrompt(t *turn, message *api.Message) {
	sent := t.sentLast
	if sent == nil || !message.FromUser() {
		return
	}
	switch {
	case message.ID == sent.prompt.MessageID:
		sent.stored = message
	case message.After(&sent.copied) && !strings.HasSuffix(message.ID, continuationSuffix):
		sent.copied = *message
	}
	if sent.stored == nil || sent.copied.Agent == sent.prompt.Agent {
		return
	}
	t.sentLast = nil
	if user := sent.copied; sent.stored.After(&user) {
		e.note(t, Decision{Message: "continuation given the agent of a prompt that crossed it"})
		e.act(Post{Ref: Ref{Directory: t.Directory, SessionID: t.ID, request: -1}, Prompt: api.Prompt{
			MessageID: sent.prompt.MessageID, NoReply: true,
			Agent: user.Agent, Model: user.Asked.Model, Variant: user.Asked.Variant, System: user.System, Format: user.Format,
		}})
	}
}
