package release

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// pinnedGoReleaser is run by version when there is none on PATH, so that it stays out of go.mod.
const pinnedGoReleaser = "github.com/goreleaser/goreleaser/v2@v2.11.2"

// artifact is an entry of GoReleaser's artifacts.json.
type artifact struct {
	Type, Name, Path string
	GOOS, GOARCH     string
}

// runGoReleaser builds the checkout at source into the folder work. The version has no leading v.
func runGoReleaser(source, work, version string) ([]artifact, error) {
	config, err := os.ReadFile(filepath.Join(source, ".goreleaser.yaml"))
	if err != nil {
		return nil, fmt.Errorf("run this in the repository's top folder: %w", err)
	}
	// GoReleaser has no flag for its output folder, so a copy of the settings names it.
	dist, configCopy := filepath.Join(work, "dist"), filepath.Join(work, "goreleaser.yaml")
	if err := os.WriteFile(configCopy, fmt.Appendf(config, "\ndist: %q\n", dist), 0o644); err != nil {
		return nil, err
	}
	args := []string{"release", "--snapshot", "--config", configCopy}
	command := exec.Command("goreleaser", args...)
	if command.Err != nil {
		fmt.Fprintln(os.Stderr, "goreleaser is not on PATH, so Go builds it. The first time, that takes some minutes.")
		command = exec.Command("go", append([]string{"run", pinnedGoReleaser}, args...)...)
	}
	command.Dir, command.Env = source, append(os.Environ(), "RELEASE_VERSION="+version)
	command.Stdout, command.Stderr = os.Stderr, os.Stderr
	if err := command.Run(); err != nil {
		return nil, fmt.Errorf("goreleaser: %w", err)
	}
	list, err := os.ReadFile(filepath.Join(dist, "artifacts.json"))
	if err != nil {
		return nil, err
	}
	var artifacts []artifact
	err = json.Unmarshal(list, &artifacts)
	return artifacts, err
}
