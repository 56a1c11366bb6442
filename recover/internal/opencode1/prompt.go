package opencode1

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/adapt"

	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// replayDelay is the longest that OpenCode takes, after a compaction, to store the prompt that overflowed again.
const replayDelay = time.Second

// prompt is a user message with the parts that have come so far. Their texts are dropped.
type prompt struct {
	v1.Entry
	// text is the start of what the user typed.
	text string
	// follows is the assistant message before it.
	follows v1.Message
	// live means that an event announced it, and not a read.
	live bool

	// The rest is set once it has a part for the model, which came at this time.
	at time.Time
	// resumes marks a continuation, or a second try at a failed compaction.
	resumes bool
	// queued means that it came while an earlier prompt was being answered.
	queued bool
	// ran means that the session has been busy since it came.
	ran bool
}

func (p *prompt) add(part v1.Part) {
	if p.text == "" && !part.Synthetic && !part.Ignored {
		p.text = adapt.Head(cmp.Or(part.Text, part.Prompt), fact.PromptRunes)
	}
	if part.Prompt = ""; !isShellPart(part) {
		part.Text = ""
	}
	p.Parts = append(slices.DeleteFunc(p.Parts, func(old v1.Part) bool { return old.ID == part.ID }), part)
}

// compaction returns the part that makes it a request to compact.
func (p *prompt) compaction() (part v1.Part, found bool) {
	return partOfType(p.Entry, v1.PartCompaction)
}

// promptFor takes a user message and returns its prompt. That is s.draft, unless the message is older.
func (s *session) promptFor(message v1.Message) (p *prompt, isNew bool) {
	if !slices.Contains(s.promptIDs, message.ID) {
		s.promptIDs = append(s.promptIDs[max(len(s.promptIDs)+1-keptPromptIDs, 0):], message.ID)
	}
	for _, known := range []*prompt{s.draft, s.prompt} {
		if known != nil && known.Info.ID == message.ID {
			known.Info = message
			return known, false
		}
	}
	p = &prompt{Entry: v1.Entry{Info: message}}
	if s.draft == nil || message.After(&s.draft.Info) {
		s.draft = p
	}
	return p, true
}

// takePromptPart takes a part of a user message, from an event or a read. The
// newest message becomes s.prompt with its first part for the model.
func (s *session) takePromptPart(now time.Time, p *prompt, part v1.Part) {
	p.add(part)
	if part.Ignored || isShellPart(part) || s.prompt != nil && !p.Info.After(&s.prompt.Info) {
		return
	}
	s.prompt, p.at, p.ran = p, now, s.status.Running()
	// A Tell only queues behind the running step.
	p.resumes = part.Metadata.Turbo && !strings.HasSuffix(p.Info.ID, tellSuffix)
	if before := s.step; before != nil {
		p.resumes = p.resumes || part.Type == v1.PartCompaction && bool(before.Summary) && !before.succeeded()
		stillOpen := !before.Completed() && (s.status.Running() || s.failure != nil)
		p.queued = !p.resumes && (stillOpen || before.Time.Completed > p.Info.Time.Created)
	}
	// A read may show a prompt whose error has come already.
	if !p.queued && !s.failureAt.After(now) {
		s.failure = nil
	}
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
func (p *prompt) author(previous *prompt) fact.Author {
	reply := p.follows
	if compaction, ok := p.compaction(); ok {
		// A compaction carries no mark of ours. OpenCode starts none by itself after a turn's end.
		cutShort := reply.ID != "" && (reply.Error != nil || bool(reply.Summary) && reply.Finish == "")
		promptedSince := previous != nil && reply.Completed() && previous.Info.Time.Created > reply.Time.Completed
		if cutShort && !promptedSince && (compaction.Auto || bool(reply.Summary)) {
			return fact.ByRecovery
		}
	} else if previous != nil && reply.ParentID == previous.Info.ID && reply.Error == nil {
		// After an overflow, OpenCode compacts and then stores a copy of the prompt.
		compaction, _ := previous.compaction()
		delay := p.Info.Time.Created.Time().Sub(reply.Time.Completed.Time())
		if compaction.Auto && delay >= 0 && delay < replayDelay {
			return fact.ByOpenCode
		}
	}
	return writer(p.Entry)
}

// awaitsAuthor reports whether more parts may change who wrote the message of
// this one: the TUI puts hidden context before the user's text. Another event always follows the last part.
func (s *session) awaitsAuthor(part v1.Part) bool {
	return s.draft != nil && part.MessageID == s.draft.Info.ID && part.Synthetic && writer(s.draft.Entry) == fact.ByOpenCode
}

// reportPrompt reports a prompt and its model, unless it or a later one has been reported.
func (t *translator) reportPrompt(now time.Time, s *session, p *prompt, old bool) {
	previous := s.told.prompt
	if !isPrompt(p.Entry) || previous != nil && (previous.Info.ID == p.Info.ID || !p.Info.After(&previous.Info)) {
		return
	}
	_, command := partOfType(p.Entry, v1.PartSubtask)
	prompted := fact.Prompted{
		ID: p.Info.ID, By: p.author(previous), At: p.Info.Time.Created.Time(), Agent: p.Info.Agent, Command: command, Text: p.text,
		Queued: p.follows.Time.Completed > p.Info.Time.Created, Old: old || p.Info.Time.Created < s.info.Time.Created,
	}
	if p.live && !prompted.Old {
		// The row's timer and a claim go by our clock, from which the server's may differ.
		prompted.At, prompted.Offset = now, now.Sub(prompted.At)
	}
	if s.prompt != nil && s.prompt.Info.ID == p.Info.ID && !s.answered() {
		prompted.Queued = s.currentStep() != nil
	}

	// OpenCode's own prompts copy the model of the one before, which may be a fallback.
	chosen := prompted.By == fact.ByOpenCode && previous != nil && previous.Info.Asked.Model != p.Info.Asked.Model
	if prompted.By == fact.ByUser || chosen {
		s.own = p.Info.Asked
	}
	s.own = cmp.Or(p.OwnModel(), s.own, p.Info.Asked)
	t.reportModel(s, fact.ModelSet{Model: p.Info.Asked.Model, Own: s.own.Model})
	if prompted.By == fact.ByUser || s.told.end != nil && s.told.end.Outcome == fact.Answered {
		s.lostSummary = false
	}
	if prompted.By == fact.ByUser {
		s.toolsRan = false
		if s.info.ParentID != "" {
			prompted.By = fact.ByOpenCode // the parent's model wrote it
		}
	}
	if s.hasEnded() {
		// It crossed the turn's end, and may or may not start a turn of its own.
		s.idle.quietUntil = now.Add(startTimeout)
	}
	if p.live && s.idle.cause == idleAfterCrash && !s.crashed {
		s.idle.cause = idleByRead // the crash was the end of an earlier turn
	}
	s.told.prompt, s.told.promptOld = p, prompted.Old
	s.told.end = nil
	if !prompted.Queued {
		s.told.working, s.told.retry = nil, nil
	}
	t.say(s.id, prompted)
}
