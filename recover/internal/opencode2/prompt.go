package opencode2

import (
	"cmp"
	"slices"
	"strings"
	"time"

	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/adapt"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// The id of a message of ours is a position with one of these after it. All
// wrappers thus choose the same id, and it sorts right after that position.
const (
	continueSuffix = "turbo"
	tellSuffix     = "turboTell"
	compactSuffix  = "turboCompact"
	// resumeSuffix is for a note that waits for the next turn: the one after our compaction, or a resumed subagent's.
	resumeSuffix = "turboResume"
	// goalSuffix is for the note ahead of the round with which we resume a goal.
	goalSuffix = "turboGoal"
)

// isOurNote reports whether an id is that of a message of ours that starts no turn.
func isOurNote(id string) bool {
	return strings.HasSuffix(id, resumeSuffix) || strings.HasSuffix(id, tellSuffix) || strings.HasSuffix(id, goalSuffix)
}

// subagentPreamble is what OpenCode puts before a subagent's task.
const subagentPreamble = "You are a subagent spawned by another session.\n"

// moveItem is the type of the inbox item of /cd. It gets an execution of its own, which is no turn.
const moveItem = "move"

// ourMark is the key that marks a message of ours in its metadata.
const ourMark = "opencodeTurbo"

// prompt is something that was put into a session's inbox.
type prompt struct {
	id string
	at time.Time
	by fact.Author
	// wakes means that it starts a turn if none runs. The rest are notes that wait
	// for the next turn, such as the output of a "!" command or plan mode's reminder.
	wakes bool
	// typed marks a message of type user, which /compact is not, or a round that the user asked for.
	typed bool
	round roundKind
	// text is the start of a typed message.
	text string
	// queued means that it came during a turn.
	queued bool
	// linedUp means that the user wants it to run after the turn, if one runs, and not as a part of it.
	linedUp bool
	images  bool
	// restart marks the notice with which a service that has started again resumes a turn.
	restart bool
	// child and shell name the background work whose end it announces.
	child, shell string
}

// promptIn reads an inbox item.
func promptIn(item v2.InboxItem) prompt {
	p := newPrompt(item.ID, item.Type, item.Time.Created.Time(), item.Payload)
	p.linedUp = p.typed && item.Delivery == "queue"
	return p
}

// newPrompt reads an inbox item, or the message that it became.
func newPrompt(id, kind string, at time.Time, p v2.Payload) prompt {
	result := prompt{id: id, at: at, images: slices.ContainsFunc(p.Files, v2.Attachment.IsImage), child: p.Meta("childID"), shell: cmp.Or(p.Meta("shellID"), p.Meta("jobID"))}
	result.round, result.restart = roundOf(kind, p), isRestartNotice(p)
	switch {
	case result.round == nextRound:
		result.wakes = true
	case result.round != noRound:
		result.by, result.wakes, result.typed = fact.ByUser, true, true
	case p.Metadata[ourMark] != nil || strings.HasSuffix(id, compactSuffix):
		result.by, result.wakes = fact.ByRecovery, !isOurNote(id)
	case kind == "user" || kind == "compaction":
		result.by, result.wakes, result.typed = fact.ByUser, true, kind == "user"
		result.text = adapt.Head(strings.TrimPrefix(p.Text, subagentPreamble), fact.PromptRunes)
	default:
		// Nothing says whether a synthetic message was posted with resume. The
		// ends of background jobs are, and any other shows by starting a turn.
		result.wakes = result.child != "" || p.Meta("jobID") != ""
	}
	return result
}

func isRestartNotice(p v2.Payload) bool { return p.Meta("notice") == "restart" }
