// Package opencodetest runs the real OpenCode offline: in a throwaway home,
// against a scripted model on loopback. It serves the tests, the demo, the
// measurements and `turbo selftest`. So it must do no work when a program starts.
package opencodetest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/gofrs/flock"
)

// Generation is a major version of OpenCode. Where a field of this type is zero, it means V1.
type Generation int

// The generations that the wrapper supervises.
const (
	V1 Generation = 1
	V2 Generation = 2
)

// String returns "opencode1" or "opencode2", which suits a subtest's name.
func (g Generation) String() string { return fmt.Sprint("opencode", int(max(g, V1))) }

// Set reads "1" or "2", as the value of a flag.
func (g *Generation) Set(text string) error {
	named, known := map[string]Generation{"1": V1, "2": V2}[text]
	if !known {
		return errors.New("it must be 1 or 2")
	}
	*g = named
	return nil
}

// Version is the release under test: the pinned one, unless OPENCODE_TURBO_TEST_VERSION
// (for V1) or OPENCODE_TURBO_TEST_VERSION_2 (for V2) names another.
// Releases before 1.18 try the network whatever they are told.
func (g Generation) Version() string {
	if g == V2 {
		return cmp.Or(os.Getenv("OPENCODE_TURBO_TEST_VERSION_2"), "2.2.5")
	}
	return cmp.Or(os.Getenv("OPENCODE_TURBO_TEST_VERSION"), "1.19.5")
}

// npmPackage returns the package to install, and a pattern for the packages that then hold a binary.
func (g Generation) npmPackage() (name, binaries string) {
	if g != V2 {
		return "opencode-ai", "opencode-*-*"
	}
	// @opencode/cli itself would fetch three builds of 250 MB each on Linux.
	name = "@opencode/cli-" + runtime.GOOS + "-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	return name, name
}

// Install returns the path of OpenCode's binary, which npm puts into the
// user's cache the first time, with a word about it on progress.
func (g Generation) Install(progress io.Writer) (string, error) {
	version := g.Version()
	name, pattern := g.npmPackage()
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(cache, "opencode-turbo", "opencode-"+version)
	if err := os.MkdirAll(prefix, 0o755); err != nil {
		return "", err
	}
	// go test runs several packages at once.
	lock := flock.New(prefix + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Unlock()

	complete := filepath.Join(prefix, "complete")
	if _, err := os.Stat(complete); err != nil {
		fmt.Fprintf(progress, "Installing OpenCode %s into %s (once; about 15 s)...\n", version, prefix)
		npm := exec.Command("npm", "install", "--prefix", prefix, "--ignore-scripts", "--no-audit", "--no-fund", name+"@"+version)
		if err := Run(npm); err != nil {
			return "", err
		}
		if err := os.WriteFile(complete, nil, 0o644); err != nil {
			return "", err
		}
	}
	// npm installs only this platform's packages; the plain one sorts first.
	binaries, _ := filepath.Glob(filepath.Join(prefix, "node_modules", pattern, "bin", "opencode*"))
	if len(binaries) == 0 {
		return "", fmt.Errorf("npm installed no OpenCode for this platform in %s", prefix)
	}
	return binaries[0], nil
}

// BuildWrapper compiles opencode-turbo into dir, as a release is compiled.
// The working folder must be inside this module.
func BuildWrapper(dir string) (string, error) {
	binary := filepath.Join(dir, "opencode-turbo")
	if runtime.GOOS == "windows" {
		binary += ".exe"
	}
	return binary, BuildWrapperFor(dir, runtime.GOOS, runtime.GOARCH)
}

// BuildWrapperFor is BuildWrapper for any platform.
func BuildWrapperFor(dir, system, arch string) error {
	build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", dir, "github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch)
	return Run(build)
}

// Run runs a command of a set-up. If it fails, the error has its output.
func Run(command *exec.Cmd) error {
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, output)
	}
	return nil
}
