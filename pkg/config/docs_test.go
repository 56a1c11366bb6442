package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/tailscale/hujson"
)

func readText(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func readSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	schema := new(jsonschema.Schema)
	if err := json.Unmarshal([]byte(readText(t, "../../docs/turbo.schema.json")), schema); err != nil {
		t.Fatal(err)
	}
	return schema
}

// validator returns a function that checks the text of a turbo.jsonc against the schema.
func validator(t *testing.T) func(text string) error {
	t.Helper()
	resolved, err := readSchema(t).Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	return func(text string) error {
		standard, err := hujson.Standardize([]byte(text))
		if err != nil {
			return err
		}
		var instance any
		if err := json.Unmarshal(standard, &instance); err != nil {
			return err
		}
		return resolved.Validate(instance)
	}
}

func fileWith(section, name, value string) string {
	return fmt.Sprintf("{%q: {%q: %s}}", section, name, value)
}

func TestSchemaHasTheParsersKeys(t *testing.T) {
	var compare func(keys []key, schema *jsonschema.Schema)
	compare = func(keys []key, schema *jsonschema.Schema) {
		var names []string
		for _, k := range keys {
			names = append(names, k.name)
			if property := schema.Properties[k.name]; property != nil {
				compare(k.section, property)
			}
		}
		slices.Sort(names)
		wantEqual(t, names, slices.Sorted(maps.Keys(schema.Properties)))
	}
	compare(new(parser).topLevelKeys(turboLayout), readSchema(t))
}

func TestSchemaAndParserAcceptTheSameValues(t *testing.T) {
	validate := validator(t)
	values := strings.Fields(`true -1 0 1 1.5 1000000 1000001 31536000000 31536000001 "" "x" "90s" "1h30m" "5" "-1s" ["limit"] "a/b/c" "a/"
		[] ["x"] ["a/b"] ["a/b",""] [1] {} {"providerID":"a"} {"providerID":"a","modelID":"b"}
		"a/b#c" "a/b#" "1,000" "2k" "$5" "8hours" {"plan":["a/b"]} {"providerID":"a","modelID":"b","variant":"c"}`)
	for _, section := range new(parser).sections() {
		for _, k := range section.section {
			for _, value := range values {
				text := fileWith(section.name, k.name, value)
				_, problems := parseText(text, turboLayout)
				if err := validate(text); (err == nil) != (problems == nil) {
					t.Errorf("%s: the schema says %v, the parser %v", text, err, problems)
				}
			}
		}
	}
}

func TestSchemaAndPageGiveEveryKeyAndItsDefault(t *testing.T) {
	page, schema := readText(t, "../../docs/settings.md"), readSchema(t)
	for _, section := range new(parser).sections() {
		_, part, _ := strings.Cut(page, "## `"+section.name+"`")
		part, _, _ = strings.Cut(part, "\n## ")
		for _, k := range section.section {
			t.Run(section.name+"."+k.name, func(t *testing.T) {
				_, row, found := strings.Cut(part, "\n| `"+k.name+"` |")
				if !found {
					t.Fatal("settings.md has no row for this key")
				}
				if strings.HasPrefix(k.name, "fallbackModel") {
					return // its default depends on the file
				}
				cell, _, _ := strings.Cut(row, "|")
				for _, value := range []string{strings.Trim(cell, " `"), string(schema.Properties[section.name].Properties[k.name].Default)} {
					got, problems := parse("f", []byte(fileWith(section.name, k.name, value)), turboLayout, newDraft())
					wantEqual(t, nil, problems)
					wantEqual(t, Default(), got.Settings)
					wantEqual(t, true, got.fallbackEnabled)
				}
			})
		}
	}
}

func TestSamplesAreValid(t *testing.T) {
	paths, err := filepath.Glob("../../examples/settings/*.json*")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no samples: %v", err)
	}
	_, example, _ := strings.Cut(readText(t, "../../docs/settings.md"), "```jsonc")
	example, _, _ = strings.Cut(example, "```")
	samples := files{"settings.md": example}
	for _, path := range paths {
		samples[filepath.Base(path)] = readText(t, path)
	}
	validate := validator(t)
	for name, text := range samples {
		t.Run(name, func(t *testing.T) {
			form, asTurbo := turboLayout, text
			if name == pluginName {
				form, asTurbo = pluginLayout, `{"fallback": `+text+`}`
			}
			_, problems := parseText(text, form)
			wantEqual(t, nil, problems)
			if err := validate(asTurbo); err != nil {
				t.Error(err)
			}
		})
	}
}
