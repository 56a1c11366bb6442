package recover_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestImports(t *testing.T) {
	const module, charm = "github.com/opencode-turbo/opencode-turbo/", "github.com/charmbracelet/"
	impure := []string{"net/http", "os/exec", charm + "bubbletea", charm + "lipgloss"}
	for path, banned := range map[string][]string{
		"recover/internal/engine": impure,
		"recover/status":          impure,
		"pkg/opencode/api":        impure,
		"recover":                 {charm + "bubbletea", charm + "lipgloss", module + "pkg/pane"},
		"pkg/pane":                {"net/http", charm + "bubbletea", module + "pkg/opencode/api"},
		"ui":                      {"net/http"},
		// Only `turbo selftest` may use the scripted model and the terminal emulator.
		"cmd/opencode-turbo/internal/mode": {module + "pkg/opencodetest", charm + "x/vt"},
	} {
		output, err := exec.Command("go", "list", "-deps", module+path).Output()
		if err != nil {
			t.Fatalf("go list %s: %v", path, err)
		}
		for _, dependency := range strings.Fields(string(output)) {
			if slices.Contains(banned, dependency) {
				t.Errorf("%s depends on %s", path, dependency)
			}
		}
	}
}
