package opencode1

import (
	"cmp"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/status"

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
	// A script's `run` is its own server, or has seen its turn fail and gone.
	strangersRun := reading.Session.MadeByRun() && !t.heardOf(reading.Session.ID)
	if t.seesEveryPrompt || strangersRun {
		return false
	}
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

// heardOf reports whether the engine has been told of a session.
func (t *translator) heardOf(id string) bool {
	s := t.sessions[id]
	return s != nil && s.told.described != fact.Described{}
}

// read takes a session's history, and reports what is new in it.
func (t *translator) read(now time.Time, h history) {
	s := t.session(cmp.Or(h.directory, h.Session.Directory), h.Session.ID)
	if t.promptedInGap(h.Reading) {
		s.activeSince = t.gapStart
	}
	wasRunning, was := s.status.Running(), s.position()
	wasOpen := s.step == nil || !s.step.Completed()
	h.Messages = s.withoutShells(h.Messages, h.Status.Running())
	messages := s.takeHistory(now, h)
	t.settleIdle(now, s, was, wasRunning, wasOpen)
	s.knowledge, s.wasRead, s.todos = current, true, countTodos(h.todos)
	t.describe(s)
	t.reportHistory(now, s, messages)
	s.activeSince, s.crashed = time.Time{}, false
	t.review(now, s)
}

// withoutShells notes the "!" commands among messages, and returns the rest.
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

// message is a prompt or a step.
type message struct {
	prompt *prompt
	step   *step
}

// takeHistory folds in a read as the events that would have announced it, and returns its messages.
func (s *session) takeHistory(now time.Time, h history) (messages []message) {
	stepBefore, promptBefore, failureBefore := s.step, s.prompt, s.failure
	// Whether a prompt was queued is read from the messages' own times.
	s.info, s.status = h.Session, v1.Status{Type: v1.Idle}
	var follows v1.Message
	for _, entry := range h.Messages {
		messages = append(messages, s.takeEntry(now, entry, follows))
		if !entry.Info.FromUser() {
			follows = entry.Info
		}
	}
	if s.step != nil {
		s.step.closeStreams()
		s.placePrompt(h.Reading, s.step != stepBefore, s.prompt == promptBefore, failureBefore)
	}
	s.status, s.requests = h.Status, nil
	if !s.status.Running() {
		return messages
	}
	s.failure = nil
	if s.doing.since.IsZero() {
		s.doing.enter(now, status.Waiting)
	}
	if s.prompt != nil {
		s.prompt.ran = true
	}
	if s.step != nil {
		s.step.retried = s.step.retried || s.status.Type == v1.Retry
		// The server still lists the requests of turns that have ended.
		s.requests = slices.DeleteFunc(slices.Clone(h.requests), func(r v1.Request) bool {
			return r.SessionID != s.id || r.Tool.MessageID != "" && r.Tool.MessageID != s.step.ID
		})
	}
	return messages
}

// takeEntry takes a message that was read. follows is the assistant message before it.
func (s *session) takeEntry(now time.Time, entry v1.Entry, follows v1.Message) (m message) {
	if entry.Info.FromUser() {
		m.prompt, _ = s.promptFor(entry.Info)
		// A message with no parts is being stored at this moment, and its events will follow.
		m.prompt.follows, m.prompt.live = follows, m.prompt.live || len(entry.Parts) == 0
		if isAfterTurn := s.step == nil || s.step.Completed() && !asksAgain(&s.step.Message); m.prompt == s.draft && m.prompt != s.prompt && isAfterTurn {
			s.steps = 0
		}
	} else {
		m.step = s.stepFor(entry.Info)
	}
	for _, part := range entry.Parts {
		s.lookForImages(part)
		if m.prompt != nil {
			s.takePromptPart(entry.Info.Time.Created.Time(), m.prompt, part)
		} else {
			s.takeStepPart(cmp.Or(max(part.Time.Start, part.State.Time.Start).Time(), now), m.step, part)
		}
	}
	return m
}

// placePrompt settles, after a read, how the newest prompt stands to the newest step.
func (s *session) placePrompt(reading v1.Reading, newStep, samePrompt bool, failureBefore *api.Error) {
	if s.prompt == nil {
		return
	}
	step, running := s.step, reading.Status.Running()
	parentSeen := slices.ContainsFunc(reading.Messages, func(e v1.Entry) bool { return e.Info.ID == step.ParentID })
	waits, isNewer := !s.answered(), s.prompt.Info.After(&step.Message)
	if newStep && !parentSeen && waits && !isNewer {
		s.prompt = nil // the step's prompt could not be read, and the one that we know is an older one
		return
	}
	if running && !step.Completed() {
		s.prompt.queued = waits
	}
	// Events may have told of the prompt before the read told of the step that precedes it.
	if samePrompt && waits && isNewer {
		if step.Completed() || newStep && !running {
			s.prompt.queued = !s.prompt.resumes && step.Time.Completed > s.prompt.Info.Time.Created
		}
		if !s.prompt.queued {
			s.failure = failureBefore
		}
	}
}

// settleIdle notes what a read says of the turn's end. The turn stood at the position was before it.
func (t *translator) settleIdle(now time.Time, s *session, was string, wasRunning, wasOpen bool) {
	moved := s.position() != was
	reply := s.currentStep()
	sawEnd := !wasRunning && !moved && s.failure == nil && (reply != nil && reply.Completed() || reply == nil && s.prompt != nil && s.prompt.ran)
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

// reportHistory reports the prompts and steps of a read that the engine has not been told of.
// The first time, it leaves out those of earlier turns.
func (t *translator) reportHistory(now time.Time, s *session, messages []message) {
	first := 0
	for i, m := range messages {
		if s.told.prompt == nil && m.prompt != nil && writer(m.prompt.Entry) == fact.ByUser {
			first = i
		}
	}
	for i, m := range messages {
		if m.step != nil {
			m.step.witnessed = m.step.witnessed || s.ranHere(m.step.Message, s.status.Running() && m.step == s.currentStep())
		}
		switch {
		case m.step != nil && i >= first:
			t.reportStep(s, m.step)
		case m.step != nil && m.step.After(&s.told.step):
			s.told.step = m.step.Message
		case m.prompt != nil && i >= first:
			// What we posted ran here, even if its events were lost long before the gap seemed to begin.
			ranHere := !s.activeSince.IsZero() || s.status.Running() || s.sent != nil && s.sent.id == m.prompt.Info.ID
			t.reportPrompt(now, s, m.prompt, !m.prompt.live && (!ranHere || m.prompt.Info.Time.Created.Time().Before(t.started)))
		}
	}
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
	return !s.activeSince.IsZero() && lastSign.After(s.activeSince) && message.Time.Created >= s.info.Time.Created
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
		if s.prompt == nil || len(s.prompt.Info.Format) == 0 || s.answered() {
			return fact.NewerPrompt
		}
		reading.Messages = []v1.Entry{{Info: s.prompt.Info}}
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
	case last.ID == position && last.Completed() && stands && s.step != nil && !s.step.Completed():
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
