package setup

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
)

// jobLimit is one of the limits at which a job is stopped.
type jobLimit struct {
	key, name, example string
	// now is the present value.
	now string
	// needsUnit refuses a bare number, which the settings would read as milliseconds.
	needsUnit bool
}

func jobLimits(r config.Recover) []jobLimit {
	shown := func(isSet bool, value any) string {
		if !isSet {
			return "none"
		}
		return fmt.Sprint(value)
	}
	return []jobLimit{
		{"maxCost", "Cost", "$50", shown(r.MaxCost > 0, fmt.Sprintf("$%.2f", r.MaxCost)), false},
		{"maxTokens", "Tokens", "20M", shown(r.MaxTokens > 0, r.MaxTokens), false},
		{"maxTimeMs", "Time", "8h", shown(r.MaxTime > 0, r.MaxTime), true},
	}
}

func (w wizard) askLimits(current config.Settings) (changes []config.Change, err error) {
	w.print(`4. Limits at which one job is stopped. "none" takes one away.`)
	w.print("The models of a subscription have no price, so for them limit tokens or time.")
	for _, limit := range jobLimits(current.Recover) {
		more, err := w.askLimit(limit)
		// These questions are the last and all optional, so answers from a script may end before them.
		if errors.Is(err, errNoMoreInput) {
			return changes, nil
		} else if err != nil {
			return nil, err
		}
		changes = append(changes, more...)
	}
	return changes, nil
}

// askLimit asks until it gets a value that the settings take, or nothing.
func (w wizard) askLimit(limit jobLimit) ([]config.Change, error) {
	for {
		answer, err := w.ask(fmt.Sprintf("%s, such as %s (now %s)", limit.name, limit.example, limit.now))
		if answer == "" {
			return nil, err
		}
		change := config.Change{Section: "recover", Key: limit.key, JSON: strconv.Quote(answer)}
		if strings.EqualFold(answer, "none") || answer == "0" {
			change.JSON = "0"
		} else if limit.needsUnit && !strings.ContainsFunc(answer, unicode.IsLetter) {
			w.print("  Add a unit, as in %s.", limit.example)
			continue
		}
		if err := change.Check(); err != nil {
			w.print("  %v.", err)
			continue
		}
		return []config.Change{change}, nil
	}
}
