//go:build unix

package pane

import (
	"context"
	"os"
	"os/signal"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/pane/internal/keys"
	"github.com/opencode-turbo/opencode-turbo/pkg/pane/internal/tty"
	"golang.org/x/sys/unix"
)

// AwaitCancel is for a countdown between two panes. It reads the terminal in
// until Esc or Ctrl-C (true) or the end of ctx (false), and restores it. A
// closed terminal and a signal to end count as true. Meanwhile output keeps its
// line endings, so the countdown can be printed as usual.
func AwaitCancel(ctx context.Context, in *os.File) bool {
	waiting, stop := signal.NotifyContext(ctx, endingSignals...)
	defer stop()
	waiter, err := tty.NewWaiter()
	if err != nil {
		return true
	}
	defer waiter.Close()
	defer context.AfterFunc(waiting, waiter.Wake)()

	fd := int(in.Fd())
	change, err := tty.MakeRaw(fd)
	if err != nil {
		return true
	}
	defer tty.SetModes(fd, &change.Before)
	change.Raw.Oflag = change.Before.Oflag
	_ = tty.SetModes(fd, &change.Raw) // if it has gone, the read says so

	cancelled := false
	watcher := keys.Watcher{Report: func(e keys.Event) {
		cancelled = cancelled || e == keys.Escape || e == keys.Interrupt
	}}
	var chunk [256]byte
	for !cancelled && waiting.Err() == nil {
		timeout := tty.Forever
		if watcher.Waiting() {
			timeout = keys.Patience
		}
		if !waiter.Wait(fd, tty.Readable, timeout) {
			watcher.Expire(nil)
		} else if n, err := unix.Read(fd, chunk[:]); n > 0 {
			watcher.Feed(nil, chunk[:n], time.Now())
		} else if !tty.Temporary(err) {
			return true
		}
	}
	return cancelled || ctx.Err() == nil
}
