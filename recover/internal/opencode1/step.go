package opencode1

import (
	"slices"
	"strings"
	"time"

	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/adapt"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// handedOverRunes is how many characters from the end of a step's text are handed over.
const handedOverRunes = 12_000

// step is an assistant message. One holds the parts of all of OpenCode's own tries.
type step struct {
	v1.Message
	// witnessed means that it ran on this server since the adapter began. History, and a fork's copy of it, did not.
	witnessed bool
	// retried means that OpenCode has tried it more than once.
	retried bool
	// refused means that the user turned down one of its permissions or questions.
	refused bool
	tools   []*tool
	streams []*stream
	// try is the id of the part that began its newest try.
	try string
}

// stream is a text or reasoning part. Its text is gathered from deltas, since
// OpenCode stores none if a retry or a crash cuts it off.
type stream struct {
	id, try   string
	reasoning bool
	text      []byte
	// stored means that OpenCode has the text too.
	stored bool
	// closed means that the text is whole, or that a gap left a hole in it.
	closed bool
}

// succeeded reports whether the model finished this step.
func (p *step) succeeded() bool {
	return p.Completed() && p.Error == nil && p.Finish != "" && p.Finish != "unknown"
}

// stepFor takes an assistant message and returns its step. That is s.step, unless the message is older.
func (s *session) stepFor(message v1.Message) *step {
	switch {
	case s.step == nil || s.step.ID != message.ID && message.After(&s.step.Message):
		s.step, s.failure = &step{}, nil
		s.steps++
		if s.prompt != nil {
			s.prompt.queued = message.ParentID != s.prompt.Info.ID
		}
	case s.step.ID != message.ID:
		return &step{Message: message}
	case s.step.Completed() && !message.Completed():
		return s.step // the event is older than what a read has shown
	}
	justEnded := message.Completed() && !s.step.Completed()
	s.step.Message = message
	if message.Completed() && message.Error != nil {
		s.failure = nil
		// A read may have shown neither a busy session nor an error when the prompt came.
		if justEnded && !s.answered() && !s.prompt.resumes {
			s.prompt.queued = s.prompt.queued || message.Time.Completed > s.prompt.Info.Time.Created
		}
	}
	return s.step
}

// takeStepPart takes a part of a step, from an event or a read.
func (s *session) takeStepPart(now time.Time, p *step, part v1.Part) {
	// Only the step in progress says what the model is doing.
	doing := new(doing)
	if p == s.step && !p.succeeded() {
		doing = &s.doing
	}
	switch part.Type {
	case v1.PartStepStart:
		p.try = part.ID
	case v1.PartTool:
		call := p.takeTool(now, part)
		p.refused = p.refused || call.refused()
		if call.status != v1.ToolRunning {
			doing.state, doing.since, doing.written = status.Working, now, 0
		}
	case v1.PartText, v1.PartReasoning:
		streamed := p.takeStream(part)
		if streamed.reasoning && part.Time.End == 0 {
			doing.enter(now, status.Thinking)
		} else {
			doing.enter(now, status.Working)
		}
	}
}

func (p *step) takeStream(part v1.Part) *stream {
	streamed := p.stream(part.ID)
	if streamed == nil {
		streamed = &stream{id: part.ID, reasoning: part.Type == v1.PartReasoning}
		p.streams = append(p.streams, streamed)
	}
	streamed.try, streamed.closed = p.try, streamed.closed || part.Time.End != 0
	if part.Text != "" && !streamed.reasoning {
		streamed.text, streamed.stored = []byte(lastBytes(part.Text, fact.ReplyBytes)), true
	}
	return streamed
}

func (s *session) takeDelta(now time.Time, delta v1.PartDelta) {
	if s.step == nil || s.step.succeeded() {
		return
	}
	streamed := s.step.stream(delta.PartID)
	if streamed == nil {
		return
	}
	if streamed.reasoning {
		s.doing.enter(now, status.Thinking)
	} else {
		s.doing.enter(now, status.Working)
	}
	s.doing.written.Add(delta.Text)
	if streamed.reasoning || streamed.closed {
		return
	}
	streamed.text = append(streamed.text, delta.Text...)
	// Cut seldom, so that the copying stays linear: a character has at most 4 bytes.
	if len(streamed.text) > 8*handedOverRunes {
		streamed.text = []byte(adapt.Tail(string(streamed.text), handedOverRunes))
	}
}

func (p *step) stream(id string) *stream {
	for _, streamed := range slices.Backward(p.streams) {
		if streamed.id == id {
			return streamed
		}
	}
	return nil
}

// closeStreams keeps later deltas from being joined to text from before a gap.
func (p *step) closeStreams() {
	for _, streamed := range p.streams {
		streamed.closed = true
	}
}

// text returns what OpenCode has stored of the last try's text, or its last ReplyBytes.
func (p *step) text() string {
	var texts []string
	for _, streamed := range p.streams {
		if streamed.stored && streamed.try == p.try {
			texts = append(texts, string(streamed.text))
		}
	}
	return lastBytes(strings.Join(texts, "\n\n"), fact.ReplyBytes)
}

// textSeen returns the end of the text that the user has seen, stored or not.
// Every try starts afresh, so it is that of the last try that wrote any.
func (p *step) textSeen() string {
	var texts []string
	var try string
	for _, streamed := range p.streams {
		if len(streamed.text) == 0 {
			continue
		}
		if streamed.try != try {
			try, texts = streamed.try, nil
		}
		texts = append(texts, string(streamed.text))
	}
	return adapt.Tail(strings.Join(texts, "\n\n"), handedOverRunes)
}

func (p *step) reasoned() bool {
	return slices.ContainsFunc(p.streams, func(s *stream) bool { return s.reasoning && s.try == p.try })
}

// calls returns the calls that have ended by themselves.
func (p *step) calls() (calls []fact.Call) {
	for _, call := range p.tools {
		if call.ended != nil {
			calls = append(calls, *call.ended)
		}
	}
	return calls
}

func lastBytes(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.Clone(strings.ToValidUTF8(text[len(text)-limit:], ""))
}

// asksAgain reports whether the finish reason is one after which OpenCode makes another request.
func asksAgain(message *v1.Message) bool {
	return (message.Finish == "tool-calls" || message.Finish == "unknown") && !bool(message.Structured) && message.Error == nil
}

// reportStep reports a step that has ended well, unless it or a later one has been reported.
func (t *translator) reportStep(s *session, p *step) {
	calls := p.calls()
	s.toolsRan = s.toolsRan || len(calls) > 0 && (s.told.prompt == nil || p.After(&s.told.prompt.Info))
	// A step with no finish reason was stopped in a retry wait, or overflowed.
	if !p.Completed() || p.Error != nil || p.Finish == "" || !p.After(&s.told.step) {
		return
	}
	s.told.step = p.Message
	ended := fact.StepEnded{
		Model: p.Model, Began: p.Time.Created.Time(), Calls: calls, Cost: p.Cost, Old: !p.witnessed,
		Input: p.Tokens.Input + p.Tokens.Cache.Read + p.Tokens.Cache.Write, Output: p.Tokens.Output + p.Tokens.Reasoning,
	}
	goesOn := asksAgain(&p.Message) || len(calls) > 0
	if prompt := s.told.prompt; prompt != nil {
		compaction, _ := prompt.compaction()
		goesOn = goesOn || compaction.Auto || prompt.Info.After(&p.Message)
	}
	ended.Last = !goesOn || slices.ContainsFunc(p.tools, (*tool).endsTurn)
	switch {
	case bool(p.Summary):
		ended.Kind = fact.Compaction
		s.lostSummary = s.lostSummary || strings.TrimSpace(p.text()) == ""
	case p.Finish == "unknown" && len(calls) == 0:
		ended.Kind = fact.Empty
	}
	t.say(s.id, ended)
}
