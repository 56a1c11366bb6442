//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/expect"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// wrapper is the built binary, which is what every test here runs.
var wrapper string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "turbo-test-")
	if err == nil {
		defer os.RemoveAll(dir)
		wrapper, err = oc.BuildWrapper(dir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

// bed is a throwaway home with the real OpenCode and a scripted model.
type bed struct {
	*oc.Home
	*oc.Model
}

var (
	fine = oc.Reply{Text: "All done."}
	cut  = oc.Reply{Text: "Half a sen", Error: oc.StreamCut}
)

// newBed writes settings, unless they are "", into turbo.jsonc.
func newBed(t *testing.T, settings string) bed {
	t.Helper()
	if testing.Short() {
		t.Skip("needs the real OpenCode")
	}
	t.Parallel()
	model := oc.NewModel()
	t.Cleanup(model.Close)
	home := must(oc.V1.NewHome(t.TempDir(), must(oc.V1.Install(os.Stderr))(t), model))(t)
	if settings != "" {
		check(t, home.WriteConfig("turbo.jsonc", settings))
	}
	return bed{home, model}
}

var check, await, contains, lacks, alive = expect.NoError, expect.Await, expect.Contains, expect.Lacks, expect.Alive

func must[T any](value T, err error) func(*testing.T) T { return expect.Must(value, err) }

// logs waits for a line about session that matches pattern.
func (b bed) logs(t *testing.T, session, pattern string) {
	t.Helper()
	wanted := regexp.MustCompile(pattern)
	if !oc.Poll(func() bool {
		for line := range strings.Lines(b.Log("auto-recover.log")) {
			if strings.Contains(line, session) && wanted.MatchString(line) {
				return true
			}
		}
		return false
	}) {
		t.Fatalf("no line about %s matches %q:\n%s", session, pattern, b.Log("auto-recover.log"))
	}
}

// asked waits until a script has had n requests, and returns the last of them.
func (b bed) asked(t *testing.T, script string, n int) oc.Request {
	t.Helper()
	if !oc.Poll(func() bool { return len(b.Requests(script)) >= n }) {
		t.Fatalf("%s had %d requests of %d; the log:\n%s", script, len(b.Requests(script)), n, b.Log("auto-recover.log"))
	}
	return b.Requests(script)[n-1]
}

func (b bed) wantRequests(t *testing.T, script string, n int) {
	t.Helper()
	if got := len(b.Requests(script)); got != n {
		t.Errorf("%s had %d requests, want %d; the log:\n%s", script, got, n, b.Log("auto-recover.log"))
	}
}

// pid waits for a tool to have written a process id into the project.
func (b bed) pid(t *testing.T, file string) (pid int) {
	t.Helper()
	await(t, file, func() bool {
		content, _ := os.ReadFile(filepath.Join(b.Project, file))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(content)))
		return pid > 0
	})
	return pid
}

// served is a bed with a server.
type served struct {
	bed
	*oc.Server
}

func (b bed) serve(t *testing.T, binary string) served {
	t.Helper()
	server := must(b.Serve(binary))(t)
	t.Cleanup(func() {
		server.Process.Process.Signal(syscall.SIGTERM)
		server.Process.Wait()
	})
	if binary == wrapper {
		b.logs(t, "", "msg=connected")
	}
	return served{b, server}
}

// start prompts a new session that plays replies, if there are any, under the name script.
func (s served) start(t *testing.T, script string, replies []oc.Reply, fields ...string) (session string) {
	t.Helper()
	if replies != nil {
		s.Play(script, replies...)
	}
	session = must(s.NewSession(script))(t)
	check(t, s.Prompt(session, script, fields...))
	return session
}

// finishes waits for the turn's proper end, and returns the history.
func (s served) finishes(t *testing.T, session string) (history []v1.Entry) {
	t.Helper()
	if !oc.Poll(func() bool {
		if history, _ = s.Messages(session); len(history) == 0 {
			return false
		}
		last := history[len(history)-1].Info
		return last.Completed() && last.Finish == "stop" && !bool(last.Summary)
	}) {
		t.Fatalf("%s did not finish; the log:\n%s", session, s.Log("auto-recover.log"))
	}
	return history
}

// outline writes a history as "user:AGENT:MODEL" for a prompt, and "ok", "failed" or "stopped" for a step.
func outline(history []v1.Entry) string {
	var words []string
	for _, entry := range history {
		switch info := entry.Info; {
		case info.FromUser():
			words = append(words, "user:"+info.Agent+":"+info.Asked.ModelID)
		case info.Error != nil && !info.Error.Aborted():
			words = append(words, "failed")
		case info.Finish == "":
			words = append(words, "stopped")
		default:
			words = append(words, "ok")
		}
	}
	return strings.Join(words, " ")
}

func wantOutline(t *testing.T, history []v1.Entry, want string) {
	t.Helper()
	if got := outline(history); got != want {
		t.Errorf("the history is\n%s, want\n%s", got, want)
	}
}

// output is a buffer that a running program writes to.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func (o *output) shows(t *testing.T, pattern string) {
	t.Helper()
	wanted := regexp.MustCompile(pattern)
	if !oc.Poll(func() bool { return wanted.MatchString(o.String()) }) {
		t.Fatalf("%q never matched:\n%s", pattern, o)
	}
}

// screen is a program in an emulated terminal.
type screen struct{ *oc.Terminal }

func (b bed) open(t *testing.T, rows int, program string, args ...string) screen {
	t.Helper()
	terminal := must(oc.StartTerminal(b.Command(program, args...), 120, rows))(t)
	t.Cleanup(func() {
		terminal.Process.Signal(syscall.SIGHUP)
		oc.Poll(func() bool { return terminal.Exit() != nil })
		terminal.Close()
	})
	return screen{terminal}
}

func (s screen) shows(t *testing.T, pattern string) {
	t.Helper()
	if !s.Shows(pattern) {
		t.Fatalf("%q never matched the screen:\n%s", pattern, s.Screen())
	}
}

func (s screen) row(t *testing.T, pattern string) {
	t.Helper()
	wanted := regexp.MustCompile(pattern)
	if !oc.Poll(func() bool { return wanted.MatchString(strings.TrimSpace(s.Row())) }) {
		t.Fatalf("%q never matched the row:\n%s", pattern, s.Screen())
	}
}

// enter types a line, and presses Enter once OpenCode has taken it in.
func (s screen) enter(t *testing.T, line string) {
	t.Helper()
	before := strings.Count(s.Screen(), line)
	s.Type(line)
	if !oc.Poll(func() bool { return strings.Count(s.Screen(), line) > before }) {
		t.Fatalf("%q was not echoed:\n%s", line, s.Screen())
	}
	s.Type("\r")
}

func (s screen) exits(t *testing.T, code int) {
	t.Helper()
	if !oc.Poll(func() bool { return s.Exit() != nil }) || s.Exit().ExitCode() != code {
		t.Fatalf("the exit is %v, want code %d:\n%s", s.Exit(), code, s.Screen())
	}
}
