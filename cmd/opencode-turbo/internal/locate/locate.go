// Package locate finds the real OpenCode, and never this program under its name.
package locate

import (
	"bytes"
	"debug/buildinfo"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
)

// ErrNotInstalled says what to do about it.
var ErrNotInstalled = errors.New("OpenCode was not found. Install it with `npm install -g opencode-ai`, or set OPENCODE_TURBO_BIN to its path")

const (
	// OpenCode's binary is over 100 MB, so only smaller files are opened.
	largestWrapper = 64 << 20
	largestScript  = 16 << 10
)

// OpenCode returns the path that OPENCODE_TURBO_BIN names, else the first on
// PATH, else the one that OpenCode's own installer leaves.
func OpenCode() (string, error) {
	if named := os.Getenv("OPENCODE_TURBO_BIN"); named != "" {
		found, err := exec.LookPath(named)
		if err != nil {
			return "", fmt.Errorf("OPENCODE_TURBO_BIN names no program (%w). Correct it, or install OpenCode with `npm install -g opencode-ai`", err)
		}
		if !isWrapper(found) {
			return filepath.Abs(found)
		}
	}
	folders := filepath.SplitList(os.Getenv("PATH"))
	if home, err := os.UserHomeDir(); err == nil {
		folders = append(folders, filepath.Join(home, ".opencode", "bin"))
	}
	for _, folder := range folders {
		// A relative entry would run a file out of the project.
		if !filepath.IsAbs(folder) {
			continue
		}
		if found, err := exec.LookPath(filepath.Join(folder, "opencode")); err == nil && !isWrapper(found) {
			return found, nil
		}
	}
	return "", ErrNotInstalled
}

// isWrapper recognises a link to this program, a copy or another version of it, and a script that calls it.
func isWrapper(candidate string) bool {
	info, err := os.Stat(candidate)
	if err != nil || info.Size() > largestWrapper {
		return false
	}
	if info.Size() <= largestScript {
		script, _ := os.ReadFile(candidate)
		return bytes.Contains(script, []byte("opencode-turbo")) &&
			regexp.MustCompile(`(?m)^[^#\n]*\bopencode-turbo(\.exe)?["']?(\s|$)`).Match(script)
	}
	self, _ := os.Executable()
	if own, err := os.Stat(self); err == nil && os.SameFile(own, info) {
		return true
	}
	build, err := buildinfo.ReadFile(candidate)
	return err == nil && path.Base(build.Path) == "opencode-turbo"
}
