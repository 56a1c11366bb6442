// Package redact makes text from providers, models and users safe to put in a
// log, a journal or a notification.
package redact

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

const (
	hidden = "[hidden]"
	// maxExamined bounds the work. It is far more than any caller keeps.
	maxExamined = 64 << 10
	// nearby is how many bytes may lie between a token and a word that calls it a secret.
	nearby = 60
	// maxTitle and maxPromptName bound a session's name, in characters.
	maxTitle, maxPromptName = 200, 50
	// placeholderTitle begins the title that OpenCode 1 gives a session until a model has written one.
	placeholderTitle = "New session - "
)

// The patterns are compiled on first use, to keep them out of the start-up.
var (
	// longToken is a run of characters that is long enough to be a key.
	longToken  = lazyRegexp(`[\w*+=-]{12,}(?:[./][\w*+=-]{12,})*`)
	keyPrefix  = lazyRegexp(`(?:^|=)(?:(?:sk|pk|gsk|csk|xai|hf|gh[opsur]|github_pat|glpat|xox[abp]|nvapi|pplx|fw|tp)[-_]|AIza|AKIA|ASIA|ya29|eyJ)`)
	uuid       = lazyRegexp(`(?i)[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}`)
	secretWord = lazyRegexp(`(?i)(?:key|credential|secret|password)s?\b|token\b|密钥|令牌`)
)

func lazyRegexp(source string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })
}

// Line returns text as one line of at most limit characters, with no escape
// sequence or control character, and with what looks like a secret replaced by
// "[hidden]". It goes by shape and by the words around, so it cannot find a
// password that looks like an ordinary word and has no label.
func Line(text string, limit int) string {
	if text == "" || limit < 1 {
		return ""
	}
	// Masking comes after cleaning, which can join a key, and before cutting, which can halve one.
	line := []rune(maskTokens(maskLabelled(oneLine(text[:min(len(text), maxExamined)]))))
	if len(line) > limit {
		return string(line[:limit-1]) + "…"
	}
	return string(line)
}

// Name returns what to call a session: its title, or else the first words of its
// prompt, masked as by Line. It is "" if there is neither. OpenCode asks a model
// for the title, so a session that begins during a limit has none.
func Name(title, prompt string) string {
	if name := Line(title, maxTitle); name != "" && !strings.HasPrefix(name, placeholderTitle) {
		return name
	}
	name := Line(prompt, maxPromptName)
	// A cut falls between two words, unless that would lose most of the name.
	if end := strings.LastIndexByte(name, ' '); strings.HasSuffix(name, "…") && end > len(name)/2 {
		return name[:end] + "…"
	}
	return name
}

func oneLine(text string) string {
	visible := strings.Map(func(c rune) rune {
		if unicode.IsGraphic(c) || unicode.IsSpace(c) {
			return c
		}
		return -1
	}, ansi.Strip(strings.ToValidUTF8(text, "")))
	return strings.Join(strings.Fields(visible), " ")
}

// maskTokens hides long tokens that are plainly keys, and those that could be
// keys if a word such as "key" stands near them.
func maskTokens(text string) string {
	var out strings.Builder
	done := 0
	for _, at := range longToken().FindAllStringIndex(text, -1) {
		token, around := text[at[0]:at[1]], text[max(at[0]-nearby, 0):min(at[1]+nearby, len(text))]
		isKey := keyPrefix().MatchString(token) || hasRandomPart(token, 20)
		couldBeKey := uuid().MatchString(token) || hasRandomPart(token, 10) || len(token) >= 24 && !strings.ContainsFunc(token, notLetter)
		if isKey || couldBeKey && secretWord().MatchString(around) {
			out.WriteString(text[done:at[0]] + hidden)
			done = at[1]
		}
	}
	return out.String() + text[done:]
}

// hasRandomPart tells a key from a long name such as claude-sonnet-4-5-20250929,
// whose parts are short or do not mix letters and digits.
func hasRandomPart(token string, length int) bool {
	parts := strings.FieldsFunc(token, func(c rune) bool { return c == '-' || c == '_' })
	return slices.ContainsFunc(parts, func(part string) bool {
		return len(part) >= length && strings.ContainsFunc(part, unicode.IsDigit) && strings.ContainsFunc(part, unicode.IsLetter)
	})
}

func notLetter(c rune) bool { return !unicode.IsLetter(c) }
