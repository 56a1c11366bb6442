// Package release builds the files of a release: archives, checksums, a
// Homebrew formula and npm packages. It uploads nothing. Run it in the
// repository's top folder. See docs/maintainers/releasing.md.
package release

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/opencode-turbo/opencode-turbo/cmd/turbo-dev/internal/cli"
)

// Main is `turbo-dev release`.
func Main(args []string) error {
	flags := cli.Flags("release", "VERSION")
	out := flags.String("out", "dist", "the `folder` for the release's files")
	flags.Parse(args)
	if flags.NArg() != 1 {
		return cli.Misuse("name one version, such as v1.2.3")
	}
	return release(".", *out, flags.Arg(0))
}

// release builds the checkout at source into out, and prints the path of each file.
func release(source, out, version string) error {
	// It goes into file names and the linker's flags.
	if !regexp.MustCompile(`^v\d+\.\d+\.\d+(-[\w.-]+)?$`).MatchString(version) {
		return fmt.Errorf("the version %q must look like v1.2.3 or v1.2.3-rc.1", version)
	}
	number := strings.TrimPrefix(version, "v")
	// GoReleaser needs an empty folder, and out may hold other files.
	work, err := os.MkdirTemp("", "turbo-release-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	artifacts, err := runGoReleaser(source, work, number)
	if err != nil {
		return err
	}
	var binaries []artifact
	for _, built := range artifacts {
		switch built.Type {
		case "Binary":
			binaries = append(binaries, built)
		case "Archive", "Checksum", "Homebrew Formula":
			content, err := os.ReadFile(built.Path)
			if err != nil {
				return err
			}
			if err := write(filepath.Join(out, built.Name), content); err != nil {
				return err
			}
		}
	}
	return writeNPMPackages(source, filepath.Join(out, "npm"), number, binaries)
}

func write(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(path, content, 0o644); err != nil {
		return err
	}
	fmt.Println(path)
	return nil
}
