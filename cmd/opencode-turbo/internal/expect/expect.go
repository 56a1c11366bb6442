//go:build unix

// Package expect has the small checks that the tests of the built wrapper share.
package expect

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// NoError ends the test if err is set.
func NoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must takes the results of a call, and returns a function that gives its value or ends the test.
func Must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		NoError(t, err)
		return value
	}
}

// Await waits until done, and ends the test if that takes too long.
func Await(t *testing.T, what string, done func() bool) {
	t.Helper()
	if !oc.Poll(done) {
		t.Fatal("timed out waiting for", what)
	}
}

// Contains fails the test for each of wanted that is not in text.
func Contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

// Lacks fails the test for each of unwanted that is in text.
func Lacks(t *testing.T, text string, unwanted ...string) {
	t.Helper()
	for _, want := range unwanted {
		if strings.Contains(text, want) {
			t.Errorf("%q is in:\n%s", want, text)
		}
	}
}

// Alive reports whether a process runs. It counts a zombie as gone, for a container whose init reaps late.
func Alive(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return syscall.Kill(pid, 0) == nil && !bytes.Contains(stat, []byte(") Z "))
}
