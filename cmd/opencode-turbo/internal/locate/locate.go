// Package locate finds the real OpenCode, and never this program under its
// name. It also tells which generation of OpenCode that is.
package locate

import (
	"debug/buildinfo"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
)

// InstallCommand installs the present generation of OpenCode.
const InstallCommand = "npm install -g @opencode/cli"

const installAdvice = "`" + InstallCommand + "` (or `npm install -g opencode-ai` for OpenCode 1)"

// ErrNotInstalled says what to do about it.
var ErrNotInstalled = errors.New("OpenCode was not found. Install it with " + installAdvice + ", or set OPENCODE_TURBO_BIN to its path")

// errWrapper is about a program that is this one, or that calls it.
var errWrapper = errors.New("it leads back to opencode-turbo")

// Find returns the program that OPENCODE_TURBO_BIN names, else the first OpenCode
// on PATH, else the one that OpenCode's own installer leaves.
func Find() (*Program, error) {
	var candidates []string
	if named := os.Getenv("OPENCODE_TURBO_BIN"); named != "" {
		found, err := exec.LookPath(named)
		if err == nil {
			found, err = filepath.Abs(found)
		}
		if err != nil {
			return nil, fmt.Errorf("OPENCODE_TURBO_BIN names no program (%w). Correct it, or install OpenCode with %s", err, installAdvice)
		}
		candidates = append(candidates, found)
	}
	folders := filepath.SplitList(os.Getenv("PATH"))
	if home, err := os.UserHomeDir(); err == nil {
		folders = append(folders, filepath.Join(home, ".opencode", "bin"))
	}
	for _, folder := range folders {
		// A relative entry would run a file out of the project.
		if filepath.IsAbs(folder) {
			candidates = append(candidates, filepath.Join(folder, "opencode"))
		}
	}
	for _, candidate := range candidates {
		if found, err := exec.LookPath(candidate); err == nil {
			if program, err := examine(found); !errors.Is(err, errWrapper) {
				return program, err
			}
		}
	}
	return nil, ErrNotInstalled
}

// LeadsToWrapper reports whether the program is this one, or a launcher that calls it.
func LeadsToWrapper(file string) bool {
	_, err := examine(file)
	return errors.Is(err, errWrapper)
}

func examine(file string) (*Program, error) {
	if isBatchFile(file) {
		return examineBatchFile(file)
	}
	if isOpenCodeItself(file) {
		return &Program{Path: file, identity: identify(file), fixed: true}, nil
	}
	if opened, err := os.Open(file); err == nil {
		defer opened.Close()
		if isWrapper(opened) {
			return nil, errWrapper
		}
	}
	// It is a launcher. Only running it shows where it leads.
	launcher := newLauncher(file)
	if _, seen := recall(launcher); !seen {
		if _, err := launcher.Version(); errors.Is(err, errWrapper) {
			return nil, err
		}
	}
	return launcher, nil
}

// isWrapper recognises this program, and a copy or another version of it.
func isWrapper(file io.ReaderAt) bool {
	build, err := buildinfo.Read(file)
	return err == nil && path.Base(build.Path) == "opencode-turbo"
}
