package locate

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// OpenCode's own executable is over 100 MB.
	smallestOpenCode = 64 << 20
	largestScript    = 16 << 10
)

// isOpenCodeItself tells OpenCode's executable from a launcher, such as a script
// or a version manager's shim, whose target can change while it stays the same.
func isOpenCodeItself(file string) bool {
	target, err := filepath.EvalSymlinks(file)
	if err != nil || !strings.Contains(filepath.Base(target), "opencode") {
		return false
	}
	info, err := os.Stat(target)
	return err == nil && info.Size() >= smallestOpenCode
}

// identify returns a text that changes when the file is replaced.
func identify(file string) string {
	target, _ := filepath.EvalSymlinks(file)
	info, err := os.Stat(target)
	if err != nil {
		return ""
	}
	return fmt.Sprintln(target, info.Size(), info.ModTime().UnixNano())
}

// newLauncher gives a launcher an identity that also covers the programs which
// its text names. If just one of those is OpenCode, the launcher is taken to start that one.
func newLauncher(file string) *Program {
	identity := sha256.New()
	fmt.Fprint(identity, identify(file), os.Getenv("PATH"))
	var targets int
	for _, word := range scriptWords(file) {
		if named, err := exec.LookPath(word); err == nil {
			fmt.Fprint(identity, identify(named))
			if filepath.IsAbs(word) && isOpenCodeItself(named) {
				targets++
			}
		}
	}
	return &Program{Path: file, identity: fmt.Sprintf("%x", identity.Sum(nil)), fixed: targets == 1}
}

// scriptWords returns the different words of a script, less its comment lines
// and quotes, with the variables of our environment filled in.
func scriptWords(file string) (words []string) {
	if info, err := os.Stat(file); err != nil || info.Size() > largestScript {
		return nil
	}
	script, _ := os.ReadFile(file)
	variable := func(name string) string {
		if name == "basedir" { // as pnpm's scripts call their own folder
			return filepath.Dir(file)
		}
		name, _, _ = strings.Cut(name, ":-")
		return os.Getenv(name)
	}
	for line := range strings.Lines(string(script)) {
		if !strings.HasPrefix(strings.TrimSpace(line), "#") {
			words = append(words, strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(os.Expand(line, variable)))...)
		}
	}
	slices.Sort(words)
	return slices.Compact(words)
}
