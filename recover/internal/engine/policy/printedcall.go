package policy

import (
	"encoding/json"
	"regexp"
	"strings"
	"sync"
)

// maxExamples is how many calls inside code are passed over in the search for one outside. It bounds the time for a long reply.
const maxExamples = 10

// callForms are the ways in which models write a tool call, which shows as text
// when the provider fails to parse it. Each begins a line or a tag, reaches to
// the end of the reply, and captures the tool's name.
var callForms = sync.OnceValue(func() (forms []*regexp.Regexp) {
	const name, closingTags = `([\w.-]+)`, `(?:\s*</[^<>]+>)*\s*\z`
	for _, form := range []string{
		// Qwen and Llama: <function=bash>…</function>
		`<function=` + name + `>.*</function>` + closingTags,
		// Claude, MiniMax and DeepSeek: <invoke name="bash">…</invoke>
		`<[^<>\s]*invoke name="` + name + `">.*</[^<>\s]*invoke>` + closingTags,
		// GLM: <tool_call>bash<arg_key>…</tool_call>
		`<tool_call>\s*` + name + `\s*<arg_key>.*</tool_call>\s*\z`,
		// Hermes: <tool_call>{"name": "bash", …}</tool_call>
		`<tool_call>\s*\{\s*"name"\s*:\s*"` + name + `".*\}\s*</tool_call>\s*\z`,
		// Kimi: <|tool_call_begin|>functions.bash:0<|tool_call_argument_begin|>…<|tool_call_end|>
		`<\|tool_call_begin\|>\s*(?:functions\.)?` + name + `:\d+.*<\|tool_call_end\|>(?:\s*<\|\w+\|>)*\s*\z`,
		// Mistral: [TOOL_CALLS]bash[ARGS]{…}
		`\[TOOL_CALLS\]` + name + `(?:\[ARGS\])?\{.*\}\s*\z`,
	} {
		forms = append(forms, regexp.MustCompile(`(?s)`+form))
	}
	return forms
})

// printedCall returns the name of the tool whose call ends text, outside any code fence, or "".
func printedCall(text string) string {
	text = strings.TrimSpace(text)
	if !strings.HasSuffix(text, ">") && !strings.HasSuffix(text, "}") {
		return ""
	}
	for _, form := range callForms() {
		for from, examples := 0, 0; examples <= maxExamples; examples++ {
			at := form.FindStringSubmatchIndex(text[from:])
			if at == nil {
				break
			}
			if !insideCode(text[:from+at[0]]) {
				return text[from+at[2] : from+at[3]]
			}
			from += at[3]
		}
	}
	// A bare JSON object that begins a line: {"name": "bash", "arguments": {…}}
	start := strings.LastIndex("\n"+text, "\n{")
	var call struct {
		Name                  string
		Arguments, Parameters map[string]json.RawMessage
	}
	if start >= 0 && !insideCode(text[:start]) && json.Unmarshal([]byte(text[start:]), &call) == nil && (call.Arguments != nil || call.Parameters != nil) {
		return call.Name
	}
	return ""
}

// insideCode reports whether before ends in an open code fence or code span.
func insideCode(before string) bool {
	fenced, lastLine := false, ""
	for line := range strings.SplitSeq(before, "\n") {
		if lastLine = strings.TrimSpace(line); strings.HasPrefix(lastLine, "```") || strings.HasPrefix(lastLine, "~~~") {
			fenced = !fenced
		}
	}
	return fenced || strings.Count(lastLine, "`")%2 == 1
}
