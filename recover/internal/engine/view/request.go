package view

import (
	"path"
	"strings"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/adapt"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// longestCause bounds the text of a request.
const longestCause = 200

// needsYou describes a permission or a question. Its SafeCause leaves out whatever may hold a secret.
func needsYou(request fact.Request) status.Activity {
	if request.Tool == "" {
		return status.Activity{State: status.NeedsYou, Cause: adapt.Head(request.Question, longestCause), SafeCause: "a question", Question: true}
	}
	what := "permission for " + adapt.Head(request.Tool, longestCause/4)
	now := status.Activity{
		State: status.NeedsYou, SafeCause: what,
		Cause: adapt.Head(strings.TrimSpace(what+" "+strings.Join(request.Targets, ", ")), longestCause),
	}
	if isShell := request.Tool == "bash" || request.Tool == "shell"; isShell && len(request.Targets) > 0 {
		now.SafeCause = strings.TrimSpace(what + " " + program(request.Targets[0]))
	}
	return now
}

// program returns the name of the program that a command line runs, or "" if
// that cannot be told for sure from the secrets that may stand before it.
func program(command string) string {
	const longestName = 32
	for word := range strings.FieldsSeq(command) {
		if strings.ContainsAny(word, "\"'`\\$({") {
			return ""
		}
		if !strings.Contains(word, "=") {
			if name := path.Base(word); len(name) <= longestName && !strings.ContainsAny(word, ":@") {
				return name
			}
			return ""
		}
	}
	return ""
}
