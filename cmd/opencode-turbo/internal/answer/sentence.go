package answer

import (
	"math"
	"regexp"
	"strings"
	"sync"
	"unicode"

	"github.com/opencode-turbo/opencode-turbo/pkg/redact"
)

const (
	// maxSentence is the most characters that are shown, which is two lines of a report.
	maxSentence = 120
	// maxLine is the longest line, in bytes, that is taken for prose.
	maxLine = 16 << 10
)

var (
	// markup is what Markdown puts before a line, and around words.
	markup = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("^(?:[-*+>]|#+|\\d+[.)]) +|\\*\\*|`") })
	// sentenceBreak ends in the first character of a sentence. A small letter after "e.g." begins none.
	sentenceBreak = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:[.!?]["')]? |[。！？] ?)([^\p{Ll}\s])`) })
)

// lastSentence returns the last sentence of a Markdown text, masked. Code blocks and tables are no sentences.
func lastSentence(text string) string {
	var before, last string
	inCode := false
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "```") {
			inCode = !inCode
		} else if !inCode && len(line) <= maxLine && !strings.HasPrefix(line, "|") && strings.ContainsFunc(line, unicode.IsLetter) {
			before, last = last, markup().ReplaceAllString(line, "")
		}
	}
	// Masking comes before any cut, and takes in the line before, which may say that this one is a secret.
	masked := redact.Line(last, math.MaxInt)
	if together := redact.Line(before+" "+last, math.MaxInt); !strings.HasSuffix(together, masked) {
		masked = together
	}
	if breaks := sentenceBreak().FindAllStringSubmatchIndex(masked, -1); breaks != nil {
		masked = masked[breaks[len(breaks)-1][2]:]
	}
	// A long sentence keeps its end, which shows whether it is a question.
	if characters := []rune(masked); len(characters) > maxSentence {
		return "…" + string(characters[len(characters)-maxSentence+1:])
	}
	return masked
}
