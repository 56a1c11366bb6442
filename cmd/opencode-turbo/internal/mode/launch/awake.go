package launch

import (
	"context"
	"os/exec"
	"runtime"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/child"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// inhibitors hold off idle sleep for as long as their command runs. That command
// is cat, which reads a pipe that only we hold, so it ends when we do, even by kill -9.
var inhibitors = map[string][]string{
	"darwin": {"caffeinate", "-i", "cat"},
	"linux":  {"systemd-inhibit", "--what=idle", "--who=opencode-turbo", "--why=OpenCode is working", "cat"},
}

// keepAwake carries out recover.keepAwake.
func (w *Wrapper) keepAwake(ctx context.Context) {
	wanted := func() bool { return w.Settings().Recover.KeepAwake && atWork(w.Snapshot()) }
	whileTrue(ctx, w.Changes(ctx), wanted, w.holdOffSleep)
}

// atWork leaves out a turn that waits for the user, which could be for days.
func atWork(snapshot status.Snapshot) bool {
	return ServerAnswers(snapshot) && slices.ContainsFunc(OwnTurns(snapshot), func(s status.Session) bool { return s.State != status.NeedsYou })
}

// whileTrue calls start when the condition becomes true, and what that returned
// when it becomes false or ctx ends.
func whileTrue(ctx context.Context, changes <-chan struct{}, condition func() bool, start func() (stop func())) {
	var stop func()
	for ; ; Pause(ctx, time.Second) {
		select {
		case <-changes:
		case <-ctx.Done():
		}
		switch holds := ctx.Err() == nil && condition(); {
		case holds && stop == nil:
			stop = start()
		case !holds && stop != nil:
			stop()
			stop = nil
		}
		if ctx.Err() != nil && stop == nil {
			return
		}
	}
}

func (w *Wrapper) holdOffSleep() (release func()) {
	argv, known := inhibitors[runtime.GOOS]
	if !known {
		w.Log.Warn("recover.keepAwake has no effect", "reason", "it is for Linux and macOS")
		return func() {}
	}
	command := exec.Command(argv[0], argv[1:]...)
	child.Isolate(command) // Ctrl+Z must not stop it from seeing the end of its input
	input, err := command.StdinPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		w.Log.Warn("recover.keepAwake has no effect", "reason", err)
		return func() {}
	}
	go func() {
		if err := command.Wait(); err != nil {
			w.Log.Warn("recover.keepAwake has no effect", "program", argv[0], "reason", err)
		}
	}()
	return func() { input.Close() }
}
