package activity

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// estimate counts tokens in quarters: a CJK character is a token, and so are four others.
type estimate int

func (e *estimate) add(text string) {
	for _, r := range text {
		if isCJK(r) {
			*e += 4
		} else {
			*e++
		}
	}
}

func (e estimate) total() int { return (int(e) + 3) / 4 }

func isCJK(r rune) bool {
	const firstHangul = 0x1100
	punctuationOrKana, fullWidth := 0x3000 <= r && r <= 0x30FF, 0xFF00 <= r && r <= 0xFFEF
	return r >= firstHangul && (punctuationOrKana || fullWidth || unicode.In(r, unicode.Han, unicode.Hangul, unicode.Katakana))
}

// tail returns the last n characters of text.
func tail(text string, n int) string {
	start := len(text)
	for ; n > 0 && start > 0; n-- {
		_, size := utf8.DecodeLastRuneInString(text[:start])
		start -= size
	}
	return text[start:]
}

// Shorten cuts the middle out of a text of over limit characters, and marks the place.
func Shorten(text string, limit int) string {
	const mark = " [...] "
	if len(tail(text, limit)) == len(text) {
		return text
	}
	half := max(limit-len(mark), 0) / 2
	var short strings.Builder
	for count, r := range []rune(text[:min(len(text), half*utf8.UTFMax)]) {
		if count == half {
			break
		}
		short.WriteRune(r)
	}
	return short.String() + mark + tail(text, half)
}
