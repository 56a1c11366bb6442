package v1

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// giveBackSuffix makes the id of a GiveBack note from that of the message before it.
const giveBackSuffix = "backturbo"

// PromptLike returns a message with the choices of a user's message, and with these texts.
func PromptLike(id string, source Message, parts ...PromptPart) Prompt {
	// OpenCode orders parts by id.
	for i := range parts {
		parts[i].ID, parts[i].Type = "prt"+strings.TrimPrefix(id, "msg")+string(rune('0'+i)), PartText
	}
	return Prompt{MessageID: id, Agent: source.Agent, Model: source.Asked.Model, Variant: source.Asked.Variant, System: source.System, Format: source.Format, Parts: parts}
}

// GiveBack returns the note that puts a session back on the user's own model, after the message with
// that id. OpenCode takes the model of the newest user message for the user's: the TUI when it
// opens the session, and `run` when it is given none. The model never sees the note.
func GiveBack(afterID string, newestPrompt Message, own Choice) Prompt {
	newestPrompt.Asked = own
	note := PromptLike(afterID+giveBackSuffix, newestPrompt, PromptPart{Text: "Your next prompt goes to " + own.Model.String() + " again.", Ignored: true})
	note.NoReply = true
	return note
}

// OwnModel returns the user's own model, if this is a message of ours that names it.
func (e *Entry) OwnModel() (own Choice) {
	for _, part := range e.Parts {
		own = cmp.Or(own, part.Metadata.Own.Choice)
	}
	return own
}

// CloseSession prepares a session for the end of its server, in the middle of a turn. It stores
// the mark Closed, and gives the user's own model back if the turn is on another.
func (c *Client) CloseSession(ctx context.Context, directory, id string, own api.Model) error {
	reading, err := c.Read(ctx, directory, id)
	var prompt Entry
	for _, entry := range reading.Messages {
		if entry.Info.FromUser() {
			prompt = entry
		}
	}
	if err != nil || prompt.Info.ID == "" {
		return err
	}
	if err := setMetadata(ctx, c, directory, id, "opencodeTurboClosed", Closed{Version: 1, PromptID: prompt.Info.ID}); err != nil {
		return err
	}
	if own == (api.Model{}) || own == prompt.Info.Asked.Model {
		return nil
	}
	// Unlike prompt_async, this route answers once the message is stored.
	note := GiveBack(reading.Messages[len(reading.Messages)-1].Info.ID, prompt.Info, cmp.Or(prompt.OwnModel(), Choice{Model: own}))
	return c.write(ctx, route{method: http.MethodPost, path: sessionPath(id) + "/message", directory: directory, body: note})
}
