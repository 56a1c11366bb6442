package v1_test

import (
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// routes are the calls that we make or pass on, with the query parameters (?),
// request fields (>) and answer fields (<) that we rely on beyond the api types.
var routes = map[string]string{
	"get /global/health":               "<version",
	"get /global/event":                "<directory <payload.type <payload.properties",
	"get /event":                       "",
	"get /path":                        "?directory <home <directory",
	"get /config":                      "?directory <plugin <compaction.auto",
	"get /config/providers":            "?directory <providers.id <providers.models",
	"get /agent":                       "?directory <name <steps <model.providerID <model.modelID",
	"get /permission":                  "?directory",
	"get /question":                    "?directory",
	"get /session":                     "?directory ?start ?limit",
	"get /session/status":              "?directory",
	"get /session/{sessionID}":         "?directory <metadata",
	"patch /session/{sessionID}":       "?directory >metadata",
	"get /session/{sessionID}/message": "?directory ?limit <info <parts",
	"get /session/{sessionID}/message/{messageID}": "?directory <info <parts",
	"post /session/{sessionID}/message":            ">parts.url >parts.mime",
	"post /session/{sessionID}/command":            "",
	"post /session/{sessionID}/prompt_async":       "?directory",
	"post /session/{sessionID}/summarize":          "?directory >providerID >modelID >auto",
	"post /session/{sessionID}/abort":              "?directory",
	"get /session/{sessionID}/todo":                "?directory <status",
	"get /experimental/tool/ids":                   "?directory",
	"post /tui/publish":                            "?directory >type >properties.command",
	"post /tui/show-toast":                         "?directory >message >variant",
}

// events are the types that we read, with their properties.
var events = map[string]string{
	"server.instance.disposed": "",
	"session.created":          "info",
	"session.updated":          "info",
	"session.deleted":          "info",
	"session.status":           "sessionID status",
	"session.error":            "sessionID error",
	"message.updated":          "info",
	"message.removed":          "sessionID messageID",
	"message.part.updated":     "part",
	"message.part.delta":       "sessionID partID field delta",
	"todo.updated":             "sessionID todos.status",
	"tui.command.execute":      "command",
	"permission.asked":         "id sessionID permission patterns",
	"permission.replied":       "sessionID requestID reply",
	"question.asked":           "id sessionID questions",
	"question.replied":         "sessionID requestID",
	"question.rejected":        "sessionID requestID",
}

type schema struct {
	Ref          string `json:"$ref"`
	AnyOf, OneOf []*schema
	Items        *schema
	Properties   map[string]*schema
	Enum         []json.RawMessage
}

type content struct {
	Content map[string]struct{ Schema *schema }
}

func (c content) schemas() (all []*schema) {
	for _, kind := range c.Content {
		all = append(all, kind.Schema)
	}
	return all
}

type parameter struct{ Name string }

type document struct {
	Paths map[string]map[string]struct {
		Parameters  []parameter
		RequestBody content
		Responses   map[string]content
	}
	Components struct{ Schemas map[string]*schema }
}

// variants resolves references, unions and arrays.
func (d *document) variants(schemas ...*schema) (all []*schema) {
	for _, s := range schemas {
		if s != nil {
			all = slices.Concat(all, []*schema{s}, d.variants(slices.Concat(s.AnyOf, s.OneOf, []*schema{s.Items, d.named(s.Ref)})...))
		}
	}
	return all
}

func (d *document) named(ref string) *schema {
	return d.Components.Schemas[strings.TrimPrefix(ref, "#/components/schemas/")]
}

func (d *document) field(path string, in ...*schema) []*schema {
	for name := range strings.SplitSeq(path, ".") {
		var next []*schema
		for _, variant := range d.variants(in...) {
			if property := variant.Properties[name]; property != nil {
				next = append(next, property)
			}
		}
		in = next
	}
	return in
}

// fields lists the JSON paths of a Go type. Metadata is free-form, so it is not entered.
func fields(t reflect.Type, prefix string) (paths []string) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || strings.HasSuffix(prefix, "metadata.") {
		return nil
	}
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name == "" {
			paths = append(paths, fields(field.Type, prefix)...)
		} else {
			paths = slices.Concat(paths, []string{prefix + name}, fields(field.Type, prefix+name+"."))
		}
	}
	return paths
}

func readDocument(t *testing.T) (d document) {
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	binary, err := opencodetest.V1.Install(os.Stderr)
	check(err)
	model := opencodetest.NewModel()
	defer model.Close()
	home, err := opencodetest.V1.NewHome(t.TempDir(), binary, model)
	check(err)
	server, err := home.Serve(binary)
	check(err)
	defer server.Close()
	served, err := server.Call("GET", "/doc", "")
	check(err)
	check(json.Unmarshal(served, &d))
	return d
}

func TestWhatWeRelyOnIsInOpenCodesDoc(t *testing.T) {
	if testing.Short() {
		t.Skip("needs the real OpenCode")
	}
	d := readDocument(t)
	for route, needs := range routes {
		method, path, _ := strings.Cut(route, " ")
		operation, found := d.Paths[path][method]
		if !found {
			t.Errorf("no route %s", route)
		}
		for need := range strings.FieldsSeq(needs) {
			if !map[byte]bool{
				'?': slices.Contains(operation.Parameters, parameter{need[1:]}),
				'>': d.field(need[1:], operation.RequestBody.schemas()...) != nil,
				'<': d.field(need[1:], operation.Responses["200"].schemas()...) != nil,
			}[need[0]] {
				t.Errorf("%s lacks %s", route, need)
			}
		}
	}

	payloads := d.variants(d.field("payload", d.Paths["/global/event"]["get"].Responses["200"].schemas()...)...)
	for kind, properties := range events {
		at := slices.IndexFunc(payloads, func(s *schema) bool {
			return s.Properties["type"] != nil && len(s.Properties["type"].Enum) == 1 && string(s.Properties["type"].Enum[0]) == `"`+kind+`"`
		})
		if at < 0 {
			t.Errorf("no event %s", kind)
			continue
		}
		for property := range strings.FieldsSeq(properties) {
			if d.field("properties."+property, payloads[at]) == nil {
				t.Errorf("the event %s lacks %s", kind, property)
			}
		}
	}

	for path := range strings.FieldsSeq("limit.context limit.input capabilities.input.image") {
		if d.field(path, d.named("Model")) == nil {
			t.Errorf("a model lacks %s", path)
		}
	}

	for goType, schemas := range map[reflect.Type][]*schema{
		reflect.TypeFor[v1.Session](): {d.named("Session")},
		reflect.TypeFor[v1.Status]():  {d.named("SessionStatus")},
		reflect.TypeFor[v1.Message](): {d.named("Message")},
		reflect.TypeFor[v1.Part]():    {d.named("Part")},
		reflect.TypeFor[v1.Request](): {d.named("PermissionRequest"), d.named("QuestionRequest")},
		reflect.TypeFor[v1.Prompt]():  d.Paths["/session/{sessionID}/prompt_async"]["post"].RequestBody.schemas(),
	} {
		for _, path := range fields(goType, "") {
			if d.field(path, schemas...) == nil {
				t.Errorf("%s has %s, which OpenCode does not", goType, path)
			}
		}
	}
}
