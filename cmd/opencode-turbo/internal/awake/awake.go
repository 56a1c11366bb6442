// Package awake keeps the machine from idle sleep while OpenCode works.
package awake

import (
	"context"
	"log/slog"
	"os/exec"
	"runtime"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/child"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/monitor"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// inhibitors hold off idle sleep for as long as their command runs. That command
// is cat, which reads a pipe that only we hold, so it ends when we do, even by kill -9.
var inhibitors = map[string][]string{
	"darwin": {"caffeinate", "-i", "cat"},
	"linux":  {"systemd-inhibit", "--what=idle", "--who=opencode-turbo", "--why=OpenCode is working", "cat"},
}

// Keep holds off sleep whenever enabled is true and a turn of ours is at work, until ctx ends.
func Keep(ctx context.Context, source status.Source, enabled func() bool, log *slog.Logger) {
	wanted := func() bool { return enabled() && atWork(source.Snapshot()) }
	whileTrue(ctx, source.Changes(ctx), wanted, func() func() { return holdOffSleep(log) })
}

// atWork leaves out a turn that waits for the user, which could be for days.
func atWork(snapshot status.Snapshot) bool {
	return monitor.ServerAnswers(snapshot) && slices.ContainsFunc(monitor.OwnTurns(snapshot), func(s status.Session) bool { return s.State != status.NeedsYou })
}

// whileTrue calls start when the condition becomes true, and what that returned
// when it becomes false or ctx ends.
func whileTrue(ctx context.Context, changes <-chan struct{}, condition func() bool, start func() (stop func())) {
	var stop func()
	for ; ; monitor.Pause(ctx, time.Second) {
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

func holdOffSleep(log *slog.Logger) (release func()) {
	argv, known := inhibitors[runtime.GOOS]
	if !known {
		log.Warn("recover.keepAwake has no effect", "reason", "it is for Linux and macOS")
		return func() {}
	}
	command := exec.Command(argv[0], argv[1:]...)
	child.Isolate(command) // Ctrl+Z must not stop it from seeing the end of its input
	input, err := command.StdinPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		log.Warn("recover.keepAwake has no effect", "reason", err)
		return func() {}
	}
	go func() {
		if err := command.Wait(); err != nil {
			log.Warn("recover.keepAwake has no effect", "program", argv[0], "reason", err)
		}
	}()
	return func() { input.Close() }
}
