//go:build unix

package main

import (
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestScripts covers what needs neither a screen nor the real OpenCode.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", Setup: func(env *testscript.Env) error {
		env.Setenv("HOME", env.WorkDir)
		env.Setenv("WRAPPER", wrapper)
		env.Setenv("PATH", filepath.Join(env.WorkDir, "bin")+":"+filepath.Dir(wrapper))
		return nil
	}})
}
