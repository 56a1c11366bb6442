package opencode1

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"regexp"
	"slices"
	"strings"
	"sync"

	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/opencode1/activity"
)

var (
	// generatedID matches the ids of subagents and of files with long output, which differ between equal calls.
	generatedID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:ses|tool)_[0-9a-f]{12}[0-9A-Za-z]{14}`) })
	patchedFile = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): *(.*\S)`)
	})
)

// step is an assistant message, with what the tracker frees when it succeeds.
type step struct {
	v1.Message
	// witnessed means that it ran on this server since the adapter began. History, and a fork's copy of it, did not.
	witnessed bool
	// texts are the stored texts of its last try.
	texts    []keyed[string]
	calls    []keyed[fact.Call]
	reasoned bool
	// refused means that the user turned down one of its permissions or questions.
	refused bool
}

// keyed is a value with the id of its part, which events and reads may each give.
type keyed[T any] struct {
	partID string
	value  T
}

func put[T any](list []keyed[T], partID string, value T) []keyed[T] {
	if at := slices.IndexFunc(list, func(k keyed[T]) bool { return k.partID == partID }); at >= 0 {
		list[at].value = value
		return list
	}
	return append(list, keyed[T]{partID, value})
}

func values[T any](list []keyed[T]) (all []T) {
	for _, k := range list {
		all = append(all, k.value)
	}
	return all
}

// stepFor returns the step of an assistant message. That is s.step, unless the message is older.
func (s *session) stepFor(message v1.Message) *step {
	switch {
	case s.step == nil || s.step.ID != message.ID && message.After(&s.step.Message):
		s.step = &step{Message: message}
	case s.step.ID != message.ID:
		return &step{Message: message}
	case message.Completed() || !s.step.Completed():
		s.step.Message = message
	}
	return s.step
}

func (p *step) add(part v1.Part) {
	switch state := part.State; {
	case part.Type == v1.PartStepStart:
		p.texts, p.reasoned = nil, false
	case part.Type == v1.PartReasoning:
		p.reasoned = true
	case part.Type == v1.PartText && part.Text != "":
		p.texts = put(p.texts, part.ID, lastBytes(part.Text, fact.ReplyBytes))
	case state.Status == v1.ToolCompleted, state.Status == v1.ToolFailed && !state.Metadata.Interrupted:
		p.calls = put(p.calls, part.ID, readCall(part))
		p.refused = p.refused || strings.HasPrefix(state.Error, "The user rejected permission") || strings.HasPrefix(state.Error, "The user dismissed")
	}
}

func (p *step) text() string {
	return lastBytes(strings.Join(values(p.texts), "\n\n"), fact.ReplyBytes)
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
	s.toolsRan = s.toolsRan || len(p.calls) > 0 && (s.told.prompt == nil || p.After(&s.told.prompt.Info))
	// A step with no finish reason was stopped in a retry wait, or overflowed.
	if !p.Completed() || p.Error != nil || p.Finish == "" || !p.After(&s.told.step) {
		return
	}
	s.told.step = p.Message
	ended := fact.StepEnded{
		Model: p.Model, Began: p.Time.Created.Time(), Calls: values(p.calls), Cost: p.Cost, Old: !p.witnessed,
		Input: p.Tokens.Input + p.Tokens.Cache.Read + p.Tokens.Cache.Write, Output: p.Tokens.Output + p.Tokens.Reasoning,
	}
	goesOn := asksAgain(&p.Message) || len(p.calls) > 0
	if prompt := s.told.prompt; prompt != nil {
		compaction, _ := partOfType(prompt.Entry, v1.PartCompaction)
		goesOn = goesOn || compaction.Auto || prompt.Info.After(&p.Message)
	}
	ended.Last = !goesOn || p.refused
	switch {
	case bool(p.Summary):
		ended.Kind = fact.Compaction
	case p.Finish == "unknown" && len(p.calls) == 0:
		ended.Kind = fact.Empty
	}
	t.say(s.ID, ended)
}

// input has the fields of a call's input that are read.
type input struct{ Command, FilePath, PatchText string }

func readInput(raw json.RawMessage) (in input) {
	// The input is the model's, so any field may be missing or of another type.
	_ = json.Unmarshal(raw, &in)
	in.Command = activity.Shorten(in.Command, 2000)
	return in
}

func readCall(part v1.Part) fact.Call {
	in := readInput(part.State.Input)
	call := fact.Call{Name: part.Tool, Digest: digest(part)}
	switch {
	case part.Tool == "bash":
		call.Command = in.Command
	case part.State.Status != v1.ToolCompleted:
	case in.FilePath != "" && slices.Contains([]string{"edit", "multiedit", "write"}, part.Tool):
		call.Files = []string{in.FilePath}
	default:
		for _, match := range patchedFile().FindAllStringSubmatch(in.PatchText, -1) {
			call.Files = append(call.Files, strings.Clone(match[1]))
		}
	}
	return call
}

func digest(part v1.Part) uint64 {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(part.State.Input, &fields) // OpenCode stores an object
	delete(fields, "description")
	hash := fnv.New64a()
	// Maps are printed in the order of their keys.
	fmt.Fprintf(hash, "%s\x00%s\x00%s", part.Tool, fields, generatedID().ReplaceAllLiteralString(part.State.Output+part.State.Error, ""))
	return hash.Sum64()
}
