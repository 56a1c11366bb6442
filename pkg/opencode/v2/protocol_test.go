package v2

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// checkedVersion is the release of @opencode/protocol, and so of @opencode/schema, that is
// checked. It is newer than the OpenCode that the tests run. OPENCODE_TURBO_TEST_PROTOCOL names another.
const checkedVersion = "2.5.1"

// adapter is the folder of the code that reads the events, and of its recordings of real ones.
const adapter = "../../../recover/internal/opencode2"

// tuiPlugin is the plugin's source, which watches the TUI's requests and some events.
const tuiPlugin = "tuiplugin/tui.js"

// laterContract has the routes that came after the OpenCode that the tests run.
var laterContract = map[Route]use{
	listJobs: {query: "sessionID", data: Job{}},
}

// protocol is what testdata/protocol.mjs prints.
type protocol struct {
	document
	Events map[string]*schema
	Goal   *schema
}

func installProtocol(t *testing.T) *protocol {
	folder := t.TempDir()
	version := cmp.Or(os.Getenv("OPENCODE_TURBO_TEST_PROTOCOL"), checkedVersion)
	err := oc.Run(exec.Command("npm", "install", "--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund", "@opencode/protocol@"+version))
	if err != nil {
		t.Fatal(err)
	}
	node := exec.Command("node", "--input-type=module")
	node.Dir, node.Stdin, node.Stderr = folder, bytes.NewReader(readAll(t, "testdata/protocol.mjs")), os.Stderr
	printed, err := node.Output()
	p := new(protocol)
	if err = cmp.Or(err, json.Unmarshal(printed, p)); err != nil {
		t.Fatal(err)
	}
	return p
}

// readAll returns the text of the files that match the patterns, less Go's tests.
func readAll(t *testing.T, patterns ...string) (text []byte) {
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(pattern)
		if len(paths) == 0 {
			t.Fatalf("no file matches %s", pattern)
		}
		for _, path := range paths {
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			if !strings.HasSuffix(path, "_test.go") {
				text = append(text, data...)
			}
		}
	}
	return text
}

// quoted returns the strings in source that match pattern, without repeats.
func quoted(source []byte, pattern string) (found []string) {
	for _, match := range regexp.MustCompile(`"(`+pattern+`)"`).FindAllSubmatch(source, -1) {
		found = append(found, string(match[1]))
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func TestEveryRouteIsInTheContract(t *testing.T) {
	for _, route := range quoted(readAll(t, "*.go"), `(?:GET|POST|PUT|PATCH|DELETE) /api/[^"]*`) {
		_, listed := contract[Route(route)]
		if _, later := laterContract[Route(route)]; !listed && !later {
			t.Errorf("%s is not in the contract", route)
		}
	}
}

func TestEveryRouteThatThePluginWatchesIsInTheContract(t *testing.T) {
	// The plugin's pattern is for /api/session itself, and for a list of routes below one session.
	_, pattern, _ := strings.Cut(string(readAll(t, tuiPlugin)), `/\/api\/session(?:\/([^/]+)\/(`)
	names, _, found := strings.Cut(pattern, "))?")
	if !found {
		t.Fatalf("the pattern in %s has another form than this test reads", tuiPlugin)
	}
	paths := []string{"/api/session"}
	for name := range strings.SplitSeq(names, "|") {
		paths = append(paths, "/api/session/{sessionID}/"+name)
	}
	for _, path := range paths {
		_, posted := contract[Route("POST "+path)]
		if _, put := contract[Route("PUT "+path)]; !posted && !put {
			t.Errorf("%s is not in the contract", path)
		}
	}
}

func TestWhatWeRelyOnIsInTheNewestProtocol(t *testing.T) {
	if testing.Short() {
		t.Skip("installs OpenCode's packages")
	}
	p := installProtocol(t)
	p.check(t, contract)
	p.check(t, laterContract)
	for _, field := range jsonPaths(reflect.TypeFor[Goal](), "") {
		if !p.has(p.Goal, field) {
			t.Errorf("a goal has no %s", field)
		}
	}

	used := quoted(readAll(t, "*.go", adapter+"/*.go", tuiPlugin), `(?:session|permission|form|shell|mcp|config|model|agent|location|experimental|rpc)(?:\.[a-z-]+)+`)
	used = slices.DeleteFunc(used, func(name string) bool { return name == "permission.rejected" }) // the type of an error
	for _, name := range used {
		if p.Events[name] == nil {
			t.Errorf("there is no event %s", name)
		}
	}
	// One Go type has the fields of all events. Each must be in some event that we use,
	// and in every such event that had it when it was recorded.
	fields := jsonPaths(reflect.TypeFor[Event](), "")
	for _, field := range fields {
		onlyInTheInbox := field == "data.item.id" || strings.HasPrefix(field, "data.item.time")
		if !onlyInTheInbox && !slices.ContainsFunc(used, func(name string) bool { return p.has(p.Events[name], field) }) {
			t.Errorf("no event has %s", field)
		}
	}
	for name, had := range recordedFields(t, fields) {
		for _, field := range slices.Sorted(maps.Keys(had)) {
			// Of an RPC's event, the protocol describes only the data.
			described := !strings.HasPrefix(name, "rpc.") || strings.HasPrefix(field, "data")
			if slices.Contains(used, name) && described && !p.has(p.Events[name], field) {
				t.Errorf("%s has lost %s", name, field)
			}
		}
	}
}

// recordedFields returns, for each type of event, which of the fields its recordings have.
func recordedFields(t *testing.T, fields []string) map[string]map[string]bool {
	had := map[string]map[string]bool{}
	for line := range bytes.Lines(readAll(t, adapter+"/testdata/*.jsonl")) {
		var event map[string]any
		if err := json.Unmarshal(line, &event); err != nil {
			t.Fatal(err)
		}
		name, _ := event["type"].(string)
		if had[name] == nil {
			had[name] = map[string]bool{}
		}
		for _, field := range fields {
			if holds(event, field) {
				had[name][field] = true
			}
		}
	}
	return had
}

// holds reports whether decoded JSON has the field at a dotted path.
func holds(value any, path string) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, func(element any) bool { return holds(element, path) })
	case map[string]any:
		name, rest, _ := strings.Cut(path, ".")
		member, found := value[name]
		return found && (rest == "" || holds(member, rest))
	}
	return false
}
