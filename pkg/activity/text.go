// Package activity shortens texts.
package activity

import (
	"strings"
	"unicode/utf8"
)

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
