package setup

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// maxListed keeps a list of models within a screen. One gateway alone offers hundreds.
const maxListed = 20

// overnightOptions are the opt-ins of examples/settings/overnight.jsonc that need no figure or model from the user.
var overnightOptions = []struct{ key, on, off, meaning string }{
	{"unfinished", "true", "false", "nudge a model that ends its turn with no answer"},
	{"stallAfterMs", `"10m"`, "0", "interrupt and continue a model that is silent for ten minutes"},
	{"stopLoops", "true", "false", "warn a model that repeats itself, then stop it"},
	{"keepAwake", "true", "false", "hold off idle sleep while a turn runs"},
}

var errNoMoreInput = errors.New("the input ended before the last question; in a script, use --fallback")

// form asks the questions. Enter alone leaves a setting as it is.
func (w wizard) form(current config.Settings) (changes []config.Change, err error) {
	w.answers = bufio.NewScanner(w.Stdin)
	w.print("This edits %s. Enter keeps what you have, and Ctrl+C leaves without saving.", config.File())
	for _, question := range []func(config.Settings) ([]config.Change, error){w.askFallbacks, w.askOvernight, w.askNotify, w.askLimits} {
		w.print("")
		more, err := question(current)
		if err != nil {
			return nil, err
		}
		changes = append(changes, more...)
	}
	return changes, nil
}

func (w wizard) ask(prompt string) (string, error) {
	fmt.Fprintf(w.Stdout, "%s: ", prompt)
	if !w.answers.Scan() {
		w.print("")
		return "", cmp.Or(w.answers.Err(), errNoMoreInput)
	}
	return strings.TrimSpace(w.answers.Text()), nil
}

// choose asks until it gets one of the choices, the start of one, or nothing.
func (w wizard) choose(prompt string, choices ...string) (string, error) {
	for {
		answer, err := w.ask(prompt + " (" + strings.Join(choices, ", ") + ")")
		if answer == "" {
			return "", err
		}
		if i := slices.IndexFunc(choices, func(c string) bool { return strings.HasPrefix(c, strings.ToLower(answer)) }); i >= 0 {
			return choices[i], nil
		}
	}
}

func (w wizard) askFallbacks(current config.Settings) ([]config.Change, error) {
	w.print("1. Fallback models. Now: %s.", cmp.Or(strings.Join(names(withVariants(current.Fallback.Models, current.Fallback)), ", "), "none"))
	w.print("At a limit or an outage, the turn goes on with these, and their providers see the conversation.")
	w.print("Asking OpenCode for its models...")
	offered, err := w.listModels(w.System)
	switch {
	case errors.Is(err, errInterrupted):
		return nil, err
	case err != nil:
		w.print("That failed, so this question is skipped: %v", err)
		return nil, nil
	case len(offered.models) == 0:
		w.print("It offers none, so this question is skipped. `opencode auth login` adds a provider.")
		return nil, nil
	}
	listed := w.list(offered.models, offered.own)
	w.print(`Type a number or part of a name. Enter ends the list, and "none" turns fallback off.`)
	var chain []api.Model
	for {
		answer, err := w.ask(fmt.Sprintf("Fallback %d", len(chain)+1))
		switch {
		case err != nil, answer == "" && chain == nil:
			return nil, err
		case answer == "":
			return chainChanges(withVariants(chain, current.Fallback), current.Fallback), nil
		case answer == "none":
			return chainChanges(nil, current.Fallback), nil
		}
		found := offered.matching(answer)
		if n, err := strconv.Atoi(answer); err == nil {
			if n < 1 || n > len(listed) {
				w.print("  There is no number %d in the list.", n)
				continue
			}
			found = listed[n-1 : n]
		}
		switch {
		case len(found) == 0:
			w.print("  No model has that name (%s).", offered.advice(splitModel(answer)))
		case len(found) > 1:
			listed = w.list(found, offered.own)
		case slices.Contains(chain, found[0]):
			w.print("  %s is already in your list.", found[0])
		default:
			chain = append(chain, found[0])
			w.print("  Your list: %s", strings.Join(names(chain), ", "))
		}
	}
}

// list prints models with numbers, and returns those that it printed.
func (w wizard) list(models []api.Model, own api.Model) []api.Model {
	listed := models[:min(len(models), maxListed)]
	for i, model := range listed {
		remark := ""
		if model == own {
			remark = " (your default model)"
		}
		w.print("  %d. %s%s", i+1, model, remark)
	}
	if rest := models[len(listed):]; len(rest) > 0 {
		var providers []string
		for _, model := range rest {
			providers = append(providers, model.ProviderID)
		}
		w.print("  and %d more, from %s", len(rest), strings.Join(slices.Compact(providers), ", "))
	}
	return listed
}

func (w wizard) askOvernight(current config.Settings) (changes []config.Change, err error) {
	r := current.Recover
	isOn := map[string]bool{"unfinished": r.Unfinished, "stallAfterMs": r.StallAfter > 0, "stopLoops": r.StopLoops, "keepAwake": r.KeepAwake}
	w.print("2. Overnight options, for work that runs while you are away.")
	for _, option := range overnightOptions {
		state := "off"
		if isOn[option.key] {
			state = "on"
		}
		w.print("  - %s (now %s)", option.meaning, state)
	}
	answer, err := w.choose("Have them on?", "yes", "no")
	for _, option := range overnightOptions {
		// One that is already on keeps the user's own value.
		if answer == "yes" && !isOn[option.key] {
			changes = append(changes, config.Change{Section: "recover", Key: option.key, JSON: option.on})
		} else if answer == "no" && isOn[option.key] {
			changes = append(changes, config.Change{Section: "recover", Key: option.key, JSON: option.off})
		}
	}
	return changes, err
}
