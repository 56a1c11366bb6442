package activity

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
)

// keptTool is how many characters of a call's input, and of its result, are kept.
const keptTool = 2000

// killedNote ends the output of a command that a failure killed. OpenCode
// stores that call as completed, and no user had a part in it.
const killedNote = "<shell_metadata>\nUser aborted the command\n</shell_metadata>"

// writers are the tools whose input is content that the model wrote.
var writers = []string{"edit", "multiedit", "write", "patch", "apply_patch"}

// Tool is one tool call of a Reply.
type Tool struct {
	Name   string
	Status v1.ToolStatus
	Since  time.Time
	// Input is JSON, and "" for a call that never got as far as running. It and
	// Result have their middle cut out if they are long.
	Input, Result string
	// CutOff means that the call was ended from outside, so that its outcome is unknown.
	CutOff bool
	// Command is the command line of a shell call, with its middle cut out if it is long.
	Command string
	// Timeout is the one that the model set, if any.
	Timeout time.Duration
	// Tokens is the size of the input of a tool that writes content.
	Tokens int
	// Subagent is the session that a task call runs.
	Subagent string

	id string
}

// Open reports whether the call is yet to end.
func (t *Tool) Open() bool { return t.Status == v1.ToolPending || t.Status == v1.ToolRunning }

func (r *Reply) updateTool(now time.Time, part v1.Part) *Tool {
	index := slices.IndexFunc(r.Tools, func(t *Tool) bool { return t.id == part.ID })
	if index < 0 {
		index, r.Tools = len(r.Tools), append(r.Tools, &Tool{id: part.ID, Status: v1.ToolPending, Since: now})
	}
	tool, state := r.Tools[index], part.State
	if !tool.Open() {
		return tool
	}
	if tool.Status == v1.ToolPending && state.Status != v1.ToolPending {
		tool.Since = now
		if state.Status != v1.ToolFailed || string(state.Input) != "{}" {
			tool.readInput(part.Tool, state.Input)
		}
	}
	tool.Name, tool.Status = part.Tool, state.Status
	if state.Metadata.SessionID != "" {
		tool.Subagent = state.Metadata.SessionID
	}
	output, killed := strings.CutSuffix(state.Output, killedNote)
	tool.Result = Shorten(output+state.Error, keptTool)
	tool.CutOff = killed || state.Metadata.Interrupted || state.Error == "Task cancelled"
	return tool
}

func (t *Tool) readInput(name string, input json.RawMessage) {
	t.Input = Shorten(string(input), keptTool)
	var known struct {
		Timeout                                  float64
		Command                                  string
		Content, OldString, NewString, PatchText string
	}
	// The input is the model's, so any field may be missing or of another type.
	_ = json.Unmarshal(input, &known)
	switch {
	case name == "bash":
		t.Command = Shorten(known.Command, keptTool)
		t.Timeout = time.Duration(min(known.Timeout, 1e10)) * time.Millisecond
	case name == "webfetch":
		t.Timeout = time.Duration(min(known.Timeout, 1e7)) * time.Second
	case slices.Contains(writers, name):
		var size estimate
		size.add(known.Content + known.OldString + known.NewString + known.PatchText)
		if size == 0 {
			size.add(string(input))
		}
		t.Tokens = size.total()
	}
}
