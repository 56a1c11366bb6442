// Command turbo-release builds the files of a release: archives, checksums, a
// Homebrew formula and npm packages. It uploads nothing. Run it in the
// repository's top folder. See docs/releasing.md.
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

func main() {
	out := flag.String("out", "dist", "the `folder` for the release's files")
	flag.Usage = func() { fmt.Fprintln(os.Stderr, "usage: go run ./cmd/turbo-release [-out FOLDER] VERSION") }
	flag.Parse()
	if flag.NArg() != 1 {
		flag.Usage()
		os.Exit(2)
	}
	if err := release(".", *out, flag.Arg(0)); err != nil {
		fmt.Fprintln(os.Stderr, "turbo-release:", err)
		os.Exit(1)
	}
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
