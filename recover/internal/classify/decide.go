package classify

import (
	"slices"
	"sync"
)

// outcome is what a rule concludes.
type outcome int

const (
	transient         outcome = iota
	limited                   // passes when a window resets
	permanent                 // only the user's always list overrides it
	permanentForModel         // the same, but another model may work
	unrecognised              // stops, unless a fallback pattern matches
)

func (o outcome) permanent() bool { return o == permanent || o == permanentForModel }

func (o outcome) action() Action {
	switch o {
	case transient:
		return Continue
	case limited:
		return Limit
	}
	return Stop
}

// A rule names one kind of failure. It applies to its classes outright, and by
// any one of codes, phrases and test if given holds and no phrase of unless
// occurs. See phrase.go for the notation of phrases.
type rule struct {
	name    string
	outcome outcome
	cause   string // {status} stands for the HTTP status

	classes []string // OpenCode's error classes
	codes   []string // typed codes that mean this and nothing else; they outrank every rule's phrases
	phrases []string
	test    func(*report) bool

	given  func(*report) bool
	unless []string
}

// compiledRule is a rule with its wording ready to match.
type compiledRule struct {
	*rule
	codeWords         []string
	phraseSet, vetoes phraseSet
}

// The table is compiled on first use, because most runs never see a failure.
var compiledTable = sync.OnceValues(func() ([]compiledRule, *phraseIndex) {
	index := newPhraseIndex()
	rules := make([]compiledRule, len(table))
	for i := range table {
		r := &table[i]
		rules[i] = compiledRule{rule: r, phraseSet: index.add(r.phrases), vetoes: index.add(r.unless)}
		for _, code := range r.codes {
			rules[i].codeWords = append(rules[i].codeWords, codeKey(code))
		}
	}
	return rules, index
})

// decide returns the first rule that applies by class or code, or else the
// first that applies by phrase or test.
func decide(rep *report, skipPermanent bool) *rule {
	rules, index := compiledTable()
	found := index.search(rep.words)
	excluded := func(r compiledRule) bool {
		return found[r.vetoes] || skipPermanent && r.outcome.permanent() || r.given != nil && !r.given(rep)
	}

	for _, r := range rules {
		if slices.Contains(r.classes, rep.class) && !(skipPermanent && r.outcome.permanent()) {
			return r.rule
		}
	}
	for _, r := range rules {
		if slices.ContainsFunc(r.codeWords, rep.hasCode) && !excluded(r) {
			return r.rule
		}
	}
	for _, r := range rules {
		if (found[r.phraseSet] || r.test != nil && r.test(rep)) && !excluded(r) {
			return r.rule
		}
	}
	return &unknownFailure
}
