package opencodetest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// settings offers four models, all served by the scripted one: "small" writes
// titles, and "spare" and "reserve" are there to fall back to. Commands that
// begin with "echo ask" need permission, and the subagent "pinned" has a model of its own.
const settings = `{
  "model": "test/main",
  "small_model": "test/small",
  "enabled_providers": ["test"],
  "share": "disabled",
  "permission": {"bash": {"*": "allow", "echo ask*": "ask"}},
  "agent": {"pinned": {"mode": "subagent", "description": "Keeps its model", "model": "test/main"}},
  "provider": {"test": {
    "npm": "@ai-sdk/openai-compatible",
    "options": {"baseURL": %q, "apiKey": "x"},
    "models": {
      "main": {%[2]s, "variants": {"high": {"reasoningEffort": "high"}}},
      "small": {%[2]s}, "spare": {%[2]s}, "reserve": {%[2]s}
    }
  }}
}`

// Home is a throwaway home folder in which OpenCode opens no connection but loopback.
type Home struct {
	// Dir is HOME, and Project a git repository in it.
	Dir, Project string
	// OpenCode is the path of the real binary.
	OpenCode string
	// Env is the whole environment for programs that run here.
	Env []string
}

// NewHome fills dir for the given OpenCode binary and model.
func NewHome(dir, binary string, model *Model) (*Home, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	home := &Home{Dir: dir, Project: filepath.Join(dir, "project"), OpenCode: binary, Env: []string{
		"HOME=" + dir,
		"PATH=" + filepath.Dir(binary) + string(os.PathListSeparator) + os.Getenv("PATH"),
		"SHELL=/bin/sh",
		"TERM=xterm-256color",
		"LANG=C.UTF-8",
		"OPENCODE_DISABLE_AUTOUPDATE=1",
		"OPENCODE_DISABLE_MODELS_FETCH=1",
		"OPENCODE_DISABLE_LSP_DOWNLOAD=1",
		"OPENCODE_DISABLE_DEFAULT_PLUGINS=1",
	}}
	// With these beside its settings, OpenCode believes its plugin package installed.
	dependencies := fmt.Sprintf(`{"dependencies": {"@opencode-ai/plugin": %q}}`, Version())
	for name, content := range map[string]string{
		"opencode.json":      fmt.Sprintf(settings, model.URL(), `"limit": {"context": 200000, "output": 8000}`),
		"package.json":       dependencies,
		"package-lock.json":  `{"packages": {"": ` + dependencies + `}}`,
		"node_modules/.keep": "",
	} {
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
