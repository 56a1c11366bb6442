package tui

import (
	"strings"
	"testing"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
)

func TestAskedAddress(t *testing.T) {
	for args, want := range map[string]string{
		"":                         "",
		"--mdns=false":             "",
		"-- --port 1":              "",
		"--port 0":                 "127.0.0.1:4096",
		"--hostname localhost":     "localhost:4096",
		"--mdns":                   "0.0.0.0:4096",
		"--mdns --hostname a":      "a:4096",
		"--hostname=a --port 5000": "a:5000",
	} {
		got := ""
		if at, asked := askedAddress(cmdline.V1.Parse(strings.Fields(args), true)); asked {
			got = at.Host + ":" + at.Port
		}
		if got != want {
			t.Errorf("%q asks for %q, want %q", args, got, want)
		}
	}
}

func TestRestartsEndWithoutProgress(t *testing.T) {
	var count crashCount
	for i, steps := range []int{0, 0, 0, 1, 1, 1} {
		if !count.allowsAnother(steps) {
			t.Errorf("crash %d is not restarted", i+1)
		}
	}
	if count.allowsAnother(1) {
		t.Error("a fourth restart with no step is allowed")
	}
}
