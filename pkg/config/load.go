// Package config finds, parses and checks the user's settings.
//
// There are two files, both optional and both JSON with comments:
// rate-limit-fallback.json, which the opencode-retry plugin also reads, and
// turbo.jsonc, which wins over it key by key. A file with an error is left out
// whole. docs/settings.md lists the keys.
package config

import (
	"slices"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

// Loaded is the outcome of [Load].
type Loaded struct {
	Settings Settings
	// Files are the settings files that were found, whether usable or not.
	// One that another hides in the search order is not listed.
	Files []string
	// Problems lists first those that kept a file from being used.
	Problems []Problem
}

// Load reads the settings files that the environment points to. It never
// fails and never writes: without a usable file, the settings are [Default].
func Load() Loaded {
	var loaded Loaded
	current := newDraft()
	add := func(path string, form layout) (used bool) {
		if exists(path) {
			loaded.Files = append(loaded.Files, path)
		}
		var problems []Problem
		if data, err := readFile(path); err != nil {
			problems = []Problem{{File: path, Cause: err.Error()}}
		} else {
			current, problems = parse(path, data, form, current)
		}
		loaded.Problems = append(loaded.Problems, problems...)
		used = !slices.ContainsFunc(problems, isError)
		current.choiceUnclear = current.choiceUnclear || !used
		return used
	}

	folders := searchFolders()
	pluginFile := findPluginFile(folders)
	pluginFileUsed := pluginFile != "" && add(pluginFile, pluginLayout)
	turboFile, hidden := findTurboFile(folders)
	if turboFile != "" && add(turboFile, turboLayout) && hidden != "" {
		loaded.Problems = append(loaded.Problems, Problem{
			File: turboFile, Cause: "this file hides " + hidden + ", which is not read", Warning: true,
		})
	}

	loaded.Settings = current.Settings
	if !current.patternsChosen && !slices.Contains(current.Fallback.On, OnLimit) {
		// The default patterns name limits, so they would undo the user's choice.
		loaded.Settings.Fallback.Patterns = nil
	}
	switch {
	case !current.fallbackEnabled:
		off := &loaded.Settings.Fallback
		off.Models, off.Variants, off.Agents = nil, nil, nil
	case current.modelsChosen || !pluginFileUsed:
	case current.choiceUnclear:
		// The user may have meant another vendor, or none.
		loaded.Problems = append(loaded.Problems, Problem{
			File: pluginFile, Warning: true,
			Cause: `fallback is off: set "fallbackModel", since the default is not assumed from empty or faulty settings`,
		})
	default:
		loaded.Settings.Fallback.Models = []api.Model{pluginDefaultModel}
	}
	loaded.Problems = errorsFirst(loaded.Problems)
	return loaded
}

// pluginDefaultModel is what the opencode-retry plugin falls back to when its file names no model.
var pluginDefaultModel = api.Model{ProviderID: "anthropic", ModelID: "claude-opus-4-5"}

// draft is the settings so far, with what decides in the end whether fallback is on.
type draft struct {
	Settings
	fallbackEnabled bool
	// modelsChosen is set once a file gives a chain, even an empty one.
	modelsChosen bool
	// patternsChosen is set once a file replaces the default patterns.
	patternsChosen bool
	// choiceUnclear is set when something that was not understood may have
	// named a model or turned fallback off.
	choiceUnclear bool
}

func newDraft() draft { return draft{Settings: Default(), fallbackEnabled: true} }
