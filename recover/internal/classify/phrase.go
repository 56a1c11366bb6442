package classify

import (
	"slices"
	"strings"
)

// A phrase is written as slots with spaces between them. A slot is one of
//
//	a|b_c  the word a, or the words b c; Chinese needs no underscores
//	#      a number, which may also stand among alternatives
//	~      up to maxGap other words of the same sentence
//	^ $    the start and the end of a sentence
//
// Phrases are looked up by their first word and gaps are bounded, so a search
// is linear in the text and costs little for each phrase added.
type phrase []slot

// A slot lists its alternatives, each a run of words. A gap is nil.
type slot [][]string

const (
	maxGap    = 8
	anyNumber = "#"
)

// phraseSet identifies a list of phrases that was added to an index.
type phraseSet int

type phraseIndex struct {
	byFirstWord map[string][]indexedPhrase
	sets        int
}

type indexedPhrase struct {
	phrase phrase
	set    phraseSet
}

func newPhraseIndex() *phraseIndex {
	return &phraseIndex{byFirstWord: map[string][]indexedPhrase{}}
}

func (x *phraseIndex) add(phrases []string) phraseSet {
	set := phraseSet(x.sets)
	x.sets++
	slots := map[string]slot{} // long slots recur, and are parsed once
	for _, source := range phrases {
		var p phrase
		for field := range strings.FieldsSeq(source) {
			if _, ok := slots[field]; !ok {
				slots[field] = parseSlot(field)
			}
			p = append(p, slots[field])
		}
		for i, first := range p[0] {
			if !slices.ContainsFunc(p[0][:i], func(earlier []string) bool { return earlier[0] == first[0] }) {
				x.byFirstWord[first[0]] = append(x.byFirstWord[first[0]], indexedPhrase{p, set})
			}
		}
	}
	return set
}

func parseSlot(source string) slot {
	if source == "~" {
		return nil
	}
	var s slot
	for alternative := range strings.SplitSeq(source, "|") {
		switch alternative {
		case "^", "$":
			s = append(s, []string{sentenceEnd})
		case anyNumber:
			s = append(s, []string{anyNumber})
		default:
			s = append(s, splitWords(alternative))
		}
	}
	return s
}

// search reports, for each phraseSet, whether one of its phrases occurs.
func (x *phraseIndex) search(words []string) []bool {
	found := make([]bool, x.sets)
	for i, word := range words {
		if isNumber(word) {
			word = anyNumber
		}
		for _, candidate := range x.byFirstWord[word] {
			if !found[candidate.set] && candidate.phrase.starts(words[i:]) {
				found[candidate.set] = true
			}
		}
	}
	return found
}

// starts reports whether words begins with the phrase.
func (p phrase) starts(words []string) bool {
	if len(p) == 0 {
		return true
	}
	if p[0] == nil {
		for skip := 0; skip <= maxGap && skip < len(words); skip++ {
			if p[1:].starts(words[skip:]) {
				return true
			}
			if words[skip] == sentenceEnd {
				break
			}
		}
		return false
	}
	for _, run := range p[0] {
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
