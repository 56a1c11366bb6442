//go:build linux

package bench

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"time"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// tui is the real OpenCode at its prompt.
type tui struct {
	*oc.Terminal
	bench bench
	// staying is the number of OpenCode's processes that were there before it: OpenCode 2's service, or none.
	staying int
	// blank is how long it took to take the screen, and startup to show its prompt.
	blank, startup time.Duration
}

func (b bench) openTUI(under host) (*tui, error) {
	staying := len(b.running(b.OpenCode))
	began := time.Now()
	terminal, err := oc.StartTerminal(b.command(under, b.OpenCode), columns, rows)
	if err != nil {
		return nil, err
	}
	t := &tui{Terminal: terminal, bench: b, staying: staying, startup: terminal.Written("anything", began)}
	if t.startup == 0 {
		t.close()
		return nil, fmt.Errorf("OpenCode never showed its prompt, %s:\n%s", under, terminal.Screen())
	}
	t.blank = terminal.Written("\x1b[?1049h", began)
	return t, nil
}

func (t *tui) close() {
	t.Process.Signal(syscall.SIGHUP)
	oc.Poll(func() bool { return len(t.bench.running(t.bench.OpenCode)) <= t.staying })
	t.Close()
}

// warmUp starts OpenCode 2's service, and OpenCode once: the first start in a home makes its database.
func (b bench) warmUp() error {
	if b.Generation == oc.V2 {
		if _, err := b.StartService(); err != nil {
			return err
		}
	}
	t, err := b.openTUI(wrapped)
	if err == nil {
		t.close()
	}
	return err
}

// startAndEcho starts OpenCode afresh in every round, since one process differs from the next.
func (b bench) startAndEcho() ([]figure, error) {
	if err := b.warmUp(); err != nil {
		return nil, err
	}
	// One start of OpenCode 2 differs from the next by more than the wrapper adds, so it takes many. Keys are typed after the first few.
	const typedRounds = 15
	rounds, startTarget := 201, 1.05
	if b.Generation == oc.V1 {
		rounds, startTarget = 11, 1.1
	}
	blanks, starts, echoes := samples{}, samples{}, samples{}
	err := inTurn(rounds, []host{bare, wrapped}, func(under host) error {
		t, err := b.openTUI(under)
		if err != nil {
			return err
		}
		defer t.close()
		blanks.add(under, t.blank)
		starts.add(under, t.startup)
		if len(starts[under]) > typedRounds {
			return nil
		}
		time.Sleep(2 * time.Second) // it goes on loading behind its prompt
		for range 20 {
			time.Sleep(50*time.Millisecond + rand.N(20*time.Millisecond)) // out of step with its frames
			began := time.Now()
			t.Type(key)
			took := t.Written(key, began)
			if took == 0 {
				return fmt.Errorf("a key was not echoed, %s:\n%s", under, t.Screen())
			}
			echoes.add(under, took)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return []figure{blanks.compare("First screen", startTarget), starts.compare("Time to the prompt", startTarget), echoes.compare("Key to echo", 1.05)}, nil
}
