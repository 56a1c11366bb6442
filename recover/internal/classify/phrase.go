package classify

import (
	"slices"
	"strings"
	"sync"
)

// A phrase is written as slots with spaces between them. A slot is one of
//
//	a|b_c  the word a, or the words b c; Chinese needs no underscores
//	#      a number, which may also stand among alternatives
//	~      up to longGap other words of the same sentence
//	?      up to shortGap of them
//	^ $    the start and the end of a sentence
//
// Gaps are bounded, so a search takes time in proportion to the text.
type phrase []slot

// A slot is either a gap or a choice of words.
type slot struct {
	gap          int        // how many words it may skip
	alternatives [][]string // each a run of words
}

const (
	longGap   = 8
	shortGap  = 2
	anyNumber = "#"
)

// parsedPhrases remembers each phrase by its source. They are parsed on first
// use, because most runs never see a failure.
var parsedPhrases sync.Map

func parsePhrase(source string) phrase {
	if p, ok := parsedPhrases.Load(source); ok {
		return p.(phrase)
	}
	var p phrase
	for field := range strings.FieldsSeq(source) {
		var s slot
		for alternative := range strings.SplitSeq(field, "|") {
			switch alternative {
			case "~":
				s.gap = longGap
			case "?":
				s.gap = shortGap
			case "^", "$":
				s.alternatives = append(s.alternatives, []string{sentenceEnd})
			case anyNumber:
				s.alternatives = append(s.alternatives, []string{anyNumber})
			default:
				s.alternatives = append(s.alternatives, splitWords(alternative))
			}
		}
		p = append(p, s)
	}
	parsedPhrases.Store(source, p)
	return p
}

// wordIndex is a text ready to be searched. It maps each word to the rest of the text from each place where it stands.
type wordIndex map[string][][]string

func indexWords(text string) wordIndex {
	index, words := wordIndex{}, splitWords("\n"+text)
	for i, word := range words {
		index[word] = append(index[word], words[i:])
		if isNumber(word) {
			index[anyNumber] = append(index[anyNumber], words[i:])
		}
	}
	return index
}

func (x wordIndex) hasAny(phrases []string) bool {
	return slices.ContainsFunc(phrases, func(source string) bool {
		p := parsePhrase(source)
		return slices.ContainsFunc(p[0].alternatives, func(run []string) bool { return slices.ContainsFunc(x[run[0]], p.starts) })
	})
}

// starts reports whether words begins with the phrase.
func (p phrase) starts(words []string) bool {
	if len(p) == 0 {
		return true
	}
	if p[0].gap > 0 {
		for skip := 0; skip <= p[0].gap && skip < len(words); skip++ {
			if p[1:].starts(words[skip:]) {
				return true
			}
			if words[skip] == sentenceEnd {
				break
			}
		}
		return false
	}
	for _, run := range p[0].alternatives {
		if len(run) <= len(words) && slices.EqualFunc(run, words[:len(run)], sameWord) && p[1:].starts(words[len(run):]) {
			return true
		}
	}
	return false
}

func sameWord(want, got string) bool { return want == got || want == anyNumber && isNumber(got) }

func isNumber(word string) bool {
	return word != "" && runLength(word, func(c rune) bool { return '0' <= c && c <= '9' }) == len(word)
}
