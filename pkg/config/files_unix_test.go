//go:build unix

package config

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestANamedPipeIsRefusedWithoutWaiting(t *testing.T) {
	path := filepath.Join(setUp(t, files{"opencode.json": "{}"}), pluginName)
	if err := unix.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	wantRefused(t, Load(), path, "not a regular file")
}

func TestLinksAreFollowedAndBrokenOnesReported(t *testing.T) {
	folder := setUp(t, files{"opencode.json": "{}"})
	path := filepath.Join(folder, turboName)
	if err := os.Symlink("target", path); err != nil {
		t.Fatal(err)
	}
	wantRefused(t, Load(), path, "cannot be read: no such file")
	files{"target": asciiOn}.write(t, folder)
	wantEqual(t, true, Load().Settings.Status.ASCII)
}
