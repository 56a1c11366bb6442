// Package process describes the wrapper's own process to the code that runs in it:
// its streams, environment, clock and exit codes.
package process

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/charmbracelet/x/term"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/child"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/ui"
)

// Exit codes of our own, as shells and timeout(1) use them.
const (
	ExitFailed     = 1
	ExitUsage      = 2
	ExitDeadline   = 124
	ExitCannotRun  = 126
	ExitNoOpenCode = 127
	ExitSignalBase = 128
)

// System is what a mode uses of its process. A test passes in one of its own.
type System struct {
	// The streams are files because OpenCode inherits them, and asks whether they are terminals.
	Stdin, Stdout, Stderr *os.File
	Env                   Env
	Now                   func() time.Time
	// Replace turns the process into another program, as child.Replace does.
	Replace func(path string, args, env []string) (code int, err error)
	// Generation is that of the OpenCode being launched, or 0 in a mode that launches none.
	Generation cmdline.Generation
}

// OS returns the real process.
func OS() System {
	return System{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Env: os.Environ(), Now: time.Now, Replace: child.Replace}
}

// Say writes one line of the wrapper's own to standard error.
func (s System) Say(format string, values ...any) {
	fmt.Fprintln(s.Stderr, "opencode-turbo:", ui.Clean(fmt.Sprintf(format, values...)))
}

// HandThrough leaves the call to plain OpenCode, and returns its exit code.
func (s System) HandThrough(binary string, args []string) int {
	code, err := s.Replace(binary, args, s.Env)
	if err != nil {
		s.Say("cannot run %s: %v", binary, err)
	}
	return code
}

// IsTerminal reports whether the file is a terminal.
func IsTerminal(file *os.File) bool { return term.IsTerminal(file.Fd()) }

// UnlessNohup returns the signals to catch, less SIGHUP if the process was started
// with that ignored. Catching it would undo nohup(1), for OpenCode too.
func UnlessNohup(signals ...os.Signal) []os.Signal {
	return slices.DeleteFunc(slices.Clone(signals), func(s os.Signal) bool { return s == syscall.SIGHUP && signal.Ignored(s) })
}

// Env is an environment, as NAME=value entries.
type Env []string

// Get returns a variable's value, or "".
func (e Env) Get(name string) string {
	for _, entry := range slices.Backward(e) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}

// With returns a copy in which the variable has this value.
func (e Env) With(name, value string) Env {
	others := slices.DeleteFunc(slices.Clone(e), func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
	return append(others, name+"="+value)
}

// WithAll is With for several variables.
func (e Env) WithAll(variables map[string]string) Env {
	for name, value := range variables {
		e = e.With(name, value)
	}
	return e
}
