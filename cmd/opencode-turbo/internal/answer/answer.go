// Package answer reads from OpenCode how the model's answers ended, for a report to show. Nothing that it reads is stored.
package answer

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/journal"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
)

const (
	// readers is how many sessions are read at a time.
	readers = 4
	// maxPage is the most messages in one request. A message holds the whole output of its tools.
	maxPage = 64
)

// reply is one message of the model's.
type reply struct {
	// at is the middle of the time that it took. A queued turn begins as the one before it ends,
	// so by the journal's times the start or the end of a message may fall into a neighbouring turn.
	at time.Time
	// text is its last text, if it has any.
	text string
}

func newReply(created, completed api.Millis) reply {
	return reply{at: ((created + max(created, completed)) / 2).Time()}
}

// AddLastSentences sets the LastSentence of the stories that ended in an answer, as far as it can before
// ctx ends. serverOf returns a client for a server that has the session, or nil.
func AddLastSentences(ctx context.Context, stories []journal.Story, serverOf func(journal.Session) *opencode.Client) {
	// A session's newest turn takes one small request, so all of those come before the earlier turns, which may take many.
	var newest [][]*journal.Story
	earlier := map[string][]*journal.Story{}
	for i := range slices.Backward(stories) {
		switch story := &stories[i]; {
		case story.State != journal.Done && story.State != journal.Unfinished:
		case story.Newest:
			newest = append(newest, []*journal.Story{story})
		default:
			earlier[story.Session.Session] = append(earlier[story.Session.Session], story)
		}
	}
	batches := make(chan []*journal.Story, len(stories))
	for _, batch := range slices.AppendSeq(newest, maps.Values(earlier)) {
		batches <- batch
	}
	close(batches)
	var reading sync.WaitGroup
	for range readers {
		reading.Go(func() {
			for batch := range batches {
				if client := serverOf(batch[0].Session); client != nil && ctx.Err() == nil {
					addToSession(ctx, client, batch)
				}
			}
		})
	}
	reading.Wait()
}

// addToSession reads the answers to some turns of one session, which are listed newest first.
func addToSession(ctx context.Context, client *opencode.Client, stories []*journal.Story) {
	oldest, read := stories[len(stories)-1], replies2
	if oldest.Wrapper.Server.Generation < 2 {
		read = replies1
	}
	replies := read(ctx, client, oldest.Turn)
	for _, story := range stories {
		at := slices.IndexFunc(replies, func(r reply) bool { return !r.at.After(story.Since) })
		if at >= 0 && !replies[at].at.Before(story.Started) {
			story.LastSentence = lastSentence(replies[at].text)
		}
	}
}

// replies1 reads OpenCode 1's replies, newest first, back to the last one of the turn.
func replies1(ctx context.Context, client *opencode.Client, turn journal.Turn) (replies []reply) {
	messages, _, _ := v1.On(client).MessagesSince(ctx, turn.Folder, turn.Session, turn.Since)
	for _, message := range slices.Backward(messages) {
		if message.Info.FromUser() || bool(message.Info.Summary) {
			continue
		}
		r := newReply(message.Info.Time.Created, message.Info.Time.Completed)
		for _, part := range message.Parts {
			if part.Type == v1.PartText {
				r.text = part.Text
			}
		}
		replies = append(replies, r)
	}
	return replies
}

// replies2 is replies1 for OpenCode 2.
func replies2(ctx context.Context, client *opencode.Client, turn journal.Turn) (replies []reply) {
	for limit, cursor := 1, ""; ; limit = min(4*limit, maxPage) {
		messages, next, _ := v2.On(client).Messages(ctx, turn.Session, "assistant", cursor, limit)
		for _, message := range messages {
			r := newReply(message.Time.Created, message.Time.Completed)
			for _, part := range message.Content {
				if part.Type == "text" {
					r.text = part.Text
				}
			}
			replies = append(replies, r)
		}
		if len(messages) < limit || next == "" || !replies[len(replies)-1].at.After(turn.Since) {
			return replies
		}
		cursor = next
	}
}
