package policy

import "testing"

func TestPrintedCall(t *testing.T) {
	for text, want := range map[string]string{
		"I'll look.\n<tool_call>\n<function=bash>\n<parameter=command>ls</parameter>\n</function>\n</tool_call>\n":       "bash",
		"<function_calls>\n<invoke name=\"read\">\n<parameter name=\"path\">a</parameter>\n</invoke>\n</function_calls>": "read",
		"<tool_call>edit\n<arg_key>path</arg_key><arg_value>a</arg_value></tool_call>":                                   "edit",
		`<tool_call>{"name": "grep", "arguments": {"pattern": "x"}}</tool_call>`:                                         "grep",
		"<|tool_call_begin|>functions.bash:0<|tool_call_argument_begin|>{}<|tool_call_end|><|tool_calls_section_end|>":   "bash",
		`[TOOL_CALLS]glob[ARGS]{"pattern": "*"}`:                                                                         "glob",
		"Next:\n{\"name\": \"bash\",\n \"arguments\": {\"command\": \"ls\"}}":                                            "bash",
		"```go\nx := 1\n```\n<function=bash></function>":                                                                 "bash",
		"So:\n```\n<function=read></function>\n```\n<function=bash></function>":                                          "bash",

		"Like this:\n```xml\n<function=bash></function>\n```":      "",
		"Like this:\n```xml\n<function=bash></function>":           "",
		"Like this:\n~~~\n{\"name\": \"bash\", \"arguments\": {}}": "",
		"Write `<function=bash></function>":                        "",
		"<function=bash></function> is the form. <b>Done</b>":      "",
		"<function=bash><parameter=command>":                       "",
		`{"name": "bash"}`:                                         "",
		`{"name": "bash", "arguments": {`:                          "",
		"All done.":                                                "",
	} {
		if got := printedCall(text); got != want {
			t.Errorf("%q ends in a call of %q, want %q", text, got, want)
		}
	}
}
