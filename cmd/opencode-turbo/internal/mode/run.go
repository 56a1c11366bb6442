package mode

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
)

// largestAttachment is what `run --attach` takes for -f.
const largestAttachment = 10 << 20

// interruption ends a run from outside: a signal, or the deadline.
type interruption struct {
	code   int
	reason string
}

func (i interruption) Error() string { return i.reason }

// runOnce is `opencode run`, supervised if it can be.
func runOnce(binary string, call cmdline.Call) int {
	ctx, interrupt := context.WithCancelCause(context.Background())
	defer interrupt(nil)
	deadline := os.Getenv("OPENCODE_TURBO_DEADLINE")
	if deadline != "" {
		limit, err := time.ParseDuration(deadline)
		if err != nil || limit <= 0 {
			Say("OPENCODE_TURBO_DEADLINE is %q; it must be a length of time such as 90s, 45m or 2h", deadline)
			return exitUsage
		}
		// By the wall clock, which goes on while a laptop sleeps.
		go func(end time.Time) {
			for time.Now().Before(end) {
				time.Sleep(min(time.Until(end), 5*time.Second))
			}
			interrupt(interruption{exitDeadline, "the deadline of " + deadline + " has passed"})
		}(time.Now().Round(0).Add(limit))
	}
	// A reader that has gone, as head(1) does, must not end the turn.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() { interrupt(interruption{exitSignalBase + int((<-signals).(syscall.Signal)), "interrupted"}) }()

	code, obstacle := runSupervised(ctx, binary, call)
	if obstacle != nil && ctx.Err() == nil {
		Say("running as plain `opencode run`, without recovery: %v", obstacle)
		if deadline == "" {
			return handThrough(binary, call.Args)
		}
		code = runPlain(ctx, binary, call)
	}
	if cause, ok := errors.AsType[interruption](context.Cause(ctx)); ok && code != 0 {
		Say("%s; the turn was stopped", cause)
		return cause.code
	}
	return code
}

// runPlain keeps the deadline over a call that cannot be supervised.
func runPlain(ctx context.Context, binary string, call cmdline.Call) int {
	command := exec.Command(binary, call.Args...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	plain, err := child.Start(command)
	if err != nil {
		Say("cannot run %s: %v", binary, err)
		return exitCannotRun
	}
	defer context.AfterFunc(ctx, plain.Stop)()
	if code := plain.Code(); ctx.Err() == nil {
		return code
	}
	return exitFailed
}

// runPaths returns the folder that a run with a server of ours works in and the
// files that it attaches, or why `run --attach` would not do what plain `run` does.
func runPaths(call cmdline.Call) (folder string, files []string, err error) {
	if folder, err = resolve(call.Value("dir")); err != nil {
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
