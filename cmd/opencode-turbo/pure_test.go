//go:build unix

package main

import (
	"testing"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/slowtest"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

func TestAPortBringsRecoveryBackWithoutPlugins(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, "")
	b.Play("pure", cut, oc.Reply{Calls: []oc.Call{oc.Bash("env > pure.env")}}, fine)
	s := b.open(t, 30, wrapper, "--pure", "--port", must(oc.FreePort())(t), "--prompt", "pure")
	s.row(t, "Done.*1 recovery")
	contains(t, b.read("pure.env"), "HOME=")
	lacks(t, b.read("pure.env"), "OPENCODE_TURBO_LAUNCH", "OPENCODE_TUI_CONFIG")
}
