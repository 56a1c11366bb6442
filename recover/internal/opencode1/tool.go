package opencode1

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/adapt"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/opencode1/handover"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// keptToolRunes is how many characters of a call's input, and of its result, are kept.
	keptToolRunes = 2000
	// killedNote ends the output of a command that a failure killed. OpenCode
	// stores that call as completed, and no user had a part in it.
	killedNote = "<shell_metadata>\nUser aborted the command\n</shell_metadata>"

	// These begin the errors of calls that the user turned down. With feedback, the model goes on.
	permissionRefused = "The user rejected permission"
	withFeedback      = permissionRefused + " to use this specific tool call with the following feedback"
	questionDismissed = "The user dismissed"
)

// writers are the tools whose input is content that the model wrote.
var writers = []string{"edit", "multiedit", "write", "patch", "apply_patch"}

var (
	// generatedID matches the ids of subagents and of files with long output, which differ between equal calls.
	generatedID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:ses|tool)_[0-9a-f]{12}[0-9A-Za-z]{14}`) })
	patchedFile = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): *(.*\S)`)
	})
)

// tool is one tool call of a step.
type tool struct {
	id     string
	status v1.ToolStatus
	shown  status.Tool
	// input is JSON, and "" for a call that never got as far as running. It and
	// result have their middle cut out if they are long.
	input, result string
	// cutOff means that the call was ended from outside, so that its outcome is unknown.
	cutOff bool
	// subagent is the session that a task call runs.
	subagent string
	// ended is set once the call has ended by itself.
	ended *fact.Call
}

func (c *tool) open() bool { return c.status == v1.ToolPending || c.status == v1.ToolRunning }

func (c *tool) refused() bool {
	return c.status == v1.ToolFailed && (strings.HasPrefix(c.result, permissionRefused) || strings.HasPrefix(c.result, questionDismissed))
}

// endsTurn reports whether OpenCode, with its default settings, asks no more after this call.
func (c *tool) endsTurn() bool { return c.refused() && !strings.HasPrefix(c.result, withFeedback) }

func (c *tool) forHandover() handover.Call {
	return handover.Call{
		Name: c.shown.Name, Input: c.input, Result: c.result, Subagent: c.subagent,
		Unknown: c.cutOff || c.open(), Failed: c.status == v1.ToolFailed,
	}
}

// takeTool takes the part of a call, and returns the call.
func (p *step) takeTool(now time.Time, part v1.Part) *tool {
	at := slices.IndexFunc(p.tools, func(c *tool) bool { return c.id == part.ID })
	if at < 0 {
		at, p.tools = len(p.tools), append(p.tools, &tool{id: part.ID, status: v1.ToolPending, shown: status.Tool{Since: now}})
	}
	call, state := p.tools[at], part.State
	if state.Status == v1.ToolCompleted || state.Status == v1.ToolFailed && !state.Metadata.Interrupted {
		call.ended = new(readCall(part))
	}
	if !call.open() {
		return call // a late event must not open it again
	}
	if call.status == v1.ToolPending && state.Status != v1.ToolPending {
		call.shown.Since = now
		if neverRan := state.Status == v1.ToolFailed && string(state.Input) == "{}"; !neverRan {
			call.takeInput(part.Tool, state.Input)
		}
	}
	output, killed := strings.CutSuffix(state.Output, killedNote)
	call.shown.Name, call.status, call.subagent = part.Tool, state.Status, cmp.Or(state.Metadata.SessionID, call.subagent)
	call.result = adapt.Shorten(output+state.Error, keptToolRunes)
	call.cutOff = killed || state.Metadata.Interrupted || state.Error == "Task cancelled"
	return call
}

func (c *tool) takeInput(name string, raw json.RawMessage) {
	c.input = adapt.Shorten(string(raw), keptToolRunes)
	switch in := readInput(raw); {
	case name == "bash":
		c.shown.Command, c.shown.Timeout = in.Command, time.Duration(min(in.Timeout, 1e10))*time.Millisecond
	case name == "webfetch":
		c.shown.Timeout = time.Duration(min(in.Timeout, 1e7)) * time.Second
	case slices.Contains(writers, name):
		var size adapt.Estimate
		size.Add(cmp.Or(in.Content+in.OldString+in.NewString+in.PatchText, string(raw)))
		c.shown.Tokens = size.Tokens()
	}
}

// input has the fields of a call's input that are read.
type input struct {
	Command, FilePath                        string
	Content, OldString, NewString, PatchText string
	Timeout                                  float64
}

func readInput(raw json.RawMessage) (in input) {
	// The input is the model's, so any field may be missing or of another type.
	_ = json.Unmarshal(raw, &in)
	in.Command = adapt.Shorten(in.Command, adapt.KeptCommand)
	return in
}

func readCall(part v1.Part) fact.Call {
	in := readInput(part.State.Input)
	call := fact.Call{Name: part.Tool, Digest: digest(part), Refused: strings.HasPrefix(part.State.Error, permissionRefused)}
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
