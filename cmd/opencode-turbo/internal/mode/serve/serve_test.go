//go:build unix

package serve

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/wiring"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "turbo-test-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(home)
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"} {
		os.Setenv(name, home)
	}
	m.Run()
}

// serve runs the mode around a script that prints the banner and waits. It returns what the wrapper has said.
func serve(t *testing.T, banner string) (said func() string) {
	dir := t.TempDir()
	binary := filepath.Join(dir, "opencode")
	if err := os.WriteFile(binary, []byte("#!/bin/sh\necho '"+banner+"'; read line\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	system := process.OS()
	stdin, typist, _ := os.Pipe()
	system.Stdin, system.Env = stdin, process.Env{"HOME=" + dir}
	system.Stdout, _ = os.Create(filepath.Join(dir, "stdout"))
	system.Stderr, _ = os.Create(filepath.Join(dir, "stderr"))
	ended := make(chan int)
	go func() { ended <- Main(wiring.UserInputs(system), binary, cmdline.V2.Parse([]string{"serve"}, false)) }()
	t.Cleanup(func() {
		typist.Close()
		<-ended
	})
	return func() string {
		text, _ := os.ReadFile(system.Stderr.Name())
		return string(text)
	}
}

func TestTheServerIsFoundInItsOutput(t *testing.T) {
	for _, words := range []string{"server listening on", "in other words, see"} {
		var password atomic.Value
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, sent, _ := r.BasicAuth()
			password.Store(sent)
			w.WriteHeader(http.StatusServiceUnavailable)
		}))
		t.Cleanup(server.Close)
		serve(t, words+" "+server.URL+"\nserver password printed")
		if !oc.Poll(func() bool { return password.Load() == "printed" }) {
			t.Errorf("after %q, the server got the password %v", words, password.Load())
		}
	}
}

func TestABannerWithNoAddressIsReported(t *testing.T) {
	said := serve(t, "the server is up")
	if !oc.Poll(func() bool { return strings.Contains(said(), "recovery is off so far: OpenCode printed no address") }) {
		t.Errorf("it said %q", said())
	}
}
