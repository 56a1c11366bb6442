// Package opencodetest runs the real OpenCode offline: in a throwaway home,
// against a scripted model on loopback. It serves the tests, the demo and the
// measurements, and is not linked into the product.
package opencodetest

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/gofrs/flock"
)

// Version is the OpenCode under test: OPENCODE_TURBO_TEST_VERSION, or the
// pinned one. Releases before 1.18 try the network whatever they are told.
func Version() string { return cmp.Or(os.Getenv("OPENCODE_TURBO_TEST_VERSION"), "1.19.5") }

// Install returns the path of OpenCode's binary, which npm puts into the
// user's cache the first time, with a word about it on progress.
func Install(progress io.Writer) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(cache, "opencode-turbo", "opencode-"+Version())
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
		fmt.Fprintf(progress, "Installing OpenCode %s into %s (once; about 15 s)...\n", Version(), prefix)
		npm := exec.Command("npm", "install", "--prefix", prefix, "--ignore-scripts", "--no-audit", "--no-fund", "opencode-ai@"+Version())
		if output, err := npm.CombinedOutput(); err != nil {
			return "", fmt.Errorf("install OpenCode %s with npm: %w\n%s", Version(), err, output)
		}
		if err := os.WriteFile(complete, nil, 0o644); err != nil {
			return "", err
		}
	}
	// npm installs only this platform's packages; the plain one sorts first.
	binaries, _ := filepath.Glob(filepath.Join(prefix, "node_modules", "opencode-*-*", "bin", "opencode*"))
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
	build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", binary, "github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build opencode-turbo: %w\n%s", err, output)
	}
	return binary, nil
}
