package v2

import (
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// use is what we rely on of a route.
type use struct {
	// query, sends and reads are names, separated by spaces. A name in a body may have dots.
	query, sends, reads string
	// body and data are Go types all of whose fields must be in the request, and in the answer's data.
	body, data any
}

// contract has every route but the document's own and listJobs, which came later. The document does not
// describe events: the recordings and the tests in recover/internal/e2e hold those.
var contract = map[Route]use{
	listSessions:          {query: "limit cursor directory parentID", reads: "cursor.next", data: Session{}},
	listActive:            {reads: "data"},
	getSession:            {data: Session{}},
	patchSession:          {sends: "metadata"},
	listMessages:          {query: "limit cursor type", reads: "cursor.next", data: Message{}},
	listInbox:             {data: InboxItem{}},
	deleteFromInbox:       {},
	listPermissions:       {data: Permission{}},
	listForms:             {data: Form{}},
	postSynthetic:         {body: Synthetic{}},
	postModel:             {sends: "model.providerID model.id model.variant"},
	postCompact:           {sends: "id"},
	postInterrupt:         {reads: "interrupted"},
	listShells:            {query: "location", data: Shell{}},
	listModels:            {query: "location", data: offeredModel{}},
	listConfigs:           {query: "location", reads: "type path info.compaction.auto"},
	listMCPServers:        {query: "location", data: mcpServer{}},
	deleteShell:           {query: "location"},
	listFolderPermissions: {query: "location", reads: "data"},
	listFolderForms:       {query: "location", reads: "data"},
	putEnvironment:        {sends: "variables"},
	postPrompt:            {sends: "id"},
	postCommand:           {sends: "name text"},
	postRPC:               {query: "location", sends: "input", reads: "output"},
	postWait:              {},
	getInfo:               {reads: "version"},
	getEvents:             {},
	getLocation:           {query: "location", reads: "directory"},
	listAgents:            {query: "location", data: Agent{}},
	listPlugins:           {query: "location", reads: "data.source.target data.source.path"},
	getDefaultModel:       {query: "location", reads: "data.id data.providerID"},

	// Only the TUI's plugin knows these, as requests that it watches.
	"POST /api/session":                   {sends: "id model.providerID model.id model.variant"},
	"POST /api/session/{sessionID}/shell": {},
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
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			paths = slices.Concat(paths, []string{prefix + name}, jsonPaths(field.Type, prefix+name+"."))
		} else if field.Anonymous {
			paths = append(paths, jsonPaths(field.Type, prefix)...)
		}
	}
	return paths
}

// check holds a contract against the document.
func (d *document) check(t *testing.T, contract map[Route]use) {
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

	d.check(t, contract)

	client, _ := opencode.NewClient(opencode.Server{URL: server.URL, Password: oc.Password}, nil)
	if missing, err := On(client).MissingRoute(t.Context()); missing != "" || err != nil {
		t.Errorf("as a later version it would be refused for lack of %q: %v", missing, err)
	}
	catalog, err := On(client).Catalog(t.Context(), bed.Project)
	must(err)
	if main := (api.Model{ProviderID: "test", ModelID: "main"}); catalog.Windows[main] != 200_000 || !catalog.SeesImages[main] || !catalog.ManualCompaction {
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
