package tui

import (
	"context"
	"fmt"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/monitor"
	"github.com/opencode-turbo/opencode-turbo/pkg/pane"
	"github.com/opencode-turbo/opencode-turbo/ui"
)

const (
	// maxRestarts is how many there may be with no model step between them.
	maxRestarts      = 3
	countdownSeconds = 5
)

// crashCount counts restarts since the last sign of progress.
type crashCount struct{ restarts, steps int }

// allowsAnother counts a crash after that many model steps in all.
func (c *crashCount) allowsAnother(steps int) bool {
	if steps > c.steps {
		*c = crashCount{steps: steps}
	}
	c.restarts++
	return c.restarts <= maxRestarts
}

// afterCrash returns the session to start OpenCode on again, or "" to exit.
func (t *tui) afterCrash(result ui.Result, count *crashCount) string {
	snapshot := t.Snapshot()
	interrupted := monitor.OwnTurns(snapshot)
	if len(interrupted) == 0 {
		return ""
	}
	callBack := func() {
		defer t.Ring(t.Stdout)()
		t.Abandon(interrupted, "OpenCode crashed")
		t.sayUnfinished(interrupted)
	}
	if !t.Settings().Recover.RestartOnCrash {
		callBack()
		return ""
	}
	t.Log.Warn("OpenCode crashed", "signal", result.Signal, "endedProcesses", result.EndedProcesses)
	t.Say("OpenCode died of %s in the middle of a turn.", result.Signal)
	if result.EndedProcesses > 0 {
		t.Say("Processes of its interrupted tools that were ended: %d.", result.EndedProcesses)
	}
	session := interrupted[0].ID
	if snapshot.Session(result.OnScreen).State.InTurn() {
		session = result.OnScreen
	}
	if !count.allowsAnother(snapshot.Steps) {
		t.Log.Warn("not restarted", "reason", "no progress")
		t.Say("Not restarting: %d restarts brought no progress.", maxRestarts)
		callBack()
		return ""
	}
	if t.declined() {
		t.sayUnfinished(interrupted)
		return ""
	}
	t.Crashed()
	return session
}

// declined counts down, and reports whether the user called the restart off.
func (t *tui) declined() bool {
	ctx, cancel := context.WithTimeout(context.Background(), countdownSeconds*time.Second)
	defer cancel()
	defer fmt.Fprintln(t.Stdout)
	answer := make(chan bool)
	go func() { answer <- pane.AwaitCancel(ctx, t.Stdin) }()
	for left := countdownSeconds; ; left = max(left-1, 1) {
		fmt.Fprintf(t.Stdout, "\ropencode-turbo: Restarting in %d s. Esc or Ctrl-C declines.", left)
		select {
		case cancelled := <-answer:
			return cancelled
		case <-time.After(time.Second):
		}
	}
}
