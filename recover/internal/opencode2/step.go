package opencode2

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/adapt"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// step is one request to a model with its tool calls, or one compaction.
type step struct {
	id    string
	model v2.ModelRef
	began time.Time
	// compaction is "auto" or "manual" if the step is one.
	compaction string

	// state began at since, and written is the text that has come in it.
	state   status.State
	since   time.Time
	written adapt.Estimate

	text     string
	reasoned bool
	calls    []*call

	// done means that the request and its calls have ended, with finish or err.
	done   bool
	finish string
	err    v2.Failure
	// aborted means that a call was ended from outside, and refused that this was the user saying no.
	aborted, refused bool
	// wait is set from a failed try until the next one answers.
	wait *fact.WaitingToRetry
}

func (s *step) enter(state status.State, at time.Time) {
	if s.state != state {
		s.state, s.since, s.written = state, at, 0
	}
}

func (s *step) addText(text string) {
	if s.text += text; len(s.text) > fact.ReplyBytes {
		s.text = strings.ToValidUTF8(strings.Clone(s.text[len(s.text)-fact.ReplyBytes:]), "")
	}
}

// last reports whether OpenCode asks nothing more after this step, which is done and did not fail.
func (s *step) last() bool {
	if s.compaction != "" {
		return s.compaction == "manual"
	}
	return len(s.calls) == 0 && s.finish != "length"
}

// closing reports whether the step shows the first sign of the turn's end.
func (s *step) closing() bool {
	return s.wait == nil && (s.aborted || s.done && (s.err.Type != "" || s.last()))
}

// toolRunning reports whether a call runs that is no subagent's.
func (s *step) toolRunning() bool {
	return slices.ContainsFunc(s.calls, func(c *call) bool { return c.Running && !c.ended && c.Name != subagentTool })
}

// call returns the call with that id, or nil.
func (s *step) call(id string) *call {
	if i := slices.IndexFunc(s.calls, func(c *call) bool { return c.id == id }); i >= 0 {
		return s.calls[i]
	}
	return nil
}

func (s *step) openCall(id, name string, at time.Time) {
	if s.call(id) == nil {
		s.calls = append(s.calls, &call{id: id, Tool: fact.Tool{Tool: status.Tool{Name: name, Since: at}}})
	}
}

const (
	shellTool    = "shell"
	subagentTool = "subagent"
)

// fileTools are those that change files.
var fileTools = []string{"write", "edit", "patch"}

// call is one tool call.
type call struct {
	fact.Tool
	id    string
	ended bool
	// refused means that its permission was turned down.
	refused bool
	// title is the one that a subagent's session gets.
	title  string
	files  []string
	todos  *fact.Todos
	digest uint64
}

// toolInput has the fields of a call's input that are read.
type toolInput struct {
	Command, Path, Description, SessionID    string
	Content, OldString, NewString, PatchText string
	Timeout                                  float64
	Todos                                    []struct{ Status string }
}

// toolMetadata has the fields of a call's metadata that are read.
type toolMetadata struct{ SessionID, ShellID, JobID, Status string }

func readMetadata(raw json.RawMessage) (metadata toolMetadata) {
	// A plugin's tool puts what it likes there.
	_ = json.Unmarshal(raw, &metadata)
	return metadata
}

var (
	patchedFile = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): *(.+?)\r?$`)
	})
	generatedID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b(?:ses|sh|msg|tool)_[0-9A-Za-z]{26}\b`) })
)

// run takes the call's whole input. Paths in it are relative to directory.
func (c *call) run(raw json.RawMessage, directory string, at time.Time) {
	if c.Running {
		return
	}
	c.Running, c.Since = true, at
	// The input is the model's, so any field may be missing or of another type.
	var in toolInput
	_ = json.Unmarshal(raw, &in)
	switch c.Name {
	case shellTool:
		c.Command = adapt.Shorten(in.Command, adapt.KeptCommand)
		c.Timeout = time.Duration(min(in.Timeout, 1e10)) * time.Millisecond
	case "webfetch":
		c.Timeout = time.Duration(min(in.Timeout, 1e7)) * time.Second
	case subagentTool:
		c.title, c.SessionID = in.Description, in.SessionID
	case "write", "edit":
		c.files = []string{in.Path}
	case "patch":
		for _, match := range patchedFile().FindAllStringSubmatch(in.PatchText, -1) {
			c.files = append(c.files, strings.Clone(match[1]))
		}
	case "todowrite":
		c.todos = &fact.Todos{Total: len(in.Todos)}
		for _, todo := range in.Todos {
			if todo.Status == "completed" || todo.Status == "cancelled" {
				c.todos.Done++
			}
		}
	}
	if len(c.files) > 0 {
		var size adapt.Estimate
		size.Add(in.Content + in.OldString + in.NewString + in.PatchText)
		c.Tokens = size.Tokens()
	}
	for i, file := range c.files {
		if !filepath.IsAbs(file) {
			c.files[i] = filepath.Join(directory, file)
		}
	}
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(raw, &fields)
	delete(fields, "description")
	c.addToDigest(fmt.Sprintf("%s %s", c.Name, fields)) // maps are printed in the order of their keys
}

// progress takes the id of the session that a subagent's call runs.
func (c *call) progress(metadata toolMetadata) {
	if c.Name == subagentTool && metadata.SessionID != "" {
		c.SessionID = metadata.SessionID
	}
}

func (c *call) end(result v2.ToolState) {
	c.ended = true
	for _, piece := range result.Content {
		c.addToDigest(generatedID().ReplaceAllLiteralString(piece.Text, ""))
	}
	if result.Error.Type != "" {
		c.addToDigest(generatedID().ReplaceAllLiteralString(result.Error.Message, ""))
		c.files, c.todos = nil, nil
		// A rule of the user's settings gives the same type of error, with these words.
		c.refused = result.Error.Type == "permission.rejected" && !strings.HasPrefix(result.Error.Message, "Permission denied: ")
	}
}

func (c *call) addToDigest(text string) {
	hash := fnv.New64a()
	fmt.Fprint(hash, c.digest, "\x00", text)
	c.digest = hash.Sum64()
}
