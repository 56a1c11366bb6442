package opencodetest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Home is a throwaway home folder in which OpenCode opens no connection but loopback.
type Home struct {
	// Dir is HOME, and Project a git repository in it.
	Dir, Project string
	// OpenCode is the path of the real binary.
	OpenCode string
	// Env is the whole environment for programs that run here.
	Env []string
	// Generation is that of the binary.
	Generation Generation
}

// ripgrep stands in for rg, last on the PATH, and finds nothing. Without any rg,
// OpenCode 2's grep and glob tools would download one.
const ripgrep = "#!/bin/sh\nexit 1\n"

// NewHome fills dir for the given OpenCode binary and model. A home for V2 must
// be closed, because any OpenCode command may leave the background service running.
func (g Generation) NewHome(dir, binary string, model *Model) (*Home, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	tools := filepath.Join(dir, ".tools")
	home := &Home{Generation: g, Dir: dir, Project: filepath.Join(dir, "project"), OpenCode: binary, Env: []string{
		"HOME=" + dir,
		"PATH=" + strings.Join([]string{filepath.Dir(binary), os.Getenv("PATH"), tools}, string(os.PathListSeparator)),
		"SHELL=/bin/sh",
		"TERM=xterm-256color",
		"LANG=C.UTF-8",
		"OPENCODE_DISABLE_AUTOUPDATE=1",
		"OPENCODE_DISABLE_MODELS_FETCH=1",
		"OPENCODE_DISABLE_LSP_DOWNLOAD=1",
		"OPENCODE_DISABLE_DEFAULT_PLUGINS=1",
	}}
	files := configFiles1(model)
	if g == V2 {
		if files, err = configFiles2(model); err != nil {
			return nil, err
		}
		if err := os.MkdirAll(tools, 0o755); err != nil {
			return nil, err
		}
		if err := os.WriteFile(filepath.Join(tools, "rg"), []byte(ripgrep), 0o755); err != nil {
			return nil, err
		}
	}
	for name, content := range files {
		if err := home.WriteConfig(name, content); err != nil {
			return nil, err
		}
	}
	if output, err := exec.Command("git", "init", "--quiet", home.Project).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("git init: %w\n%s", err, output)
	}
	return home, nil
}

// WriteConfig writes a file into OpenCode's config folder.
func (h *Home) WriteConfig(name, content string) error {
	path := filepath.Join(h.Dir, ".config", "opencode", name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o644)
}

// Log returns one of the wrapper's logs, such as "auto-recover.log", or "".
func (h *Home) Log(name string) string {
	content, _ := os.ReadFile(filepath.Join(h.Dir, ".local", "share", "opencode", "logs", name))
	return string(content)
}

// Command prepares a program to run in the project folder.
func (h *Home) Command(path string, args ...string) *exec.Cmd {
	command := exec.Command(path, args...)
	command.Dir = h.Project
	command.Env = append([]string{"PWD=" + h.Project}, h.Env...)
	return command
}
