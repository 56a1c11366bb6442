//go:build unix

package tui

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/wiring"
)

func TestOnlyAServiceOfAnotherReleaseIsReplaced(t *testing.T) {
	// This TUI never ends by itself. Its size makes it pass for OpenCode and not for a launcher.
	binary := filepath.Join(t.TempDir(), "opencode")
	script := "#!/bin/sh\nexec sleep 600\n" + strings.Repeat("#\n", 4096)
	if err := errors.Join(os.WriteFile(binary, []byte(script), 0o755), os.Truncate(binary, 200<<20)); err != nil {
		t.Fatal(err)
	}
	for running, replaced := range map[string]bool{"2.2.5": false, "2.1.2": true, "0.0.0-dev-1": false} {
		// The service has the wanted version from the third question on, which only a replacement asks.
		var asked atomic.Int32
		service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			version := running
			if asked.Add(1) >= 3 {
				version = "2.2.5"
			}
			fmt.Fprintf(w, `{"version": %q}`, version)
		}))
		defer service.Close()
		state := t.TempDir()
		if err := os.CopyFS(state, fstest.MapFS{"opencode/service.json": {Data: fmt.Appendf(nil, `{"url": %q}`, service.URL)}}); err != nil {
			t.Fatal(err)
		}
		system := process.System{Env: process.Env{"HOME=" + state, "XDG_STATE_HOME=" + state}, Stderr: os.Stderr}
		launch := &tui{Wrapper: &wiring.Wrapper{System: system}, binary: binary}
		if launch.prepareService(t.Context(), "2.2.5"); (asked.Load() >= 3) != replaced {
			t.Errorf("a service of version %s was asked %d times", running, asked.Load())
		}
	}
}
