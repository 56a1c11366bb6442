//go:build unix

// The tests of this package run the built wrapper around the real OpenCode. Only the model is scripted.
package run_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/expect"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

var (
	buildDir     string
	buildWrapper = sync.OnceValues(func() (string, error) { return oc.BuildWrapper(buildDir) })

	fine    = oc.Reply{Text: "All done."}
	gateway = oc.GatewayFailure()
	// limited asks for a wait that neither generation cuts to less than 15 minutes.
	limited = oc.Failure(429, "Rate limit reached", time.Hour)
)

func TestMain(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "turbo-test-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(buildDir)
	// If the tests run under nohup, the wrappers that they start must not inherit that.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	m.Run()
}

// bed is a throwaway home for one test.
type bed struct{ *oc.Bed }

// newBed writes settings, unless they are "", into turbo.jsonc.
func newBed(t *testing.T, generation oc.Generation, settings string) bed {
	t.Helper()
	if testing.Short() {
		t.Skip("needs the real OpenCode")
	}
	t.Parallel()
	b := must(generation.NewBed(must(buildWrapper())(t), os.Stderr))(t)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the wrapper's log:\n" + b.Log("auto-recover.log"))
		}
		b.Close()
	})
	if settings != "" {
		check(t, b.WriteConfig("turbo.jsonc", settings))
	}
	return bed{b}
}

// onBoth runs a test on each generation.
func onBoth(t *testing.T, settings string, test func(*testing.T, bed)) {
	t.Parallel()
	for name, generation := range map[string]oc.Generation{"OpenCode1": oc.V1, "OpenCode2": oc.V2} {
		t.Run(name, func(t *testing.T) { test(t, newBed(t, generation, settings)) })
	}
}

// with returns the same home with more variables in its environment.
func (b bed) with(variables ...string) bed {
	changed, home := *b.Bed, *b.Home
	home.Env = append(slices.Clone(home.Env), variables...)
	changed.Home = &home
	return bed{&changed}
}

// launcher returns a bed in which the wrapper starts OpenCode through env(1), with these arguments before the home's variables.
func (b bed) launcher(t *testing.T, before, after string) bed {
	path := filepath.Join(b.Dir, "launcher")
	script := fmt.Sprintf("#!/bin/sh\nexec env %s '%s' %s %s \"$@\"\n", before, strings.Join(b.Env, "' '"), after, b.OpenCode)
	check(t, os.WriteFile(path, []byte(script), 0o755))
	return b.with("OPENCODE_TURBO_BIN=" + path)
}

func (b bed) file(name string) string {
	content, _ := os.ReadFile(filepath.Join(b.Project, name))
	return string(content)
}

// pid waits for a tool to have written a process id into the project.
func (b bed) pid(t *testing.T, file string) (pid int) {
	t.Helper()
	await(t, file, func() bool {
		pid, _ = strconv.Atoi(strings.TrimSpace(b.file(file)))
		return pid > 0
	})
	return pid
}

// asked waits until a script has had n requests, and returns the last of them.
func (b bed) asked(t *testing.T, script string, n int) oc.Request {
	t.Helper()
	await(t, fmt.Sprint("request ", n, " of ", script), func() bool { return len(b.Model.Requests(script)) >= n })
	return b.Model.Requests(script)[n-1]
}

// wantAtRest checks that OpenCode 2's service no longer runs a script's session, and has it on the user's own model.
func (b bed) wantAtRest(t *testing.T, script string) {
	t.Helper()
	if b.Generation != oc.V2 {
		return
	}
	service, id := must(b.Service())(t), b.asked(t, script, 1).SessionID
	if must(service.Busy(id))(t) {
		t.Error("the turn goes on in the service")
	}
	var session struct {
		Data struct{ Model struct{ ID string } }
	}
	check(t, json.Unmarshal(must(service.Call("GET", "/api/session/"+id, ""))(t), &session))
	if model := session.Data.Model.ID; model != "" && model != "main" {
		t.Errorf("the session was left on %s", model)
	}
}

// job is a program that runs with no terminal. Its output may be read once it has exited.
type job struct {
	*exec.Cmd
	stdout, stderr strings.Builder
}

func (b bed) start(t *testing.T, stdin, program string, args ...string) *job {
	t.Helper()
	return (&job{Cmd: b.Command(program, args...)}).start(t, stdin)
}

func (j *job) start(t *testing.T, stdin string) *job {
	t.Helper()
	j.Stdin, j.Stdout, j.Stderr = strings.NewReader(stdin), &j.stdout, &j.stderr
	check(t, j.Start())
	watchdog := time.AfterFunc(5*time.Minute, func() { j.Process.Kill() })
	t.Cleanup(func() {
		j.Process.Signal(syscall.SIGTERM)
		j.Wait()
		watchdog.Stop()
	})
	return j
}

// run starts the wrapper's `run`.
func (b bed) run(t *testing.T, args ...string) *job {
	t.Helper()
	return b.start(t, "", b.Wrapper, append([]string{"run"}, args...)...)
}

func (j *job) exits(t *testing.T, code int) *job {
	t.Helper()
	j.Wait()
	if j.ProcessState.ExitCode() != code {
		t.Fatalf("%v, want code %d\nstdout: %s\nstderr: %s", j.ProcessState, code, &j.stdout, &j.stderr)
	}
	return j
}

func (j *job) says(t *testing.T, wanted ...string) *job {
	t.Helper()
	contains(t, j.stderr.String(), wanted...)
	return j
}

func (j *job) prints(t *testing.T, want string) *job {
	t.Helper()
	if got := j.stdout.String(); got != want {
		t.Errorf("it printed %q, want %q\nstderr: %s", got, want, &j.stderr)
	}
	return j
}

// screen is a program in an emulated terminal.
type screen struct{ *oc.Terminal }

func (b bed) open(t *testing.T, program string, args ...string) screen {
	t.Helper()
	terminal := must(oc.StartTerminal(b.Command(program, args...), 160, 40))(t)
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

func (s screen) ends(t *testing.T) *os.ProcessState {
	t.Helper()
	if !oc.Poll(func() bool { return s.Exit() != nil }) {
		t.Fatalf("the program did not end:\n%s", s.Screen())
	}
	return s.Exit()
}

func calls(calls ...oc.Call) oc.Reply { return oc.Reply{Calls: calls} }

var check, await, contains, lacks, alive = expect.NoError, expect.Await, expect.Contains, expect.Lacks, expect.Alive

func must[T any](value T, err error) func(*testing.T) T { return expect.Must(value, err) }
