package classify

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

const (
	maxSummary = 200 // characters
	masked     = "[hidden]"
)

var (
	// labelledSecret is a value that the words before it call a secret.
	labelledSecret = lazyRegexp(`(?i)(\b(?:bearer|basic) |(?:key|token|secret|password|signature)(?: provided)?["']?(?: ?[:=] ?| is )["']?|://[^\s/:@]+:)([^\s"'&,;@]+)`)
	// longToken is a run long enough to be a key.
	longToken = lazyRegexp(`[\w*+=-]{12,}(?:[./][\w*+=-]{12,})*`)
	keyPrefix = lazyRegexp(`^(?:(?:sk|pk|gsk|csk|xai|hf|gh[opsur]|github_pat|nvapi|pplx|fw|tp)[-_]|AIza|AKIA|ASIA|ya29|eyJ)`)
)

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
	// Masking comes after cleaning, which can join a key, and before cutting, which can halve one.
	line := []rune(maskSecrets(oneLine(text)))
	if len(line) > maxSummary {
		line = append(line[:maxSummary-1], '…')
	}
	return string(line)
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
		case slices.Contains(codeKeys, f.key) && f.value != "error":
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
	return !slices.Contains(codeKeys, f.key) || strings.ContainsFunc(f.value, func(c rune) bool { return c == ' ' || c > unicode.MaxASCII })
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

func maskSecrets(text string) string {
	text = labelledSecret().ReplaceAllStringFunc(text, func(match string) string {
		m := labelledSecret().FindStringSubmatch(match)
		if isWord := !strings.ContainsFunc(strings.TrimRight(m[2], ".:)"), notLetter); isWord && len(m[2]) < 16 &&
			strings.HasSuffix(m[1], " ") || isNumber(m[2]) && len(m[2]) < 8 {
			return match // "the key is invalid", "max token: 4096"
		}
		return m[1] + masked
	})
	return longToken().ReplaceAllStringFunc(text, func(token string) string {
		if keyPrefix().MatchString(token) || slices.ContainsFunc(strings.FieldsFunc(token, isJoiner), looksRandom) {
			return masked
		}
		return token
	})
}

func notLetter(c rune) bool { return !unicode.IsLetter(c) }

func isJoiner(c rune) bool { return c == '-' || c == '_' }

// looksRandom tells a key from a long name, whose parts are short or have no digits.
func looksRandom(part string) bool {
	return len(part) >= 20 && strings.ContainsFunc(part, unicode.IsDigit) && strings.ContainsFunc(part, unicode.IsLetter)
}
