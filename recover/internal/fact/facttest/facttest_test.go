package facttest

import (
	"strings"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

func TestBreachesAreFound(t *testing.T) {
	prompt := fact.Prompted{ID: "p", By: fact.ByUser, At: time.Now()}
	working := fact.Working{Position: "p", State: status.Waiting}
	end := fact.TurnEnded{Position: "e"}
	for rule, bodies := range map[string][]fact.Body{
		"":                          {fact.Described{}, prompt, working, fact.Wrote{}, end, working, end, fact.Deleted{}, fact.Described{}},
		"Described is the first":    {prompt},
		"Described comes only":      {fact.Described{}, fact.Described{}},
		"a prompt is reported once": {fact.Described{}, prompt, prompt},
		"an end is reported once":   {fact.Described{}, end, end},
		"Wrote comes only":          {fact.Described{}, end, fact.Wrote{}},
		"has an error":              {fact.Described{}, fact.TurnEnded{Position: "e", Outcome: fact.Failed}},
		"names no session":          {fact.Reloaded{}},
	} {
		facts := []fact.Fact{{Body: fact.Connected{}}}
		for _, body := range bodies {
			facts = append(facts, fact.Fact{SessionID: "s", Body: body})
		}
		if err := new(Checker).Check(facts...); (err == nil) != (rule == "") || err != nil && !strings.Contains(err.Error(), rule) {
			t.Errorf("want a breach of %q, got %v", rule, err)
		}
	}
}
