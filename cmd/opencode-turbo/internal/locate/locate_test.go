//go:build unix

package locate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
)

// newHome returns a folder that is the home, the cache and all of PATH.
func newHome(t *testing.T) string {
	dir := t.TempDir()
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "PATH"} {
		t.Setenv(name, dir)
	}
	t.Setenv("OPENCODE_TURBO_BIN", "")
	return dir
}

func write(t *testing.T, file, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(content), 0o755); err != nil {
		t.Fatal(err)
	}
}

// install writes a program as large as OpenCode, which counts its runs in $HOME/runs.
func install(t *testing.T, file, answer string) {
	t.Helper()
	write(t, file, "#!/bin/sh\necho >> \"$HOME/runs\"; echo "+answer+"; exit\n#"+strings.Repeat(" ", 200)+"\n")
	if err := os.Truncate(file, smallestOpenCode+int64(len(answer))); err != nil {
		t.Fatal(err)
	}
}

func want(t *testing.T, generation cmdline.Generation, runs int) {
	t.Helper()
	program, err := Find()
	if err != nil {
		t.Fatal(err)
	}
	version, err := program.Version()
	counted, _ := os.ReadFile(filepath.Join(os.Getenv("HOME"), "runs"))
	if err != nil || version.Generation != generation || len(counted) != runs {
		t.Fatalf("got %+v, %v after %d runs; want generation %d after %d", version, err, len(counted), generation, runs)
	}
}

func TestVersionIsCachedUntilAnUpgrade(t *testing.T) {
	home := newHome(t)
	file := filepath.Join(home, "opencode")
	install(t, file, "1.19.5")
	want(t, cmdline.V1, 1)
	want(t, cmdline.V1, 1)
	install(t, file, "opencode v2.2.5")
	want(t, cmdline.V2, 2)
	want(t, cmdline.V2, 2)

	cache := cachePath(&Program{Path: file})
	content, _ := os.ReadFile(cache)
	write(t, cache, strings.Replace(string(content), `"format":2`, `"format":3`, 1))
	want(t, cmdline.V2, 3)
	write(t, cache, `{"format":`)
	want(t, cmdline.V2, 4)
}

func TestAnUpgradeBehindALauncherIsNoticed(t *testing.T) {
	for name, c := range map[string]struct {
		script       string
		runsEachTime int
	}{
		"it names its target":    {`exec "$HOME/real/opencode" "$@"`, 0},
		"it computes its target": {`cd "$HOME/real"; exec ./opencode "$@"`, 1},
	} {
		t.Run(name, func(t *testing.T) {
			home := newHome(t)
			write(t, filepath.Join(home, "opencode"), "#!/bin/sh\necho Loading 1.2 things\n"+c.script+"\n")
			install(t, filepath.Join(home, "real", "opencode"), "1.19.5")
			want(t, cmdline.V1, 1)
			want(t, cmdline.V1, 1+c.runsEachTime)
			install(t, filepath.Join(home, "real", "opencode"), "opencode v2.2.5")
			want(t, cmdline.V2, 2+c.runsEachTime)
		})
	}
}

func TestTheChannelIsReadFromTheLogAndCached(t *testing.T) {
	install(t, filepath.Join(newHome(t), "opencode"),
		`opencode v2.2.5; [ "$OPENCODE_PRINT_LOGS" ] && echo 'message="cli starting" version=2.2.5 channel=prod local=false' >&2; true`)
	for range 2 {
		program, _ := Find()
		if version, err := program.Version(); version.Channel != "prod" {
			t.Errorf("got %+v, %v", version, err)
		}
		want(t, cmdline.V2, 1)
	}
}

func TestParseVersion(t *testing.T) {
	for line, want := range map[string]Version{
		"1.19.5":                {"1.19.5", cmdline.V1, ""},
		"0.0.0-dev-1":           {"0.0.0-dev-1", cmdline.V1, ""},
		"opencode v2.2.5":       {"2.2.5", cmdline.V2, ""},
		"2.0.1":                 {"2.0.1", cmdline.V2, ""},
		"opencode v0.0.0-dev-1": {"0.0.0-dev-1", cmdline.V2, ""},
		"opencode v10.0.0":      {"10.0.0", cmdline.Later, ""},
	} {
		if got := parseVersion(answer{Line: line}); got != want {
			t.Errorf("%q is %+v, want %+v", line, got, want)
		}
	}
}

func TestABatchFileIsNeverTheProgram(t *testing.T) {
	home := newHome(t)
	batch := filepath.Join(home, "opencode.CMD")
	for native, line := range map[string]string{
		"node_modules/opencode-ai/bin/opencode.exe":            `"%dp0%\node_modules\opencode-ai\bin\opencode.exe"   %*`,
		"global/5/node_modules/@opencode/cli/bin/opencode.exe": `@"%~dp0\global\5\node_modules\@opencode\cli\bin\opencode.exe"  %*`,
	} {
		write(t, batch, "@ECHO off\r\nSETLOCAL\r\n"+line+"\r\n")
		if program, err := examine(batch); err == nil || !strings.Contains(err.Error(), "OPENCODE_TURBO_BIN") {
			t.Errorf("with no executable: %+v, %v", program, err)
		}
		install(t, filepath.Join(home, native), "1.19.5")
		if program, err := examine(batch); err != nil || program.Path != filepath.Join(home, native) {
			t.Errorf("%s leads to %+v, %v", line, program, err)
		}
	}
}
