//go:build unix

package leader

import (
	"os"
	"strings"
	"testing"
)

// This test binary does not call Lead.
func TestAProgramThatCannotLeadStartsNoCopyOfItself(t *testing.T) {
	if os.Args[0] == name {
		t.Skip("this is such a copy")
	}
	if _, err := Start(os.Stdin, os.Stderr, os.Stdout); err == nil || !strings.Contains(err.Error(), "pane.Lead") {
		t.Errorf("got %v", err)
	}
}
