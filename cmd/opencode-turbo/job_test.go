//go:build unix

package main

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// job is a program that runs with no terminal.
type job struct {
	*exec.Cmd
	stdout, stderr *output
}

func (b bed) launch(t *testing.T, stdin, program string, args ...string) job {
	t.Helper()
	j := job{b.Command(program, args...), &output{}, &output{}}
	j.Stdin, j.Stdout, j.Stderr = strings.NewReader(stdin), j.stdout, j.stderr
	check(t, j.Start())
	watchdog := time.AfterFunc(2*time.Minute, func() { j.Process.Kill() })
	t.Cleanup(func() {
		j.Process.Signal(syscall.SIGTERM)
		j.Wait()
		watchdog.Stop()
	})
	return j
}

func (j job) exits(t *testing.T, code int) job {
	t.Helper()
	j.Wait()
	if j.ProcessState.ExitCode() != code {
		t.Fatalf("%v, want code %d\nstdout: %s\nstderr: %s", j.ProcessState, code, j.stdout, j.stderr)
	}
	return j
}
