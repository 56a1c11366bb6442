package adapt

import (
	"fmt"
	"unicode"
	"unicode/utf8"
)

// Estimate counts tokens in quarters: a CJK character is a token, and so are four others.
type Estimate int

// Add counts a text.
func (e *Estimate) Add(text string) {
	for _, r := range text {
		if isCJK(r) {
			*e += 4
		} else {
			*e++
		}
	}
}

// Tokens returns about how many tokens have been counted.
func (e Estimate) Tokens() int { return (int(e) + 3) / 4 }

func isCJK(r rune) bool {
	const firstHangul = 0x1100
	punctuationOrKana, fullWidth := 0x3000 <= r && r <= 0x30FF, 0xFF00 <= r && r <= 0xFFEF
	return r >= firstHangul && (punctuationOrKana || fullWidth || unicode.In(r, unicode.Han, unicode.Hangul, unicode.Katakana))
}

// Head returns the first n characters of text, as a copy that does not keep the rest in memory.
func Head(text string, n int) string { return fmt.Sprintf("%.*s", n, text) }

// Tail returns the last n characters of text.
func Tail(text string, n int) string {
	start := len(text)
	for ; n > 0 && start > 0; n-- {
		_, size := utf8.DecodeLastRuneInString(text[:start])
		start -= size
	}
	return text[start:]
}

// KeptCommand bounds a command line in a fact, in characters.
const KeptCommand = 2000

// Shorten cuts the middle out of a text of over limit characters, and marks the place.
func Shorten(text string, limit int) string {
	const mark = " [...] "
	if len(Tail(text, limit)) == len(text) {
		return text
	}
	half := max(limit-len(mark), 0) / 2
	return Head(text, half) + mark + Tail(text, half)
}
