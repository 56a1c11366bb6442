//go:build unix

package tui

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/wiring"
)

func TestASignalEndsTheStartOfAPrivateServer(t *testing.T) {
	home := t.TempDir()
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"} {
		t.Setenv(name, home)
	}
	// The server signals the wrapper, which is this test, and never announces itself.
	binary := filepath.Join(home, "opencode")
	if err := os.WriteFile(binary, []byte("#!/bin/sh\ntest $1 = serve || exit 0\nkill -TERM $PPID\nexec sleep 5\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	system := process.OS()
	system.Replace = func(string, []string, []string) (int, error) { return 0, nil }
	if code := Main(wiring.UserInputs(system), binary, "2.2.5", cmdline.V2.Parse([]string{"--standalone"}, true)); code != 143 {
		t.Errorf("the exit code is %d, want 143", code)
	}
}
