package config

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

var newChain = Change{"fallback", "fallbackModel", `["a/b"]`}

func TestSaveKeepsTheRestOfTheFile(t *testing.T) {
	const fresh = "{\n  \"fallback\": {\n    \"fallbackModel\": [\"a/b\"]\n  }\n}\n"
	for name, tt := range map[string]struct{ old, want string }{
		"empty":        {"", fresh},
		"all comments": {"// mine", "// mine\n" + fresh},
		"a new section, with tabs and a trailing comma": {
			"// top\n{\n\t\"status\": {\"ascii\": true}, // why\n\t// last\n}\n",
			"// top\n{\n\t\"status\": {\"ascii\": true}, // why\n\t// last\n\t\"fallback\": {\n\t\t\"fallbackModel\": [\"a/b\"]\n\t},\n}\n",
		},
		"a new key after a comment, with CRLF and a byte-order mark": {
			"\ufeff{\"fallback\": {\r\n  \"logging\": true // why\r\n}}\r\n",
			"{\"fallback\": {\r\n  \"logging\": true, // why\r\n  \"fallbackModel\": [\"a/b\"]\r\n}}\r\n",
		},
		"on one line": {`{"fallback": {"logging": true}}`, `{"fallback": {"logging": true, "fallbackModel": ["a/b"]}}` + "\n"},
		"comments inside the old value": {
			"{\"fallback\": {\n  \"fallbackModel\": [\n    \"x/y\", // cheap\n    {/* big */ \"providerID\": \"p\", \"modelID\": \"m\"},\n  ], // after\n}}\n",
			"{\"fallback\": {\n  // cheap\n  /* big */\n  \"fallbackModel\": [\"a/b\"], // after\n}}\n",
		},
		"a key given twice": {
			`{"fallback": {"fallbackModel": "x/y", "fallbackModel": "x/z"}}`, `{"fallback": {"fallbackModel": "x/y", "fallbackModel": ["a/b"]}}` + "\n",
		},
		"the other spelling": {`{"fallback": {"fallbackModels": ["x/y"]}}`, `{"fallback": {"fallbackModels": ["a/b"]}}` + "\n"},
		"both spellings": {
			`{"fallback": {"fallbackModels": ["x/y"], "fallbackModel": null}}`, `{"fallback": {"fallbackModels": [], "fallbackModel": ["a/b"]}}` + "\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			folder := setUp(t, files{turboName: tt.old})
			wantEqual(t, nil, Save(newChain))
			wantEqual(t, tt.want, readText(t, filepath.Join(folder, turboName)))
			wantEqual(t, "a/b", chainOf(Load().Settings))
		})
	}
}

func TestSaveMakesTheFileAndChangesTheStamp(t *testing.T) {
	folder := setUp(t, nil)
	before := Stamp()
	wantEqual(t, before, Stamp())
	wantEqual(t, nil, Save(newChain, Change{"recover", "keepAwake", "true"}))
	wantEqual(t, []string{filepath.Join(folder, turboName)}, Load().Files)
	wantEqual(t, true, Load().Settings.Recover.KeepAwake)
	if Stamp() == before {
		t.Error("the stamp did not change")
	}
}

func TestSaveLeavesAFileAloneOnAnyError(t *testing.T) {
	for old, change := range map[string]Change{
		`{"status": {"ascii": true}`: newChain,
		`{"fallback": 1}`:            newChain,
		`{}`:                         {"recover", "maxAttempts", "0"},
		`{ }`:                        {"recover", "maxAttempts", "1}"},
	} {
		folder := setUp(t, files{turboName: old})
		if err := Save(change); err == nil {
			t.Errorf("%s was saved with %v", old, change)
		}
		wantEqual(t, old, readText(t, filepath.Join(folder, turboName)))
	}
}

func TestSaveKeepsALinkAndThePermissions(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("links and modes are Unix's")
	}
	folder := setUp(t, files{"dotfiles/real": "{}"})
	target := filepath.Join(folder, "dotfiles", "real")
	wantEqual(t, nil, os.Symlink(target, filepath.Join(folder, turboName)))
	wantEqual(t, nil, os.Chmod(target, 0o640))
	wantEqual(t, nil, Save(newChain))
	info, _ := os.Stat(target)
	wantEqual(t, 0o640, info.Mode())
	wantEqual(t, true, strings.Contains(readText(t, target), "a/b"))

	wantEqual(t, nil, os.Chmod(target, 0o440))
	if err := Save(newChain); err == nil || !strings.Contains(err.Error(), "read-only") {
		t.Errorf("saving a read-only file gave %v", err)
	}
}
