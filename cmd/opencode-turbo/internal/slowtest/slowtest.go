// Package slowtest keeps the tests that start OpenCode many times out of a plain `go test`.
// Each start takes several seconds of a core. `.ci/run` runs them all.
package slowtest

import (
	"os"
	"testing"
)

// Skip skips a test unless OPENCODE_TURBO_TEST_ALL is set.
func Skip(t *testing.T) {
	t.Helper()
	if os.Getenv("OPENCODE_TURBO_TEST_ALL") == "" {
		t.Skip("slow; set OPENCODE_TURBO_TEST_ALL=1 to run it")
	}
}
