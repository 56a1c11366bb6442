package config

import (
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/tailscale/hujson"
)

// An Entry is one place in a list of fallback models.
type Entry struct {
	Model api.Model
	// Variant is one of the model's variants in OpenCode, such as "high". Empty means none.
	Variant string
}

// ParseEntry reads "provider/model" or "provider/model#variant". It reports false for any other form.
func ParseEntry(text string) (Entry, bool) {
	name, variant, hasVariant := strings.Cut(text, "#")
	// A model's own ID may hold slashes; a provider's does not.
	provider, model, _ := strings.Cut(name, "/")
	return newEntry(provider, model, variant), isID(provider) && isID(model) && (!hasVariant || isID(variant))
}

// String returns the entry in the form that [ParseEntry] reads.
func (e Entry) String() string {
	if e.Variant == "" {
		return e.Model.String()
	}
	return e.Model.String() + "#" + e.Variant
}

func newEntry(provider, model, variant string) Entry {
	return Entry{api.Model{ProviderID: strings.TrimSpace(provider), ModelID: strings.TrimSpace(model)}, strings.TrimSpace(variant)}
}

func isID(text string) bool { return !isBlank(text) && !strings.ContainsFunc(text, unicode.IsControl) }

// entries reads one entry or a list of them. Null is an empty list.
func (p *parser) entries(into *[]Entry) reader {
	return func(name string, value hujson.Value) {
		*into = []Entry{}
		if array, ok := value.Value.(*hujson.Array); ok {
			for i, element := range array.Elements {
				*into = append(*into, p.entry(elementName(name, i), element))
			}
		} else if !isNull(value) {
			*into = append(*into, p.entry(name, value))
		}
	}
}

func (p *parser) entry(name string, value hujson.Value) Entry {
	switch value.Value.Kind() {
	case '"':
		text, isText := p.str(name, value)
		entry, ok := ParseEntry(text)
		if isText && !ok {
			p.fail(value, `%q must have the form "provider/model" or "provider/model#variant", not %q`, name, clip(text))
		}
		return entry
	case '{':
		var provider, model, variant string
		field := func(into *string) reader {
			return func(name string, value hujson.Value) { *into, _ = p.str(name, value) }
		}
		p.object(name, value, []key{
			{name: "providerID", read: field(&provider)},
			{name: "modelID", read: field(&model)},
			{name: "variant", read: field(&variant)},
		})
		if !isID(provider) || !isID(model) {
			p.fail(value, `%q needs a name in both "providerID" and "modelID"`, name)
		} else if variant != "" && !isID(variant) {
			p.fail(value, `%q needs a name in "variant"`, name)
		}
		return newEntry(provider, model, variant)
	}
	p.wrongType(name, value, `"provider/model" or an object with "providerID" and "modelID"`)
	return Entry{}
}

// agents reads the agents' own lists. Like any list, they replace those of an earlier file whole.
func (p *parser) agents(name string, value hujson.Value) {
	p.Fallback.Agents = nil
	object, ok := value.Value.(*hujson.Object)
	if !ok {
		if !isNull(value) {
			p.wrongType(name, value, `an object such as {"explore": ["provider/model"]}`)
		}
		return
	}
	for _, member := range object.Members {
		agent, _ := p.str(name, member.Name)
		agent = strings.TrimSpace(agent)
		fullName := joinPath(name, clip(agent))
		if !isID(agent) {
			p.fail(member.Name, "%q must be an agent's name", fullName)
		}
		if _, seen := p.Fallback.Agents[agent]; seen {
			p.warn(member.Name, givenTwice, fullName)
		}
		var entries []Entry
		p.entries(&entries)(fullName, member.Value)
		if p.Fallback.Agents == nil {
			p.Fallback.Agents = make(map[string]List)
		}
		p.Fallback.Agents[agent] = newList(entries)
	}
	if p.form == pluginLayout {
		p.modelsChosen = true // a file that names models does not ask for the plugin's default
	}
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
