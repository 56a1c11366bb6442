package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const asciiOn = `{"status": {"ascii": true}}`

func TestPluginFileSearchOrder(t *testing.T) {
	folder := setUp(t, nil)
	for _, sub := range []string{"plugin", "plugins", "config", "."} {
		name := filepath.Join(sub, pluginName)
		files{name: `{"fallbackModel": "from/` + sub + `"}`}.write(t, folder)
		loaded := Load()
		wantEqual(t, "from/"+sub, chainOf(loaded.Settings))
		wantEqual(t, []string{filepath.Join(folder, name)}, loaded.Files)
	}
	files{pluginName: `{`}.write(t, folder)
	wantEqual(t, "", chainOf(Load().Settings)) // a bad first file does not uncover the next
}

func TestAFileInASubfoldersPlaceIsPassedOver(t *testing.T) {
	setUp(t, files{"config": "", "plugin/" + pluginName: `{"fallbackModel": "a/b"}`})
	wantEqual(t, "a/b", chainOf(Load().Settings))
}

func TestTurboFileSearchOrder(t *testing.T) {
	folder := setUp(t, files{"turbo.json": asciiOn})
	wantEqual(t, true, Load().Settings.Status.ASCII)

	files{turboName: `{"status": {"toasts": false}}`, "other": `{"status": {"enabled": false}}`}.write(t, folder)
	loaded := Load()
	wantEqual(t, Status{Enabled: true}, loaded.Settings.Status)
	wantEqual(t, []Problem{{
		File: filepath.Join(folder, turboName), Warning: true,
		Cause: "this file hides " + filepath.Join(folder, "turbo.json") + ", which is not read",
	}}, loaded.Problems)

	t.Setenv(turboFileVariable, filepath.Join(folder, "other"))
	wantEqual(t, Status{Toasts: true}, Load().Settings.Status)
}

func TestAMissingNamedFileIsAnError(t *testing.T) {
	folder := setUp(t, files{turboName: asciiOn})
	missing := filepath.Join(folder, "missing.jsonc")
	t.Setenv(turboFileVariable, missing)
	wantRefused(t, Load(), missing, turboFileVariable)
	wantEqual(t, nil, Load().Files)

	files{pluginName: `{}`}.write(t, folder)
	wantEqual(t, "", chainOf(Load().Settings))
}

func TestSearchFolders(t *testing.T) {
	folder := setUp(t, nil)
	appData, xdg := t.TempDir(), t.TempDir()
	t.Setenv("APPDATA", appData)
	wantEqual(t, []string{folder}, searchFoldersOn("linux"))
	wantEqual(t, []string{folder, filepath.Join(appData, "opencode")}, searchFoldersOn("windows"))
	t.Setenv("APPDATA", "relative")
	t.Setenv("XDG_CONFIG_HOME", xdg)
	wantEqual(t, []string{filepath.Join(xdg, "opencode")}, searchFoldersOn("windows"))
}

func TestOpenCodesOwnFolderVariableComesFirst(t *testing.T) {
	setUp(t, files{turboName: `{"status": {"toasts": false}}`, pluginName: `{"fallbackModel": "usual/model"}`})
	custom := t.TempDir()
	t.Setenv("OPENCODE_CONFIG_DIR", custom)
	files{turboName: asciiOn}.write(t, custom)
	wantEqual(t, Status{Enabled: true, ASCII: true, Toasts: true}, Load().Settings.Status)
	wantEqual(t, "usual/model", chainOf(Load().Settings))
	files{pluginName: `{"fallbackModel": "custom/model"}`}.write(t, custom)
	wantEqual(t, "custom/model", chainOf(Load().Settings))
}

func TestTheProjectIsNeverSearched(t *testing.T) {
	folder := setUp(t, nil)
	project := t.TempDir()
	for _, sub := range []string{".", "opencode", ".opencode", ".config/opencode"} {
		files{turboName: asciiOn, pluginName: `{}`}.write(t, filepath.Join(project, sub))
	}
	t.Chdir(project)
	t.Setenv("XDG_CONFIG_HOME", ".")
	t.Setenv("OPENCODE_CONFIG_DIR", ".opencode")
	wantEqual(t, folder, Dir())
	wantEqual(t, Loaded{Settings: Default()}, Load())
	for _, home := range []string{".", ""} {
		t.Setenv("HOME", home)
		t.Setenv("USERPROFILE", home)
		wantEqual(t, "", Dir())
		wantEqual(t, Loaded{Settings: Default()}, Load())
	}
}

func TestSizeLimit(t *testing.T) {
	folder := setUp(t, files{turboName: asciiOn + strings.Repeat(" ", 1<<20-len(asciiOn))})
	wantEqual(t, true, Load().Settings.Status.ASCII)
	path := filepath.Join(folder, turboName)
	if err := os.Truncate(path, 1<<20+1); err != nil {
		t.Fatal(err)
	}
	wantRefused(t, Load(), path, "1 MiB")
}

func TestAFolderInTheFilesPlace(t *testing.T) {
	folder := setUp(t, files{pluginName + "/inside": ""})
	wantRefused(t, Load(), filepath.Join(folder, pluginName), "is a folder")
}
