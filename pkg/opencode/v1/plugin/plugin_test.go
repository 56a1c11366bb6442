//go:build unix

package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
)

// The plugins themselves are tested inside the real OpenCode, in cmd/opencode-turbo.

func newLaunch(t *testing.T, env map[string]string) *Launch {
	launch, err := NewLaunch(func(name string) string { return env[name] })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { launch.Close() })
	return launch
}

func TestTheUsersSettingsAreKept(t *testing.T) {
	for settings, want := range map[string]string{
		"":                           `{"plugin":["ours"]}`,
		"\ufeff{\"a\": \"{env:A}\"}": `{"a":"{env:A}","plugin":["ours"]}`,
		`{"plugin": ["b",],} // end`: `{"plugin":["b","ours"]}`,
		`{"apiKey": secret}`:         "it is not JSON",
		`{"plugin": 3}`:              "it is not an object with a list of plugins",
	} {
		value, err := withPlugin(settings, "ours")
		got := fmt.Sprint(err)
		if err == nil {
			value.Minimize()
			got = string(value.Pack())
		}
		if got != want {
			t.Errorf("%s gave %s, want %s", settings, got, want)
		}
	}
}

func TestTheUsersTUISettingsWorkFromOurFolder(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "$1")
	own := filepath.Join(folder, "mine.json")
	if err := errors.Join(os.Mkdir(folder, 0o700), os.WriteFile(own, []byte(`{"theme": "{file:../theme}", "plugin": ["./p.js", "npm"]}`), 0o600)); err != nil {
		t.Fatal(err)
	}
	launch := newLaunch(t, map[string]string{tuiSettingsVariable: own})
	if err := launch.Watch(Watcher{}); err != nil {
		t.Fatal(err)
	}
	merged, _ := os.ReadFile(launch.Variables()[tuiSettingsVariable])
	for _, want := range []string{"{file:" + folder + "/../theme}", `"` + folder + `/./p.js", "npm"`, "screen.js"} {
		if !strings.Contains(string(merged), want) {
			t.Errorf("%s is missing from %s", want, merged)
		}
	}
}

func TestTheRelay(t *testing.T) {
	launch := newLaunch(t, nil)
	relay, err := launch.Relay(false)
	if err != nil {
		t.Fatal(err)
	}
	client := relay.Client(nil)
	brief, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if _, err := client.Version(brief); !errors.Is(err, opencode.ErrNoRelay) {
		t.Errorf("before the plugin has connected: %v", err)
	}

	socket := filepath.Join(launch.told.Folder, "relay")
	plugin, err := net.Dial("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	<-relay.Connected()
	if second, err := net.Dial("unix", socket); err == nil {
		second.Close()
		t.Error("the socket takes a second connection")
	}
	// This plugin never ends the answer to /stream, and hangs up at /last.
	cancelled := make(chan int, 1)
	go func() {
		defer plugin.Close()
		for orders := json.NewDecoder(plugin); ; {
			var next order
			if orders.Decode(&next) != nil || next.Path == "/last" {
				return
			}
			if next.Kind == "cancel" {
				cancelled <- next.ID
				continue
			}
			piece := next.Body + strings.Repeat("\n", 1<<20)
			fmt.Fprintf(plugin, `{"kind": "status", "id": %d, "status": 200}`+"\n"+`{"kind": "piece", "id": %[1]d, "size": %d}`+"\n%s", next.ID, len(piece), piece)
			if next.Path != "/stream" {
				fmt.Fprintf(plugin, `{"kind": "end", "id": %d}`+"\n", next.ID)
			}
		}
	}()
	send := func(path string) io.ReadCloser {
		response, err := client.Send(t.Context(), opencode.Request{Path: path})
		if err != nil {
			t.Fatal(err)
		}
		return response.Body
	}
	unread, open := send("/stream"), send("/stream")
	if got, err := opencode.Fetch[string](t.Context(), client, opencode.Request{Method: "POST", Path: "/echo", Body: "héllo"}); got != "héllo" {
		t.Errorf("behind streams that nobody reads: %q, %v", got, err)
	}
	unread.Close()
	if id := <-cancelled; id != 1 {
		t.Errorf("request %d was cancelled", id)
	}
	for range 2 {
		if _, err := client.Call(t.Context(), "GET", "/last", nil, nil); err == nil {
			t.Error("a request succeeded with no plugin")
		}
	}
	if got, err := io.ReadAll(open); len(got) != 1<<20 || !errors.Is(err, errHungUp) {
		t.Errorf("an open stream gave %d bytes and %v", len(got), err)
	}
}
