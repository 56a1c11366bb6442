//go:build unix

package main

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/slowtest"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// setUpIn returns a bed, and a function that picks test/spare in turbo setup there.
func setUpIn(t *testing.T, generation oc.Generation) (*oc.Bed, func()) {
	if testing.Short() {
		t.Skip("needs the real OpenCode")
	}
	t.Parallel()
	b := must(generation.NewBed(wrapper, os.Stderr))(t)
	t.Cleanup(b.Close)
	return b, func() {
		setup := b.Command(wrapper, "turbo", "setup")
		setup.Stdin = strings.NewReader("spare\n\n\n\n\n")
		output, err := setup.CombinedOutput()
		if text := string(output); err != nil || !strings.Contains(text, "test/main (your default model)") || !strings.Contains(text, "Saved") {
			t.Fatalf("%v, after:\n%s", err, output)
		}
	}
}

func TestSetupListsTheModelsOfOpenCode1(t *testing.T) {
	slowtest.Skip(t)
	_, pickSpare := setUpIn(t, oc.V1)
	pickSpare()
}

func TestSetupRescuesATurnThatAlreadyWaitsOnOpenCode2(t *testing.T) {
	b, pickSpare := setUpIn(t, oc.V2)
	b.Model.Script("limited", func(request oc.Request) oc.Reply {
		if request.Model == "main" {
			return oc.Failure(429, "The usage limit has been reached", time.Hour)
		}
		return oc.Reply{Text: "All done."}
	})
	await := func(model string) {
		t.Helper()
		asked := func(request oc.Request) bool { return request.Model == model }
		if !oc.Poll(func() bool { return slices.ContainsFunc(b.Model.Requests("limited"), asked) }) {
			t.Fatalf("%s was not asked:\n%s", model, b.Log("auto-recover.log"))
		}
	}
	server := must(b.Serve(b.OpenCode))(t)
	defer server.Close()
	defer must(b.Watch(server.URL))(t)()
	check(t, server.Prompt(must(server.NewSession("limited"))(t), "limited"))
	await("main")
	pickSpare()
	await("spare")
	if _, err := os.Stat(b.ServiceFile()); err == nil {
		t.Error("setup started the shared service")
	}
}
