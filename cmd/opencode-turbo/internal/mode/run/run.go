// Package run supervises `opencode run`: one prompt, with no TUI.
package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/child"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/mode/launch"
)

// largestAttachment is what `run --attach` takes for -f.
const largestAttachment = 10 << 20

// interruption ends a run from outside: a signal, or the deadline.
type interruption struct {
	code   int
	reason string
}

func (i interruption) Error() string { return i.reason }

// Main is `opencode run`, supervised if it can be.
func Main(system launch.System, binary string, call cmdline.Call) int {
	ctx, interrupt := context.WithCancelCause(context.Background())
	defer interrupt(nil)
	deadline := system.Env.Get("OPENCODE_TURBO_DEADLINE")
	if deadline != "" {
		limit, err := time.ParseDuration(deadline)
		if err != nil || limit <= 0 {
			system.Say("OPENCODE_TURBO_DEADLINE is %q; it must be a length of time such as 90s, 45m or 2h", deadline)
			return launch.ExitUsage
		}
		// By the wall clock, which goes on while a laptop sleeps.
		go func(end time.Time) {
			for system.Now().Before(end) {
				time.Sleep(min(end.Sub(system.Now()), 5*time.Second))
			}
			interrupt(interruption{launch.ExitDeadline, "the deadline of " + deadline + " has passed"})
		}(system.Now().Round(0).Add(limit))
	}
	// A reader that has gone, as head(1) does, must not end the turn.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		interrupt(interruption{launch.ExitSignalBase + int((<-signals).(syscall.Signal)), "interrupted"})
	}()

	code, obstacle := runSupervised(ctx, system, binary, call)
	if obstacle != nil && ctx.Err() == nil {
		system.Say("running as plain `opencode run`, without recovery: %v", obstacle)
		if deadline == "" {
			return system.HandThrough(binary, call.Args)
		}
		code = runPlain(ctx, system, binary, call)
	}
	if cause, ok := errors.AsType[interruption](context.Cause(ctx)); ok && code != 0 {
		system.Say("%s; the turn was stopped", cause)
		return cause.code
	}
	return code
}

// runPlain keeps the deadline over a call that cannot be supervised.
func runPlain(ctx context.Context, system launch.System, binary string, call cmdline.Call) int {
	command := exec.Command(binary, call.Args...)
	command.Stdin, command.Stdout, command.Stderr = system.Stdin, system.Stdout, system.Stderr
	plain, err := child.Start(command)
	if err != nil {
		system.Say("cannot run %s: %v", binary, err)
		return launch.ExitCannotRun
	}
	defer context.AfterFunc(ctx, plain.Stop)()
	if code := plain.Code(); ctx.Err() == nil {
		return code
	}
	return launch.ExitFailed
}

// runPaths returns the folder that a run with a server of ours works in and the
// files that it attaches, or why `run --attach` would not do what plain `run` does.
func runPaths(call cmdline.Call) (folder string, files []string, err error) {
	if folder, err = launch.Resolve(call.Value("dir")); err != nil {
		return "", nil, fmt.Errorf("--dir: %w", err)
	}
	for _, name := range call.Values("file") {
		path := name
		if !filepath.IsAbs(path) {
			path = filepath.Join(folder, name)
		}
		if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > largestAttachment) {
			return "", nil, fmt.Errorf("%s is a folder, a special file or over 10 MiB", name)
		}
		files = append(files, filepath.Clean(path))
	}
	return folder, files, nil
}
