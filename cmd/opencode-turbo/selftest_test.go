//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/slowtest"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// selftest is a `turbo selftest` that has started, with a home and a folder for temporary files of its own.
type selftest struct {
	*exec.Cmd
	out        *output
	home, temp string
}

// startSelftest runs it on the real OpenCode, behind a launcher that begins with those lines.
func startSelftest(t *testing.T, generation oc.Generation, launcherLines string) selftest {
	if testing.Short() {
		t.Skip("needs the real OpenCode")
	}
	t.Parallel()
	s := selftest{Cmd: exec.Command(wrapper, "turbo", "selftest"), out: &output{}, home: t.TempDir(), temp: must(os.MkdirTemp("", "st"))(t)}
	t.Cleanup(func() { os.RemoveAll(s.temp) })
	launcher := filepath.Join(t.TempDir(), "opencode")
	script := "#!/bin/sh\n" + strings.ReplaceAll(launcherLines, "USERS_HOME", s.home) + "\nexec '" + must(generation.Install(os.Stderr))(t) + `' "$@"`
	check(t, os.WriteFile(launcher, []byte(script), 0o755))
	s.Env = []string{"HOME=" + s.home, "TMPDIR=" + s.temp, "PATH=" + os.Getenv("PATH"), "OPENCODE_TURBO_BIN=" + launcher}
	s.Stdout, s.Stderr, s.SysProcAttr = s.out, s.out, &syscall.SysProcAttr{Setpgid: true}
	check(t, s.Start())
	t.Cleanup(func() {
		s.Process.Signal(syscall.SIGTERM)
		s.Wait()
	})
	return s
}

// ends wants the exit code, and nothing left running or stored.
func (s selftest) ends(t *testing.T, code int) {
	t.Helper()
	if s.Wait(); s.ProcessState.ExitCode() != code {
		t.Errorf("it ended with %s, want code %d:\n%s", s.ProcessState, code, s.out)
	}
	await(t, "the end of its processes", func() bool {
		environments, _ := filepath.Glob("/proc/[0-9]*/environ")
		for _, file := range environments {
			if content, _ := os.ReadFile(file); strings.Contains(string(content), "HOME="+s.temp) {
				return false
			}
		}
		return true
	})
	for _, pattern := range []string{s.temp + "/turbo-*", s.home + "/.local/*/opencode/turbo-*", s.home + "/.local/*/opencode/*.*"} {
		if left, _ := filepath.Glob(pattern); len(left) > 0 {
			t.Errorf("it left %s", left)
		}
	}
}

func TestSelftestPasses(t *testing.T) {
	for _, generation := range []oc.Generation{oc.V1, oc.V2} {
		t.Run(generation.String(), func(t *testing.T) {
			if generation == oc.V1 {
				slowtest.Skip(t)
			}
			s := startSelftest(t, generation, "")
			s.ends(t, 0)
			s.out.shows(t, `(?s)OpenCode `+generation.Version()+`.* subagent [^\n]* ok .*All checks passed`)
		})
	}
}

func TestSelftestShowsAFailureAndTidiesUpAfterCtrlC(t *testing.T) {
	s := startSelftest(t, oc.V2, `[ "$1" = service ] && echo '{"recover": {"enabled": false}}' > "$HOME/.config/opencode/turbo.jsonc"`)
	s.out.shows(t, `(?s)recovery [^\n]* FAIL\n.*screen \| .*hiccup.*log +\| .* stop `)
	check(t, syscall.Kill(-s.Process.Pid, syscall.SIGINT))
	s.ends(t, 130)
}

func TestSelftestRefusesALauncherThatLeadsToTheUsersHome(t *testing.T) {
	s := startSelftest(t, oc.V2, "export XDG_DATA_HOME='USERS_HOME/.local/share'")
	s.ends(t, 1)
	contains(t, s.out.String(), "FAIL", "does not keep its data in the throwaway home")
}
