// Command turbo-release builds the static archives of a release and their
// checksums. Run it in the repository's top folder. See docs/releasing.md.
package main

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// versionSymbol is the variable that `opencode-turbo turbo version` prints.
const versionSymbol = "github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/turbo.version"

type platform struct{ system, arch string }

var platforms = []platform{
	{"linux", "amd64"}, {"linux", "arm64"},
	{"darwin", "amd64"}, {"darwin", "arm64"},
	{"windows", "amd64"}, {"windows", "arm64"},
}

func main() {
	out := flag.String("out", "dist", "the `folder` for the archives")
	flag.Usage = func() { fmt.Fprintln(os.Stderr, "usage: go run ./cmd/turbo-release [-out FOLDER] VERSION") }
	flag.Parse()
	if flag.NArg() != 1 {
		flag.Usage()
		os.Exit(2)
	}
	if err := release(".", *out, flag.Arg(0), platforms); err != nil {
		fmt.Fprintln(os.Stderr, "turbo-release:", err)
		os.Exit(1)
	}
}

// release builds the checkout at source into out.
func release(source, out, version string, platforms []platform) error {
	// It goes into file names and the linker's flags.
	if !regexp.MustCompile(`^v\d+\.\d+\.\d+(-[\w.-]+)?$`).MatchString(version) {
		return fmt.Errorf("the version %q must look like v1.2.3 or v1.2.3-rc.1", version)
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	var checksums strings.Builder
	for _, target := range platforms {
		name, archive, err := target.pack(source, version)
		if err == nil {
			err = os.WriteFile(filepath.Join(out, name), archive, 0o644)
		}
		if err != nil {
			return fmt.Errorf("%s/%s: %w", target.system, target.arch, err)
		}
		fmt.Println(filepath.Join(out, name))
		fmt.Fprintf(&checksums, "%x  %s\n", sha256.Sum256(archive), name)
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), []byte(checksums.String()), 0o644)
}

// pack returns one platform's archive and its file name.
func (p platform) pack(source, version string) (name string, archive []byte, err error) {
	stage, err := os.MkdirTemp("", "turbo-release-")
	if err != nil {
		return "", nil, err
	}
	defer os.RemoveAll(stage)
	name = fmt.Sprintf("opencode-turbo_%s_%s_%s", version, p.system, p.arch)
	folder := filepath.Join(stage, name)
	if err := copyManual(source, folder); err != nil {
		return "", nil, err
	}
	// Given a folder, go build names the binary, with .exe on Windows.
	build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w -X "+versionSymbol+"="+version, "-o", folder, "./cmd/opencode-turbo")
	build.Dir, build.Env = source, append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.system, "GOARCH="+p.arch)
	if output, err := build.CombinedOutput(); err != nil {
		return "", nil, fmt.Errorf("go build: %w\n%s", err, output)
	}
	if p.system == "windows" {
		archive, err = zipped(os.DirFS(stage))
		return name + ".zip", archive, err
	}
	archive, err = tarred(os.DirFS(stage))
	return name + ".tar.gz", archive, err
}
