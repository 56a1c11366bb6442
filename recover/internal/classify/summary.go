package classify

import (
	"strconv"
	"strings"
	"unicode"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/pkg/redact"
)

const maxSummary = 200 // characters

// Summary returns the provider's innermost message for a person: nested JSON
// unwrapped and an HTML page reduced to its title. It is one line of at most
// 200 characters, without control characters, and with key-like tokens masked.
func Summary(failure api.Error) string {
	text := innermostMessage(unwrap(examined(failure.Data)).fields)
	if text == "" && failure.Data.StatusCode != 0 {
		text = "HTTP " + strconv.Itoa(failure.Data.StatusCode)
	}
	if text == "" {
		text = failure.Name
	}
	return redact.Line(text, maxSummary)
}

// innermostMessage picks the deepest sentence, or failing that a code.
func innermostMessage(fields []field) string {
	best, bestRank := "", -1
	for _, f := range fields {
		rank := -1
		switch {
		case !strings.ContainsFunc(f.value, unicode.IsLetter), f.value == "data:", f.value == "true":
		case f.isMessage() && f.key != "description" && isSentence(f):
			rank = 2 + f.depth
		case f.key == "code", f.isMessage():
			rank = 1
		case f.isCode() && f.value != "error":
			rank = 0
		}
		if rank > bestRank {
			best, bestRank = f.value, rank
		}
	}
	return best
}

// isSentence tells a message from a code under keys that can hold either.
func isSentence(f field) bool {
	return !f.isCode() || strings.ContainsFunc(f.value, func(c rune) bool { return c == ' ' || c > unicode.MaxASCII })
}
