//go:build unix

package mode_test

import (
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// The tests in this package run the built wrapper around the real OpenCode 2.
// Those for OpenCode 1 are beside main.go.
var wrapper func() (string, error)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "turbo-test-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(dir)
	// If the tests run under nohup, the wrappers that they start must not inherit that.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	wrapper = sync.OnceValues(func() (string, error) { return oc.BuildWrapper(dir) })
	m.Run()
}

type bed struct {
	*oc.Bed
	t *testing.T
}

func newBed(t *testing.T, settings string) bed {
	if testing.Short() {
		t.Skip("needs the real OpenCode")
	}
	t.Parallel()
	binary, err := wrapper()
	check(t, err)
	b, err := oc.V2.NewBed(binary, os.Stderr)
	check(t, err)
	t.Cleanup(b.Close)
	check(t, b.WriteConfig("turbo.jsonc", settings))
	return bed{b, t}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (b bed) await(what string, done func() bool) {
	b.t.Helper()
	if !oc.Poll(done) {
		b.t.Fatalf("timed out waiting for %s; the log:\n%s", what, b.Log("auto-recover.log"))
	}
}

// logged waits until the log has had the text that many times.
func (b bed) logged(text string, times int) {
	b.t.Helper()
	b.await(text, func() bool { return strings.Count(b.Log("auto-recover.log"), text) >= times })
}

func (b bed) notified(text string) {
	b.t.Helper()
	b.await("the notice "+text, func() bool {
		notices, _ := os.ReadFile(filepath.Join(b.Project, "notices"))
		return strings.Contains(string(notices), text)
	})
}

func (b bed) wantRequests(script string, n int) {
	b.t.Helper()
	if got := len(b.Model.Requests(script)); got != n {
		b.t.Errorf("%s had %d requests, want %d; the log:\n%s", script, got, n, b.Log("auto-recover.log"))
	}
}

func (b bed) wantNoService() {
	b.t.Helper()
	if _, err := os.Stat(b.ServiceFile()); err == nil {
		b.t.Error("the shared service was started")
	}
}

// screen is the wrapper in an emulated terminal.
type screen struct {
	*oc.Terminal
	bed bed
}

func (b bed) open(args ...string) screen {
	b.t.Helper()
	terminal, err := oc.StartTerminal(b.Command(b.Wrapper, args...), 200, 30)
	check(b.t, err)
	b.t.Cleanup(func() {
		terminal.Process.Signal(syscall.SIGHUP)
		oc.Poll(func() bool { return terminal.Exit() != nil })
		terminal.Close()
	})
	return screen{terminal, b}
}

func (s screen) until(what string, done func() bool) {
	s.bed.t.Helper()
	if !oc.Poll(done) {
		s.bed.t.Fatalf("timed out waiting for %s:\n%s\nthe log:\n%s", what, s.Screen(), s.bed.Log("auto-recover.log"))
	}
}

func (s screen) shows(pattern string) {
	s.bed.t.Helper()
	wanted := regexp.MustCompile(pattern)
	s.until(pattern, func() bool { return wanted.MatchString(s.Screen()) })
}

func (s screen) row(pattern string) {
	s.bed.t.Helper()
	s.shows(pattern + `.*\z`)
}

// enter types a line, and presses Enter once OpenCode has taken it in.
func (s screen) enter(line string) {
	s.bed.t.Helper()
	before := strings.Count(s.Screen(), line)
	s.Type(line)
	s.until("the echo of "+line, func() bool { return strings.Count(s.Screen(), line) > before })
	s.Type("\r")
}

func (s screen) exits() {
	s.bed.t.Helper()
	s.until("the exit", func() bool { return s.Exit() != nil })
}
