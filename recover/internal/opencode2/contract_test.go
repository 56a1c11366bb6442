package opencode2

import (
	"encoding/json"
	"log/slog"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// use is what we rely on of a route.
type use struct {
	// query, sends and reads are names, separated by spaces. A name in a body may have dots.
	query, sends, reads string
	// body and data are Go types all of whose fields must be in the request, and in the answer's data.
	body, data any
}

// contract also has the routes that pkg/opencode uses. The document does not
// describe events: the recordings and the tests in ../e2e hold those.
var contract = map[route]use{
	listSessions:    {query: "limit cursor directory parentID search", reads: "cursor.next", data: sessionInfo{}},
	listActive:      {reads: "data"},
	getSession:      {data: sessionInfo{}},
	patchSession:    {sends: "metadata"},
	listMessages:    {query: "limit cursor type", reads: "cursor.next", data: message{}},
	listInbox:       {data: inboxItem{}},
	deleteFromInbox: {},
	listPermissions: {data: permission{}},
	listForms:       {data: form{}},
	postSynthetic:   {body: synthetic{}},
	postModel:       {sends: "model.providerID model.id model.variant"},
	postCompact:     {sends: "id"},
	postInterrupt:   {reads: "interrupted"},
	listShells:      {query: "location", data: shellInfo{}},
	listModels:      {query: "location", data: offeredModel{}},
	listConfigs:     {query: "location", reads: "type path info.compaction.auto"},

	"GET /api/info":          {reads: "version"},
	"GET /api/event":         {},
	"GET /api/location":      {query: "location", reads: "directory"},
	"GET /api/agent":         {query: "location", reads: "data.id data.model.id"},
	"GET /api/plugin":        {query: "location", reads: "data.source.target data.source.path"},
	"GET /api/model/default": {query: "location", reads: "data.id data.providerID"},
}

type schema struct {
	Ref          string `json:"$ref"`
	AnyOf, OneOf []*schema
	Items        *schema
	Properties   map[string]*schema
}

type body struct {
	Content map[string]struct{ Schema *schema }
}

func (b body) schema() *schema { return b.Content["application/json"].Schema }

type parameter struct{ Name string }

type document struct {
	Paths map[string]map[string]struct {
		Parameters  []parameter
		RequestBody body
		Responses   map[string]body
	}
	Components struct{ Schemas map[string]*schema }
}

// has reports whether some variant of a schema has the field at a dotted path.
func (d *document) has(s *schema, path string) bool {
	if s == nil || path == "" {
		return s != nil
	}
	name, rest, _ := strings.Cut(path, ".")
	variants := slices.Concat(s.AnyOf, s.OneOf, []*schema{s.Items, d.Components.Schemas[strings.TrimPrefix(s.Ref, "#/components/schemas/")]})
	return d.has(s.Properties[name], rest) || slices.ContainsFunc(variants, func(variant *schema) bool { return d.has(variant, path) })
}

// jsonPaths lists the fields of a Go type. Metadata is free-form, so it is not entered.
func jsonPaths(t reflect.Type, prefix string) (paths []string) {
	for t != nil && (t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice) {
		t = t.Elem()
	}
	if t == nil || t.Kind() != reflect.Struct || strings.HasSuffix(prefix, "metadata.") {
		return nil
	}
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			paths = slices.Concat(paths, []string{prefix + name}, jsonPaths(field.Type, prefix+name+"."))
		} else if field.Anonymous {
			paths = append(paths, jsonPaths(field.Type, prefix)...)
		}
	}
	return paths
}

func TestWhatWeRelyOnIsInOpenCodesDocument(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the real OpenCode")
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	bed, err := oc.V2.NewBed("no wrapper", os.Stderr)
	must(err)
	defer bed.Close()
	bed.Env = append(bed.Env, `OPENCODE_CONFIG_CONTENT={"compaction": {"auto": false}}`)
	server, err := bed.Serve(bed.OpenCode)
	must(err)
	defer server.Close()
	served, err := server.Call("GET", "/openapi.json", "")
	must(err)
	var d document
	must(json.Unmarshal(served, &d))

	for _, needed := range neededRoutes {
		if _, listed := contract[needed]; !listed {
			t.Errorf("%s is not in the contract", needed)
		}
	}
	for r, use := range contract {
		method, path, _ := strings.Cut(string(r), " ")
		operation, found := d.Paths[path][strings.ToLower(method)]
		if !found {
			t.Errorf("there is no route %s", r)
		}
		for name := range strings.FieldsSeq(use.query) {
			if !slices.Contains(operation.Parameters, parameter{name}) {
				t.Errorf("%s takes no parameter %s", r, name)
			}
		}
		for _, field := range append(strings.Fields(use.sends), jsonPaths(reflect.TypeOf(use.body), "")...) {
			if !d.has(operation.RequestBody.schema(), field) {
				t.Errorf("%s takes no %s", r, field)
			}
		}
		for _, field := range append(strings.Fields(use.reads), jsonPaths(reflect.TypeOf(use.data), "data.")...) {
			if !d.has(operation.Responses["200"].schema(), field) {
				t.Errorf("%s gives no %s", r, field)
			}
		}
	}

	client, _ := opencode.NewClient(opencode.Server{URL: server.URL, Password: oc.Password}, nil)
	a := New(slog.New(slog.DiscardHandler), time.Now(), nil).Connect(client).(*adapter)
	if reason := a.whyUnusable(t.Context(), "2.99.0"); reason != "" {
		t.Errorf("as a later version it would be refused: %s", reason)
	}
	catalog, err := a.readCatalog(t.Context(), bed.Project)
	must(err)
	if !slices.Contains(catalog.Models, fact.Offer{Model: mainModel, Window: 200_000, SeesImages: true}) || !catalog.ManualCompaction {
		t.Errorf("the catalog is %+v", catalog)
	}

	// No route lists the tools, so they are compared with those that a model is offered.
	bed.Model.Play("toolbox", oc.Reply{Text: "Hello."})
	session, err := server.NewSession("toolbox")
	must(err)
	must(server.Prompt(session, "toolbox"))
	if !oc.Poll(func() bool { return len(bed.Model.Requests("toolbox")) > 0 }) {
		t.Fatal("the model was not asked")
	}
	for _, tool := range bed.Model.Requests("toolbox")[0].Tools {
		if !slices.Contains(catalog.Tools, tool) {
			t.Errorf("builtInTools lacks %s", tool)
		}
	}
}
