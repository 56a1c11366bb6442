package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

const (
	pluginName = "rate-limit-fallback.json"
	turboName  = "turbo.jsonc"
)

// files maps a path under a folder to its content.
type files map[string]string

func (f files) write(t *testing.T, folder string) {
	t.Helper()
	for name, content := range f {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// setUp makes a home with these files in its config folder, which it returns.
func setUp(t *testing.T, f files) string {
	t.Helper()
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	for _, name := range []string{"XDG_CONFIG_HOME", "APPDATA", "OPENCODE_CONFIG_DIR", turboFileVariable} {
		t.Setenv(name, "")
	}
	folder := filepath.Join(home, ".config", "opencode")
	f.write(t, folder)
	return folder
}

func chainOf(s Settings) string {
	var names []string
	for _, model := range s.Fallback.Models {
		names = append(names, model.String())
	}
	return strings.Join(names, " ")
}

func wantEqual[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// wantRefused checks that the only problem is an error with the whole file.
func wantRefused(t *testing.T, loaded Loaded, file, cause string) {
	t.Helper()
	wantEqual(t, Default(), loaded.Settings)
	if len(loaded.Problems) != 1 {
		t.Fatalf("problems = %v, want one", loaded.Problems)
	}
	if p := loaded.Problems[0]; p.File != file || p.Line != 0 || p.Warning || !strings.Contains(p.Cause, cause) {
		t.Errorf("problem = %#v, want an error in %s with %q", p, file, cause)
	}
}

func TestNoFilesGiveTheDefaultsAndNothingIsWritten(t *testing.T) {
	folder := setUp(t, nil)
	wantEqual(t, Loaded{Settings: Default()}, Load())
	if exists(filepath.Dir(folder)) {
		t.Error("Load created a folder")
	}
}

func TestWhichModelsAreUsed(t *testing.T) {
	const (
		absent   = "absent"
		standard = "anthropic/claude-opus-4-5"
		named    = `{"fallbackModel": "a/b"}`
	)
	for _, c := range []struct {
		name, plugin, turbo, want string
		withheld                  bool
	}{
		{"plugin file without a model", `{}`, absent, standard, false},
		{"the same, tuned by turbo", `{}`, `{"fallback": {"cooldownMs": 1}}`, standard, false},
		{"the same, with an empty turbo", `{}`, ``, standard, false},
		{"harmless typos", `{"cooldownMS": 1}`, `{"status": {"asci": true}}`, standard, false},
		{"turbo alone has no default", absent, `{"fallback": {"enabled": true}}`, "", false},
		{"turbo names one", absent, `{"fallback": ` + named + `}`, "a/b", false},
		{"turbo replaces the chain", named, `{"fallback": {"fallbackModels": ["c/d"]}}`, "c/d", false},
		{"turbo empties the chain", named, `{"fallback": {"fallbackModel": []}}`, "", false},
		{"turbo turns it off", named, `{"fallback": {"enabled": false}}`, "", false},
		{"turbo turns it on", `{"enabled": false, "fallbackModel": "a/b"}`, `{"fallback": {"enabled": true}}`, "a/b", false},
		{"off stays off", `{"enabled": false}`, `{"fallback": ` + named + `}`, "", false},
		{"empty list", `{"fallbackModels": []}`, absent, "", false},
		{"null model", `{"fallbackModel": null}`, absent, "", false},
		{"empty model", `{"fallbackModel": ""}`, absent, "", false},
		{"bad plugin file", `{"logging": 1}`, absent, "", false},
		{"bad plugin file, good turbo", `{`, `{"fallback": ` + named + `}`, "a/b", false},
		{"bad turbo, named model", named, `{"fallback": {"fallbackModel": "c/d"}, "status": 1}`, "a/b", false},
		{"bad turbo, no model", `{}`, `{"fallback": {"fallbackModel": "c/d"}`, "", true},
		{"null section", `{}`, `{"fallback": null}`, "", true},
		{"empty plugin file", ``, absent, "", true},
		{"commented-out plugin file", `// ` + named, absent, "", true},
		{"misspelt model key", `{"fallbakModel": "a/b"}`, absent, "", true},
		{"misspelt switch", `{"enabeld": false}`, absent, "", true},
		{"another plugin's layout", `{"strategies": {"primary": "a/b"}}`, absent, "", true},
		{"section in the plugin file", `{"fallback": ` + named + `}`, absent, "", true},
		{"model outside its section", `{}`, named, "", true},
		{"model in the wrong section", `{}`, `{"recover": ` + named + `}`, "", true},
		{"misspelt section", `{}`, `{"falback": ` + named + `}`, "", true},
		{"misspelt past the last warning", `{` + strings.Repeat(`"loging": true,`, maxReports) + `"model": "a/b"}`, absent, "", true},
		{"unknown keys beside a model", `{"fallbackMode": "cycle", "retryPolicy": {}, "fallbackModels": ["a/b"]}`, absent, "a/b", false},
		{"plugin file with an agent's list alone", `{"agents": {"plan": "a/b"}}`, absent, "", false},
		{"both spellings and repeats", `{"fallbackModels": ["c/d", {"providerID": "a", "modelID": "b"}], "fallbackModel": " a / b "}`, absent, "a/b c/d", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := files{}
			for name, content := range (files{pluginName: c.plugin, turboName: c.turbo}) {
				if content != absent {
					f[name] = content
				}
			}
			setUp(t, f)
			loaded := Load()
			wantEqual(t, c.want, chainOf(loaded.Settings))
			withheld := slices.ContainsFunc(loaded.Problems, func(p Problem) bool { return strings.HasPrefix(p.Cause, "fallback is off") })
			if withheld != c.withheld {
				t.Errorf("warned that fallback is off: %v, want %v; problems: %v", withheld, c.withheld, loaded.Problems)
			}
		})
	}
}

func TestTurboWinsKeyByKey(t *testing.T) {
	folder := setUp(t, files{
		pluginName: `{"fallbackModel": [], "retryMessage": "old", "cooldownMs": 1000, "patterns": ["x", "y"], "logging": true}`,
		turboName:  `{"fallback": {"retryMessage": "new", "patterns": ["z"], "logging": false, "cooldownMs": null}}`,
	})
	want := Loaded{Settings: Default(), Files: []string{filepath.Join(folder, pluginName), filepath.Join(folder, turboName)}}
	want.Settings.Fallback = Fallback{RetryMessage: "new", Cooldown: time.Second, Patterns: []string{"z"}, InterruptAfter: 10 * time.Second, On: Default().Fallback.On}
	wantEqual(t, want, Load())
}

func TestABadFileIsListedAndLeftOutWhole(t *testing.T) {
	folder := setUp(t, files{
		pluginName: `{"fallbackModel": [], "patterns": ["x"], "loging": true}`,
		turboName:  `{"fallback": {"patterns": ["y"]}, "status": {"ascii": true, "toasts": 0}}`,
	})
	plugin, turbo := filepath.Join(folder, pluginName), filepath.Join(folder, turboName)
	want := Loaded{Settings: Default(), Files: []string{plugin, turbo}, Problems: []Problem{
		{File: turbo, Line: 1, Cause: `"status.toasts" must be true or false, not a number`},
		{File: plugin, Line: 1, Cause: `unknown key "loging" is ignored; the nearest known key is "logging"`, Warning: true},
	}}
	want.Settings.Fallback.Patterns = []string{"x"}
	wantEqual(t, want, Load())
}

func TestDefaultPatternsDoNotUndoTheChosenReasons(t *testing.T) {
	for section, want := range map[string][]string{
		`"on": ["outage"]`:                    nil,
		`"on": ["outage"], "patterns": ["x"]`: {"x"},
		`"on": ["limit"]`:                     Default().Fallback.Patterns,
	} {
		setUp(t, files{turboName: `{"fallback": {` + section + `}}`})
		wantEqual(t, want, Load().Settings.Fallback.Patterns)
	}
}
