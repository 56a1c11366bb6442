package release

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	_ "embed"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var (
	//go:embed npm/launcher.sh
	launcher []byte
	//go:embed npm/preinstall.js
	preinstall []byte
)

// launcherPath ends in .exe on every system, because on Windows the binary takes the launcher's place.
const launcherPath = "bin/opencode-turbo.exe"

// manifest is a package.json.
type manifest struct {
	Name                 string            `json:"name"`
	Version              string            `json:"version"`
	Description          string            `json:"description"`
	License              string            `json:"license"`
	Repository           string            `json:"repository"`
	OS                   []string          `json:"os,omitempty"`
	CPU                  []string          `json:"cpu,omitempty"`
	Bin                  map[string]string `json:"bin,omitempty"`
	Scripts              map[string]string `json:"scripts,omitempty"`
	OptionalDependencies map[string]string `json:"optionalDependencies,omitempty"`
}

type packedFile struct {
	content []byte
	mode    int64
}

// writeNPMPackages writes one package for each binary, and the package that
// carries the command. That one has all the others as optional dependencies,
// and npm installs only the one whose os and cpu fit.
func writeNPMPackages(source, out, version string, binaries []artifact) error {
	license, licenseErr := os.ReadFile(filepath.Join(source, "LICENSE"))
	readme, readmeErr := os.ReadFile(filepath.Join(source, "README.md"))
	if err := errors.Join(licenseErr, readmeErr); err != nil {
		return err
	}
	common := manifest{Version: version, License: "MIT", Repository: "github:opencode-turbo/opencode-turbo"}

	platforms := map[string]string{}
	for _, binary := range binaries {
		content, err := os.ReadFile(binary.Path)
		if err != nil {
			return err
		}
		cpu := strings.Replace(binary.GOARCH, "amd64", "x64", 1)
		platform := common
		platform.Name = "opencode-turbo-" + binary.GOOS + "-" + cpu
		platform.Description = "The binary of opencode-turbo for " + binary.GOOS + " " + cpu
		platform.OS = []string{strings.Replace(binary.GOOS, "windows", "win32", 1)}
		platform.CPU = []string{cpu}
		platforms[platform.Name] = version
		if err := pack(out, platform, map[string]packedFile{
			"bin/" + binary.Name: {content, 0o755},
			"LICENSE":            {license, 0o644},
		}); err != nil {
			return err
		}
	}

	command := common
	command.Name = "opencode-turbo"
	command.Description = "OpenCode with a status row, and recovery from provider failures"
	command.Bin = map[string]string{"opencode-turbo": launcherPath}
	command.Scripts = map[string]string{"preinstall": "node preinstall.js"}
	command.OptionalDependencies = platforms
	return pack(out, command, map[string]packedFile{
		launcherPath:    {launcher, 0o755},
		"preinstall.js": {preinstall, 0o644},
		"LICENSE":       {license, 0o644},
		"README.md":     {readme, 0o644},
	})
}

// pack writes what `npm pack` would, so that a release needs no npm: a gzipped
// tar file with everything under "package", and with no entries for folders.
func pack(out string, description manifest, files map[string]packedFile) error {
	text, err := json.MarshalIndent(description, "", "  ")
	if err != nil {
		return err
	}
	files["package.json"] = packedFile{append(text, '\n'), 0o644}

	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file := files[name]
		if err := archive.WriteHeader(&tar.Header{Name: "package/" + name, Mode: file.mode, Size: int64(len(file.content))}); err != nil {
			return err
		}
		if _, err := archive.Write(file.content); err != nil {
			return err
		}
	}
	if err := errors.Join(archive.Close(), compressor.Close()); err != nil {
		return err
	}
	return write(filepath.Join(out, description.Name+"-"+description.Version+".tgz"), packed.Bytes())
}
