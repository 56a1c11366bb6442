package doctor

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/journal"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
)

// examine runs one check in a home that has these files, and returns what it printed.
func examine(t *testing.T, files map[string]string, check func(c *checkup, home string)) string {
	home := t.TempDir()
	t.Setenv("PATH", home)
	t.Setenv("XDG_CONFIG_HOME", filepath.Join(home, ".config"))
	for name, content := range files {
		file := filepath.Join(home, name)
		os.MkdirAll(filepath.Dir(file), 0o755)
		if err := os.WriteFile(file, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	var out strings.Builder
	check(&checkup{out: &out, env: process.Env{"HOME=" + home, "SHELL=/bin/zsh"}}, home)
	return out.String()
}

func TestAlias(t *testing.T) {
	for line, want := range map[string]verdict{
		"":                                        doubt,
		"# alias opencode=opencode-turbo":         doubt,
		"alias oc=opencode-turbo":                 doubt,
		"alias opencode='opencode --auto'":        doubt,
		"alias opencode='~/bin/opencode-turbo'":   fine,
		`eval "$(opencode-turbo turbo init zsh)"`: fine,
	} {
		got := examine(t, map[string]string{".zshrc": "export A=b\n" + line + "\n"}, func(c *checkup, _ string) { c.alias() })
		if !strings.HasPrefix(got, string(want)) {
			t.Errorf("with %q: %s", line, got)
		}
	}
}

func TestRuntimeFallback(t *testing.T) {
	const user, project = ".config/opencode/oh-my-opencode.json", "project/.opencode/oh-my-openagent.jsonc"
	for _, c := range []struct {
		files map[string]string
		want  verdict
	}{
		{nil, fine},
		{map[string]string{user: `{"runtime_fallback": true}`}, broken},
		{map[string]string{user: "\ufeff{ // mine\r\n\"runtime_fallback\": {\"enabled\": true,},}"}, broken},
		{map[string]string{user: `{"runtime_fallback": {"enabled": false}}`}, fine},
		{map[string]string{user: `{"runtime_fallback": true}`, project: `{"runtime_fallback": false}`}, fine},
		{map[string]string{user: `{"runtime_fallback": true}`, project: `{}`}, broken},
		{map[string]string{".omo/omo.jsonc": `{"[opencode]": {"runtime_fallback": true}}`}, broken},
		{map[string]string{user: `{`}, doubt},
	} {
		got := examine(t, c.files, func(c *checkup, home string) {
			c.judgePlugins([]string{"oh-my-opencode@latest"}, filepath.Join(home, "project"))
		})
		if !strings.HasPrefix(got, string(c.want)) || strings.Count(got, "\n") != 1 {
			t.Errorf("with %v: %s", c.files, got)
		}
	}
}

func TestJournal(t *testing.T) {
	for folder, want := range map[string]verdict{"yet/to/be/made": fine, "file/journal": broken} {
		got := examine(t, map[string]string{"file": ""}, func(c *checkup, home string) { c.journal(journal.Journal(filepath.Join(home, folder))) })
		if !strings.HasPrefix(got, string(want)) {
			t.Errorf("in %s: %s", folder, got)
		}
	}
}
