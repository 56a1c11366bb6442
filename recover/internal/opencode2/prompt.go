package opencode2

import (
	"slices"
	"strings"
	"time"

	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// The id of a message of ours is a position with one of these after it. All
// wrappers thus choose the same id, and it sorts right after that position.
const (
	continueSuffix = "turbo"
	tellSuffix     = "turboTell"
	compactSuffix  = "turboCompact"
	// resumeSuffix is for the message that goes on with the work after our compaction.
	resumeSuffix = "turboResume"
)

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
	// typed marks a message of type user, which /compact is not.
	typed bool
	// queued means that it came during a turn.
	queued bool
	images bool
	// child and shell name the background work whose end it announces.
	child, shell string
}

// newPrompt reads an inbox item, or the message that it became.
func newPrompt(id, kind string, at time.Time, p v2.Payload) prompt {
	result := prompt{id: id, at: at, images: slices.ContainsFunc(p.Files, v2.Attachment.IsImage), child: p.Meta("childID"), shell: p.Meta("shellID")}
	switch {
	case p.Metadata[ourMark] != nil || strings.HasSuffix(id, compactSuffix):
		result.by, result.wakes = fact.ByRecovery, !strings.HasSuffix(id, resumeSuffix) && !strings.HasSuffix(id, tellSuffix)
	case kind == "user" || kind == "compaction":
		result.by, result.wakes, result.typed = fact.ByUser, true, kind == "user"
	default:
		// Nothing says whether a synthetic message was posted with resume. The
		// ends of background jobs are, and any other shows by starting a turn.
		result.wakes = result.child != "" || p.Meta("jobID") != ""
	}
	return result
}
