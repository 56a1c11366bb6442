package opencode1

import (
	"slices"
	"time"

	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// replayDelay is the longest that OpenCode takes, after a compaction, to store the prompt that overflowed again.
const replayDelay = time.Second

// draft is a user message with the parts that have come so far.
type draft struct {
	v1.Entry
	// follows is the assistant message before it.
	follows v1.Message
	// live means that an event announced it, and not a read.
	live bool
}

func (d *draft) add(part v1.Part) {
	if !isShellPart(part) {
		part.Text = ""
	}
	d.Parts = append(d.Parts, part)
}

// isPrompt reports whether a user message starts or steers a turn. One with only
// ignored parts is a plugin's note to the user.
func isPrompt(entry v1.Entry) bool {
	return slices.ContainsFunc(entry.Parts, func(part v1.Part) bool { return !part.Ignored && !isShellPart(part) })
}

// isNote reports whether a message is known to be a plugin's note. Our own begin with an ignored part too.
func isNote(entry v1.Entry) bool {
	return entry.Info.FromUser() && len(entry.Parts) > 0 &&
		!slices.ContainsFunc(entry.Parts, func(part v1.Part) bool { return !part.Ignored || part.Metadata.Turbo })
}

func partOfType(entry v1.Entry, kind v1.PartType) (part v1.Part, found bool) {
	if at := slices.IndexFunc(entry.Parts, func(part v1.Part) bool { return part.Type == kind }); at >= 0 {
		return entry.Parts[at], true
	}
	return part, false
}

// writer says who wrote a user message, by its parts alone.
func writer(entry v1.Entry) fact.Author {
	author := fact.ByOpenCode
	for _, part := range entry.Parts {
		switch {
		case part.Metadata.Turbo:
			return fact.ByRecovery
		case !part.Ignored && !part.Synthetic && !part.Auto:
			author = fact.ByUser
		}
	}
	return author
}

// author corrects writer by what came before the message. previous is the prompt before it.
func (d *draft) author(previous *draft) fact.Author {
	reply := d.follows
	if compaction, ok := partOfType(d.Entry, v1.PartCompaction); ok {
		// A compaction carries no mark of ours. OpenCode starts none by itself after a turn's end.
		cutShort := reply.ID != "" && (reply.Error != nil || bool(reply.Summary) && reply.Finish == "")
		promptedSince := previous != nil && reply.Completed() && previous.Info.Time.Created > reply.Time.Completed
		if cutShort && !promptedSince && (compaction.Auto || bool(reply.Summary)) {
			return fact.ByRecovery
		}
	} else if previous != nil && reply.ParentID == previous.Info.ID && reply.Error == nil {
		// After an overflow, OpenCode compacts and then stores a copy of the prompt.
		compaction, _ := partOfType(previous.Entry, v1.PartCompaction)
		delay := d.Info.Time.Created.Time().Sub(reply.Time.Completed.Time())
		if compaction.Auto && delay >= 0 && delay < replayDelay {
			return fact.ByOpenCode
		}
	}
	return writer(d.Entry)
}

// awaitsAuthor reports whether more parts may change who wrote the message of
// this one: the TUI puts hidden context before the user's text. Another event always follows the last part.
func (s *session) awaitsAuthor(part v1.Part) bool {
	return s.draft != nil && part.MessageID == s.draft.Info.ID && part.Synthetic && writer(s.draft.Entry) == fact.ByOpenCode
}

// reportPrompt reports a prompt and its model, unless it or a later one has been reported.
func (t *translator) reportPrompt(now time.Time, s *session, d *draft, old bool) {
	previous := s.told.prompt
	if !isPrompt(d.Entry) || previous != nil && (previous.Info.ID == d.Info.ID || !d.Info.After(&previous.Info)) {
		return
	}
	_, command := partOfType(d.Entry, v1.PartSubtask)
	prompted := fact.Prompted{
		ID: d.Info.ID, By: d.author(previous), At: d.Info.Time.Created.Time(), Agent: d.Info.Agent, Command: command,
		Queued: d.follows.Time.Completed > d.Info.Time.Created, Old: old || d.Info.Time.Created < s.Info.Time.Created,
	}
	if d.live && !prompted.Old {
		// The row's timer and a claim go by our clock, from which the server's may differ.
		prompted.At, prompted.Offset = now, now.Sub(prompted.At)
	}
	if s.Prompt != nil && s.Prompt.ID == d.Info.ID && !s.Answered() {
		prompted.Queued = s.Current() != nil
	}

	// OpenCode's own prompts copy the model of the one before, which may be a fallback.
	chosen := prompted.By == fact.ByOpenCode && previous != nil && previous.Info.Asked.Model != d.Info.Asked.Model
	if prompted.By == fact.ByUser || chosen || s.own.ID == "" {
		s.own = d.Info
	}
	if model := (fact.ModelSet{Model: d.Info.Asked.Model, Own: s.own.Asked.Model}); model != s.told.model {
		s.told.model = model
		t.say(s.ID, model)
	}
	if prompted.By == fact.ByUser {
		s.toolsRan = false
		if s.Info.ParentID != "" {
			prompted.By = fact.ByOpenCode // the parent's model wrote it
		}
	}
	if s.hasEnded() {
		// It crossed the turn's end, and may or may not start a turn of its own.
		s.idle.quietUntil = now.Add(startTimeout)
	}
	if d.live && s.idle.cause == idleAfterCrash && !s.crashed {
		s.idle.cause = idleByRead // the crash was the end of an earlier turn
	}
	s.told.prompt, s.told.promptOld = d, prompted.Old
	s.told.end = nil
	if !prompted.Queued {
		s.told.working, s.told.retry = nil, nil
	}
	t.say(s.ID, prompted)
}
