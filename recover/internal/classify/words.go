package classify

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// sentenceEnd is the word that stands between sentences and between fields.
const sentenceEnd = "."

// splitWords reduces text to lower-case whole words, so that "Rate limits",
// rate_limit and RateLimit all read alike. Each Chinese character is a word.
// Of a URL only the host is kept: a link to /billing is advice, not a cause.
func splitWords(text string) []string {
	var words []string
	for i := 0; i < len(text); {
		c, size := utf8.DecodeRuneInString(text[i:])
		switch {
		case unicode.Is(unicode.Han, c):
			words = append(words, text[i:i+size])
		case inWord(c):
			size = runLength(text[i:], inWord)
			word, rest := text[i:i+size], text[i+size:]
			if after, ok := strings.CutPrefix(rest, "://"); ok {
				url := after[:runLength(after, inURL)]
				host, _, _ := strings.Cut(url, "/")
				words = append(words, strings.ToLower(host))
				size += len("://") + len(strings.TrimRight(url, ".,;:"))
			} else if n := negationLength(word, rest); n > 0 {
				words = appendNegation(words, word)
				size += n
			} else {
				words = appendWord(words, word)
			}
		case strings.ContainsRune("\n。！？", c),
			strings.ContainsRune(".!?", c) && strings.HasPrefix(text[i+size:], " "):
			words = append(words, sentenceEnd)
		}
		i += size
	}
	return words
}

func inWord(c rune) bool {
	return unicode.IsDigit(c) || unicode.IsLetter(c) && (c < utf8.RuneSelf || !unicode.Is(unicode.Han, c))
}

func inURL(c rune) bool { return c > ' ' && c < utf8.RuneSelf && !strings.ContainsRune(`"'<>)\`, c) }

// runLength returns the length of the longest prefix whose runes all belong.
func runLength(s string, belongs func(rune) bool) int {
	return len(s) - len(strings.TrimLeftFunc(s, belongs))
}

// negationLength returns the length of the "'t" that makes word a contraction, or 0.
func negationLength(word, rest string) int {
	for _, suffix := range []string{"'t", "’t"} {
		if strings.HasSuffix(word, "n") && strings.HasPrefix(rest, suffix) {
			return len(suffix)
		}
	}
	return 0
}

func appendNegation(words []string, verb string) []string {
	if strings.EqualFold(verb, "can") {
		return append(words, "cannot")
	}
	return append(words, fold(strings.TrimSuffix(verb, "n")), "not")
}

// appendWord splits a word at its inner capitals. One with a digit stays
// whole, or a random request id could spell SSL.
func appendWord(words []string, word string) []string {
	if strings.ContainsAny(word, "0123456789") {
		return append(words, strings.ToLower(word))
	}
	upper := func(i int) bool { return 'A' <= word[i] && word[i] <= 'Z' }
	start := 0
	for i := 1; i < len(word); i++ {
		if upper(i) && (!upper(i-1) || i+2 < len(word) && !upper(i+1)) {
			words = append(words, fold(word[start:i]))
			start = i
		}
	}
	return append(words, fold(word[start:]))
}

// fold lowers a word and drops a plural or third-person s.
func fold(word string) string {
	word = strings.ToLower(word)
	if len(word) > 3 {
		return strings.TrimSuffix(word, "s")
	}
	return word
}

// codeKey is the form in which typed codes and field names are compared.
func codeKey(code string) string {
	return strings.Map(func(c rune) rune {
		if !inWord(c) {
			return -1
		}
		return unicode.ToLower(c)
	}, code)
}
