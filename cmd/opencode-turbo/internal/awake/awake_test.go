//go:build unix

package awake

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

func TestOnlyOurOwnWorkKeepsTheMachineAwake(t *testing.T) {
	for state, want := range map[status.State]bool{status.Working: true, status.Recovering: true, status.NeedsYou: false, status.Failed: false} {
		snapshot := status.Snapshot{Link: status.Online, Sessions: []status.Session{{Activity: status.Activity{State: state}}}}
		if atWork(snapshot) != want {
			t.Errorf("%s: want %t", state, want)
		}
		if snapshot.Sessions[0].Foreign = true; atWork(snapshot) {
			t.Errorf("another program's turn counts, while %s", state)
		}
	}
}

func TestWhileTrue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		var condition atomic.Bool
		var held atomic.Int32
		changes := make(chan struct{})
		go whileTrue(ctx, changes, condition.Load, func() func() { held.Add(1); return func() { held.Add(-1) } })
		for _, holds := range []bool{false, true, true, false, true} {
			condition.Store(holds)
			changes <- struct{}{}
			time.Sleep(time.Minute)
			if got := held.Load(); got > 1 || (got == 1) != holds {
				t.Errorf("held %d times while the condition is %t", got, holds)
			}
		}
		cancel()
		if synctest.Wait(); held.Load() != 0 {
			t.Error("it is still held at the end")
		}
	})
}

func TestTheInhibitorEndsWithItsInput(t *testing.T) {
	dir := t.TempDir()
	// Like the real programs, it runs its last argument.
	script := "#!/bin/sh\nfor last; do :; done; echo held > \"$0.state\"; $last; echo released > \"$0.state\"\n"
	program := filepath.Join(dir, inhibitors[runtime.GOOS][0])
	if err := os.WriteFile(program, []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	await := func(want string) {
		if !oc.Poll(func() bool { state, _ := os.ReadFile(program + ".state"); return string(state) == want+"\n" }) {
			t.Fatal("never", want)
		}
	}
	release := holdOffSleep(slog.New(slog.DiscardHandler))
	await("held")
	release()
	await("released")
}
