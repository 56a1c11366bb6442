//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

func TestSetupListsTheRealModels(t *testing.T) {
	if testing.Short() {
		t.Skip("needs the real OpenCode")
	}
	for _, generation := range []oc.Generation{oc.V1, oc.V2} {
		t.Run(generation.Version(), func(t *testing.T) {
			t.Parallel()
			b := must(generation.NewBed(wrapper, os.Stderr))(t)
			defer b.Close()
			setup := b.Command(wrapper, "turbo", "setup")
			setup.Stdin = strings.NewReader("spare\n\n\n\n\n")
			output, err := setup.CombinedOutput()
			saved, _ := os.ReadFile(filepath.Join(b.Dir, ".config", "opencode", "turbo.jsonc"))
			if err != nil || !strings.Contains(string(output), "test/main (your default model)") || !strings.Contains(string(saved), `["test/spare"]`) {
				t.Errorf("%v, after:\n%s\nIt saved:\n%s", err, output, saved)
			}
			if _, err := os.Stat(b.ServiceFile()); err == nil {
				t.Error("it started the shared service")
			}
		})
	}
}
