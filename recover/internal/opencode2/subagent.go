package opencode2

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"strings"

	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/adapt"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// keptResult bounds a subagent's answer in its parent's continuation, in characters.
const keptResult = 12_000

// handBack prepares subagents to be resumed by their parent, and returns what to tell it.
// We do not continue them ourselves: before OpenCode 2.3 the parent would never hear of the result.
func (a *adapter) handBack(ctx context.Context, subagents []fact.Subagent) (string, error) {
	var paragraphs []string
	for _, subagent := range subagents {
		child, err := a.look(ctx, subagent.SessionID)
		switch {
		case errors.Is(err, v2.ErrNoSession):
		case err != nil:
			return "", err
		case child.phase == ended && child.end.Outcome == fact.Answered && len(subagent.Below) == 0:
			paragraphs = append(paragraphs, fmt.Sprintf(
				"The subagent with sessionID %s has since finished, so do not call it again for the same work. Its answer:\n%s",
				subagent.SessionID, adapt.Shorten(child.end.Reply.Text, keptResult)))
		default:
			if err := a.prepareSubagent(ctx, child, subagent); err != nil {
				return "", err
			}
			// A call that names another agent or a model would switch the subagent again.
			paragraphs = append(paragraphs, fmt.Sprintf("Your subagent %q was cut off, and has kept its work. "+
				"Resume it: call the subagent tool with agent %q, with sessionID %s and with no model, and ask it to carry on. "+
				"But leave it if the same work has been done or begun again since.", child.info.Title, child.info.Agent, subagent.SessionID))
		}
	}
	return strings.Join(paragraphs, "\n\n"), nil
}

// prepareSubagent gives a subagent its environment, and its model, since a switch of its parent's
// does not reach it. It also leaves it a note of its own subagents, for when it is resumed.
func (a *adapter) prepareSubagent(ctx context.Context, child look, subagent fact.Subagent) error {
	if err := a.giveEnvironment(ctx, subagent.SessionID); err != nil {
		return err
	}
	if err := a.useModel(ctx, child.session, choice{model: subagent.Model, variant: subagent.Variant}); err != nil {
		return err
	}
	below, err := a.handBack(ctx, subagent.Below)
	if err != nil || below == "" {
		return err
	}
	note := newSynthetic(child.position+resumeSuffix, "", below)
	note.Resume = false
	return a.api.Post(ctx, subagent.SessionID, note)
}

// subagentsTag tells apart the ids of messages about different subagents, which may come at the same position.
func subagentsTag(subagents []fact.Subagent) string {
	if len(subagents) == 0 {
		return ""
	}
	hash := fnv.New32a()
	for _, subagent := range subagents {
		io.WriteString(hash, subagent.SessionID)
	}
	return fmt.Sprintf("%08x", hash.Sum32())
}
