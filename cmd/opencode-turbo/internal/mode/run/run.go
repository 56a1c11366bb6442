// Package run supervises `opencode run`: one prompt, with no TUI.
//
// OpenCode's own client does all the printing, and answers permission requests.
// It would end with the turn's first failure, so it is started behind a proxy
// that keeps it waiting while the supervisor recovers the turn. The exit code
// comes from the supervisor's snapshot.
package run

import (
	"context"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/child"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/wiring"
)

// wallClockInterval bounds one sleep before the deadline. Timers stand still while a laptop sleeps.
const wallClockInterval = 5 * time.Second

// invocation is one call of `opencode run`.
type invocation struct {
	inputs wiring.Inputs
	binary string
	call   cmdline.Call
	// deadline is zero if there is none.
	deadline time.Time
}

// Main is `opencode run`, supervised if it can be.
func Main(inputs wiring.Inputs, binary string, call cmdline.Call) int {
	in := invocation{inputs: inputs, binary: binary, call: call}
	ctx, end := context.WithCancelCause(context.Background())
	defer end(nil)
	if text := inputs.Env.Get("OPENCODE_TURBO_DEADLINE"); text != "" {
		limit, err := time.ParseDuration(text)
		if err != nil || limit <= 0 {
			inputs.Say("OPENCODE_TURBO_DEADLINE is %q; it must be a length of time such as 90s, 45m or 2h", text)
			return process.ExitUsage
		}
		in.deadline = inputs.Now().Round(0).Add(limit)
		go func() {
			for inputs.Now().Before(in.deadline) {
				time.Sleep(min(in.deadline.Sub(inputs.Now()), wallClockInterval))
			}
			end(ending{outOfTime, process.ExitDeadline, "the deadline of " + text + " has passed"})
		}()
	}
	// A reader that has gone, as head(1) does, must not end the turn.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, process.UnlessNohup(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)...)
	go func() {
		end(ending{interrupted, process.ExitSignalBase + int((<-signals).(syscall.Signal)), "interrupted"})
	}()

	code, obstacle := in.supervised(ctx)
	switch {
	case obstacle == nil:
		return code
	case ctx.Err() != nil:
		inputs.Say("%s before the turn began", endingOf(ctx))
		return endingOf(ctx).code
	}
	inputs.Say("running as plain `opencode run`, without recovery: %v", obstacle)
	if in.deadline.IsZero() {
		return inputs.HandThrough(binary, call.Args)
	}
	return in.plain(ctx)
}

// plain keeps the deadline over a call that cannot be supervised.
func (in invocation) plain(ctx context.Context) int {
	command := in.command(in.call.Args...)
	command.Stdin, command.Stdout, command.Stderr = in.inputs.Stdin, in.inputs.Stdout, in.inputs.Stderr
	client, err := child.Start(command)
	if err != nil {
		in.inputs.Say("cannot run %s: %v", in.binary, err)
		return process.ExitCannotRun
	}
	select {
	case <-client.Ended():
		return client.Code()
	case <-ctx.Done():
	}
	// OpenCode 2's client stops its turn at Ctrl-C. Any other signal leaves it running in the service.
	if in.call.Generation != cmdline.V1 {
		// It has had the terminal's Ctrl-C already, and at a second one would leave at once.
		if endingOf(ctx).code != process.ExitSignalBase+int(syscall.SIGINT) || !endsWithin(client, stopTimeout) {
			client.Signal(os.Interrupt)
			endsWithin(client, stopTimeout)
		}
	}
	client.Stop()
	in.inputs.Say("%s; OpenCode was told to stop the turn", endingOf(ctx))
	return endingOf(ctx).code
}

func endsWithin(program program, timeout time.Duration) bool {
	select {
	case <-program.Ended():
		return true
	case <-time.After(timeout):
		return false
	}
}

// command prepares OpenCode with the caller's environment.
func (in invocation) command(args ...string) *exec.Cmd {
	command := exec.Command(in.binary, args...)
	command.Env = in.inputs.Env
	return command
}
