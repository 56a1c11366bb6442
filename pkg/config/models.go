package config

import (
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/tailscale/hujson"
)

// models reads one model or a list of them. Null is an empty chain.
func (p *parser) models(into *[]api.Model) reader {
	return func(name string, value hujson.Value) {
		*into = []api.Model{}
		if array, ok := value.Value.(*hujson.Array); ok {
			for i, element := range array.Elements {
				*into = append(*into, p.model(elementName(name, i), element))
			}
		} else if !isNull(value) {
			*into = append(*into, p.model(name, value))
		}
	}
}

func (p *parser) model(name string, value hujson.Value) api.Model {
	var provider, model string
	switch value.Value.Kind() {
	case '"':
		text, ok := p.str(name, value)
		// A model's own ID may hold slashes; a provider's does not.
		provider, model, _ = strings.Cut(text, "/")
		if ok && !(isID(provider) && isID(model)) {
			p.fail(value, `%q must have the form "provider/model", not %q`, name, clip(text))
		}
	case '{':
		p.object(name, value, []key{
			{name: "providerID", read: func(name string, value hujson.Value) { provider, _ = p.str(name, value) }},
			{name: "modelID", read: func(name string, value hujson.Value) { model, _ = p.str(name, value) }},
		})
		if !(isID(provider) && isID(model)) {
			p.fail(value, `%q needs a name in both "providerID" and "modelID"`, name)
		}
	default:
		p.wrongType(name, value, `"provider/model" or an object with "providerID" and "modelID"`)
	}
	return api.Model{ProviderID: strings.TrimSpace(provider), ModelID: strings.TrimSpace(model)}
}

func isID(text string) bool { return !isBlank(text) && !strings.ContainsFunc(text, unicode.IsControl) }

func withoutRepeats(models []api.Model) []api.Model {
	var chain []api.Model
	seen := make(map[api.Model]bool)
	for _, model := range models {
		if !seen[model] {
			seen[model] = true
			chain = append(chain, model)
		}
	}
	return chain
}

// Nearest returns the offered model that a misspelled one most likely means.
// It reports false if none is close. The same name under another provider
// counts as close, since a forgotten "openrouter/" is a common slip.
func Nearest(model api.Model, offered []api.Model) (api.Model, bool) {
	name := strings.ToLower(model.String())
	var best api.Model
	fewest := max(typoDistance, len(model.ModelID)/3) + 1
	for _, candidate := range offered {
		full := strings.ToLower(candidate.String())
		edits := levenshtein.ComputeDistance(name, full)
		if strings.HasSuffix(full, "/"+strings.ToLower(model.ModelID)) || strings.HasPrefix(full, name+"-") {
			edits = min(edits, typoDistance)
		}
		if edits < fewest {
			best, fewest = candidate, edits
		}
	}
	return best, best != api.Model{}
}
