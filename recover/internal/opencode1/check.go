package opencode1

import (
	"context"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/moment"
	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/adapt"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

func (a *adapter) check(ctx context.Context, directory, id string, order fact.Check) (answer fact.Reading, err error) {
	// The slow part comes first, so that the session's own read is fresh.
	if !order.OtherWorkSince.IsZero() {
		if answer.OtherWork, err = a.otherWork(ctx, directory, id, order.OtherWorkSince); err != nil {
			return answer, err
		}
	}
	statuses := map[string]v1.Status{}
	for _, subagent := range order.Running {
		if subagent == id {
			continue
		}
		reading, err := a.client.Probe(ctx, directory, subagent)
		if err != nil && !a.isGone(ctx, directory, subagent, err) {
			return answer, err
		}
		statuses[subagent], answer.ToolRunning = reading.Status, answer.ToolRunning || toolRunning(reading)
	}
	reading, err := a.client.Probe(ctx, directory, id)
	if err == nil && len(reading.Messages) == 1 && reading.Messages[0].Info.ID != order.Position {
		// Only the message before it shows whether this is a "!" command.
		reading, err = a.client.Read(ctx, directory, id)
	}
	if err != nil {
		return answer, err
	}
	statuses[id] = reading.Status

	answer.Running, answer.Undone = reading.Status.Running(), reading.Session.Revert != nil
	answer.Cancel = reading.Session.Metadata.Cancel
	answer.NextTry = map[string]time.Time{}
	for _, waiting := range order.Running {
		if status := statuses[waiting]; status.Type == v1.Retry {
			answer.NextTry[waiting] = status.Next.Time()
		}
	}
	answer.ToolRunning = answer.ToolRunning || toolRunning(reading)
	a.with(func(t *translator, _ time.Time) {
		if s := t.sessions[id]; s != nil {
			answer.Newest = s.newest(order.Position, reading)
		}
	})
	return answer, nil
}

// toolRunning reports whether the newest step has a running call that is no subagent's.
// The session must run too: after a crash, a call is stored as running for ever.
func toolRunning(reading v1.Reading) bool {
	at := lastReply(reading.Messages)
	return at >= 0 && reading.Status.Running() && slices.ContainsFunc(reading.Messages[at].Parts, func(part v1.Part) bool {
		return part.State.Status == v1.ToolRunning && part.State.Metadata.SessionID == ""
	})
}

// otherWork reports whether the user has had files changed by another top-level session of the
// folder. All of a user's OpenCode processes share the database that it reads.
func (a *adapter) otherWork(ctx context.Context, directory, id string, since time.Time) (bool, error) {
	sessions, err := a.client.SessionsSince(ctx, directory, since)
	if err != nil {
		return false, err
	}
	for _, session := range sessions {
		if session.ID == id || session.ParentID != "" {
			continue
		}
		// A fork's copies are older than the fork.
		from := moment.Later(since, session.Time.Created.Time().Add(-time.Millisecond))
		messages, complete, err := a.client.MessagesSince(ctx, directory, session.ID, from)
		if a.isGone(ctx, directory, session.ID, err) {
			continue
		}
		if err != nil {
			return false, err
		}
		if !complete || changedFiles(messages, from) {
			return true, nil
		}
	}
	return false, nil
}

// changedFiles reports whether a turn that the user began after since changed files before it met
// any failure. One that failed first has waited beside ours.
func changedFiles(messages []v1.Entry, since time.Time) bool {
	var previous *prompt
	var follows v1.Message
	counts := false
	for _, entry := range messages {
		if !entry.Info.FromUser() {
			if counts && slices.ContainsFunc(entry.Parts, showsChange) {
				return true
			}
			follows, counts = entry.Info, counts && entry.Info.Error == nil
			continue
		}
		p := &prompt{Entry: entry, follows: follows}
		switch author := p.author(previous); {
		case !isPrompt(entry):
			continue
		case author == fact.ByUser:
			counts = entry.Info.Time.Created.Time().After(since)
		case author == fact.ByRecovery:
			counts = false
		}
		previous = p
	}
	return false
}

func showsChange(part v1.Part) bool {
	return part.Type == v1.PartPatch || part.Type == v1.PartTool && len(readCall(part).Files) > 0
}

func (a *adapter) catalog(ctx context.Context, directory string) (fact.Catalog, error) {
	offered, err := a.client.Catalog(ctx, directory)
	return adapt.Catalog(offered), err
}
