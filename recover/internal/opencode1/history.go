package opencode1

import (
	"cmp"
	"slices"
	"time"

	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// lastIdleDelay is the longest that a turn's last idle event comes after its completed message.
const lastIdleDelay = 2 * time.Second

// history is a read of one session, which stands in for its events.
type history struct {
	v1.Reading
	directory string
	requests  []v1.Request
	todos     []v1.Todo
}

// promptedInGap keeps out most sessions of other OpenCode processes, which
// share the database: a turn that ran here unseen was prompted during the gap.
func (t *translator) promptedInGap(reading v1.Reading) bool {
	return slices.ContainsFunc(reading.Messages, func(entry v1.Entry) bool {
		created := entry.Info.Time.Created.Time()
		return entry.Info.FromUser() && created.After(t.gapStart) && created.Before(t.gapEnd)
	})
}

// unheardPrompt returns the id of the prompt that a read ends in, or ends in an
// answer to, if that came while the stream was up and yet no event has told of it.
// Either its events are on their way, or it belongs to another OpenCode process.
func (t *translator) unheardPrompt(reading v1.Reading) string {
	if len(reading.Messages) == 0 {
		return ""
	}
	last := reading.Messages[len(reading.Messages)-1].Info
	id := cmp.Or(last.ParentID, last.ID)
	at := slices.IndexFunc(reading.Messages, func(entry v1.Entry) bool { return entry.Info.ID == id })
	if at >= 0 {
		last = reading.Messages[at].Info
	}
	if s := t.sessions[reading.Session.ID]; last.Time.Created.Time().Before(t.gapEnd) || s != nil && slices.Contains(s.promptIDs, id) {
		return ""
	}
	return id
}

// read takes a session's history, and reports what is new in it.
func (t *translator) read(now time.Time, h history) {
	s := t.session(now, cmp.Or(h.directory, h.Session.Directory), h.Session.ID)
	if t.promptedInGap(h.Reading) {
		s.activeSince = t.gapStart
	}
	h.Messages = s.withoutShells(h.Messages, h.Status.Running())
	t.fold(now, s, h)
	s.knowledge, s.wasRead, s.todos = current, true, countTodos(h.todos)
	t.describe(s)
	t.replay(now, s, h)
	s.activeSince, s.crashed = time.Time{}, false
	t.review(now, s)
}

// withoutShells notes the "!" commands among messages, and returns the rest as the tracker is to see them.
func (s *session) withoutShells(messages []v1.Entry, running bool) (rest []v1.Entry) {
	// If the command's prompt is not among them, its answer is known from events.
	found := shell{replyID: s.shell.replyID}
	for _, entry := range messages {
		if !found.takesEntry(entry) {
			rest = append(rest, entry)
		}
	}
	if found.promptID != "" && found.promptID != s.shell.promptID {
		s.shell = found
	}
	if found.running == nil || !running {
		s.shell.running = nil
	}
	return rest
}

// fold gives the history to the tracker, and notes what it says of the turn's end.
func (t *translator) fold(now time.Time, s *session, h history) {
	if s.Prompt == nil && s.Reply == nil && len(h.Messages) > 0 {
		// The tracker ignores prompts that are older than a note which it has seen.
		t.tracker.Forget(s.ID)
	}
	wasRunning, was := s.Status.Running(), s.position()
	wasOpen := s.Reply == nil || !s.Reply.Completed()
	reading := h.Reading
	reading.Messages = slices.Clone(reading.Messages)
	for i := range reading.Messages {
		parts := slices.Clone(reading.Messages[i].Parts)
		for j := range parts {
			parts[j] = forTracker(parts[j])
		}
		reading.Messages[i].Parts = parts
	}
	s.Session = t.tracker.Apply(now, v1.Event{Directory: s.Directory, SessionID: s.ID, Body: v1.CaughtUp{Reading: reading, Requests: h.requests}})

	moved := s.position() != was
	reply := s.Current()
	sawEnd := !wasRunning && !moved && s.Error == nil && (reply != nil && reply.Completed() || reply == nil && s.Prompt != nil && s.Prompt.Ran)
	switch {
	case s.crashed && !sawEnd:
		s.idle.cause, s.idle.since = idleAfterCrash, now
	case wasRunning || moved:
		s.idle.cause, s.idle.since = idleByRead, now
	}
	switch endIsNews := (moved || wasOpen) && reply != nil; {
	case s.crashed:
		s.idle.lastDueBy = time.Time{}
	case endIsNews && reply.Time.Completed.Time().After(t.gapEnd):
		// The stream was up, so its idle events will come. The reads of other sessions may hold them back for long.
		s.idle.lastDueBy = now.Add(windUpTimeout)
	case endIsNews && t.gapEnd.Sub(reply.Time.Completed.Time()) < lastIdleDelay:
		s.idle.lastDueBy = now.Add(lastIdleDelay)
	}
}

// replay reports the prompts and steps that the engine has not been told of.
// The first time, it leaves out those of earlier turns.
func (t *translator) replay(now time.Time, s *session, h history) {
	first := 0
	var follows v1.Message
	for i, entry := range h.Messages {
		if s.told.prompt == nil && entry.Info.FromUser() && writer(entry) == fact.ByUser {
			first = i
		}
	}
	for i, entry := range h.Messages {
		for _, part := range entry.Parts {
			s.observePart(part)
		}
		if entry.Info.FromUser() {
			d := s.draftOf(entry, follows)
			// What we posted ran here, even if its events were lost long before the gap seemed to begin.
			ranHere := !s.activeSince.IsZero() || h.Status.Running() || s.sent != nil && s.sent.id == entry.Info.ID
			if i >= first {
				t.reportPrompt(now, s, d, !d.live && (!ranHere || entry.Info.Time.Created.Time().Before(t.started)))
			}
			continue
		}
		follows = entry.Info
		p := s.stepFor(entry.Info)
		for _, part := range entry.Parts {
			p.add(part)
		}
		p.witnessed = p.witnessed || s.ranHere(entry.Info, h.Status.Running() && i == lastReply(h.Messages) && s.Current() != nil)
		if i >= first {
			t.reportStep(s, p)
		} else if entry.Info.After(&s.told.step) {
			s.told.step = entry.Info
		}
	}
}

// draftOf returns the draft of a user message that was read. That is s.draft, unless the message is older.
func (s *session) draftOf(entry v1.Entry, follows v1.Message) *draft {
	s.rememberPrompt(entry.Info.ID)
	d := &draft{Entry: v1.Entry{Info: entry.Info}, follows: follows}
	for _, part := range entry.Parts {
		d.add(part)
	}
	// A message with no parts is being stored at this moment, and its events will follow.
	same := s.draft != nil && s.draft.Info.ID == entry.Info.ID
	d.live = same && s.draft.live || len(entry.Parts) == 0
	if same || s.draft == nil || entry.Info.After(&s.draft.Info) {
		s.draft = d
	}
	return d
}

// ranHere reports whether a read shows that an assistant message ran on this server since the adapter began.
func (s *session) ranHere(message v1.Message, running bool) bool {
	if running && !message.Completed() && s.shell.running == nil {
		return true
	}
	if prompt := s.told.prompt; prompt != nil && prompt.Info.ID == message.ParentID && !s.told.promptOld {
		return true
	}
	lastSign := max(message.Time.Created, message.Time.Completed).Time()
	return !s.activeSince.IsZero() && lastSign.After(s.activeSince) && message.Time.Created >= s.Info.Time.Created
}

// lastReply returns the index of the last assistant message, or -1.
func lastReply(messages []v1.Entry) int {
	for i, entry := range slices.Backward(messages) {
		if !entry.Info.FromUser() {
			return i
		}
	}
	return -1
}

// newest says what a session that was read afresh ends in.
func (s *session) newest(position string, reading v1.Reading) fact.Newest {
	stands := s.position() == position
	if reading.Unreadable {
		// It is a prompt with a format, which only its event can have told us of.
		if s.Prompt == nil || len(s.Prompt.Format) == 0 || s.Answered() {
			return fact.NewerPrompt
		}
		reading.Messages = []v1.Entry{{Info: s.Prompt.Message}}
	}
	var shells shell
	var last v1.Message
	for _, entry := range reading.Messages {
		if !shells.takesEntry(entry) && !isNote(entry) {
			last = entry.Info
		}
	}
	told := s.told.prompt
	switch {
	case last.ID == position && last.Completed() && stands && s.Reply != nil && !s.Reply.Completed():
		return fact.NewerStep
	case last.ID == "" && stands && shells.replyID != "" && shells.replyID == s.shell.replyID:
		// A prompt with a format hides all but this "!" command, and events have told of what came before it.
		return fact.Same
	case last.ID == "":
	case last.ID == position:
		return fact.Same
	case last.ID == continuationID(position):
		return fact.Continuation
	case told == nil:
	case stands && last.ID == told.Info.ID:
		return fact.Same
	case !last.FromUser() && slices.Contains(s.promptIDs, last.ParentID):
		return fact.NewerStep
	}
	return fact.NewerPrompt
}
