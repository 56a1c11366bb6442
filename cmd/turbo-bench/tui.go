//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"time"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// tui is the real OpenCode at its prompt.
type tui struct {
	*oc.Terminal
	bench bench
	// blank is how long it took to take the screen, and startup to show its prompt.
	blank, startup time.Duration
}

func (b bench) openTUI(under host) (*tui, error) {
	command, err := b.command(under, b.OpenCode)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	terminal, err := oc.StartTerminal(command, columns, rows)
	if err != nil {
		return nil, err
	}
	t := &tui{Terminal: terminal, bench: b, startup: terminal.Written("anything", began)}
	if t.startup == 0 {
		t.close()
		return nil, fmt.Errorf("OpenCode never showed its prompt, %s:\n%s", under, terminal.Screen())
	}
	t.blank = terminal.Written("\x1b[?1049h", began)
	return t, nil
}

func (t *tui) close() {
	t.Process.Signal(syscall.SIGHUP)
	oc.Poll(func() bool { return len(t.bench.running(t.bench.OpenCode)) == 0 })
	t.Close()
}

// startAndEcho starts OpenCode afresh in every round, since one process differs from the next.
func (b bench) startAndEcho() ([]figure, error) {
	// The first start in a home makes its database.
	first, err := b.openTUI(bare)
	if err != nil {
		return nil, err
	}
	first.close()
	blanks, starts, echoes := map[host][]time.Duration{}, map[host][]time.Duration{}, map[host][]time.Duration{}
	err = inTurn(15, []host{bare, withPort, wrapped, inTmux}, func(under host) error {
		t, err := b.openTUI(under)
		if err != nil {
			return err
		}
		defer t.close()
		blanks[under], starts[under] = append(blanks[under], t.blank), append(starts[under], t.startup)
		time.Sleep(3 * time.Second) // it goes on loading behind its prompt
		for range 30 {
			time.Sleep(50*time.Millisecond + rand.N(20*time.Millisecond)) // out of step with its frames
			began := time.Now()
			t.Type(key)
			took := t.Written(key, began)
			if took == 0 {
				return fmt.Errorf("a key was not echoed, %s:\n%s", under, t.Screen())
			}
			echoes[under] = append(echoes[under], took)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	echo, start := ratio(median(echoes[wrapped]), median(echoes[bare])), ratio(median(starts[wrapped]), median(starts[withPort]))
	seconds := func(under host) float64 { return median(starts[under]).Seconds() }
	return []figure{{
		"Key to echo, real OpenCode",
		fmt.Sprintf("%s, %.2f times bare (%s); `--port` %s, tmux %s", millis(median(echoes[wrapped])), echo, millis(median(echoes[bare])), millis(median(echoes[withPort])), millis(median(echoes[inTmux]))),
		"at most 1.05", echo <= 1.05,
	}, {
		"Time to OpenCode's prompt",
		fmt.Sprintf("%.2f s, %.2f times `--port` (%.2f s); bare %.2f s, tmux %.2f s. The screen is taken after %.2f s with `--port`, %.2f s bare",
			seconds(wrapped), start, seconds(withPort), seconds(bare), seconds(inTmux), median(blanks[withPort]).Seconds(), median(blanks[bare]).Seconds()),
		"at most 1.03", start <= 1.03,
	}}, nil
}

// load is what a host's own processes cost.
type load struct {
	// idle is in percent of a core, and streaming in percent of OpenCode's own.
	idle, streaming, megabytes float64
}

func (b bench) cpu() ([]figure, error) {
	loads := map[host]load{}
	err := inTurn(1, []host{wrapped, inTmux}, func(under host) (err error) {
		loads[under], err = b.load(under)
		return err
	})
	ours, tmux := loads[wrapped], loads[inTmux]
	return []figure{
		{"CPU while idle", fmt.Sprintf("%.3f%% of a core; tmux %.3f%%", ours.idle, tmux.idle), "under 0.05%", ours.idle < 0.05},
		{"CPU while a model streams", fmt.Sprintf("%.1f%% of OpenCode's; tmux %.1f%%", ours.streaming, tmux.streaming), "under 5%", ours.streaming < 5},
		{"Memory after that stream", fmt.Sprintf("%.1f MB; tmux %.1f MB", ours.megabytes, tmux.megabytes), "under 25 MB", ours.megabytes < 25},
	}, err
}

func (b bench) load(under host) (result load, err error) {
	const idleTime = 130 * time.Second // Go collects garbage every two minutes, needed or not
	t, err := b.openTUI(under)
	if err != nil {
		return result, err
	}
	defer t.close()
	own := b.running(b.Wrapper)
	if under == inTmux {
		server, err := b.tmuxServer()
		if err != nil {
			return result, err
		}
		own = processes{server, t.Process.Pid}
	}

	b.Model.Play("stream", oc.Reply{Text: strings.Repeat("Some words of a long answer, as a fast model writes them.\n\n ", 250) + "THE-END", Pace: 10 * time.Millisecond})
	time.Sleep(3 * time.Second)
	t.Type("stream")
	t.Shows("stream")
	t.Type("\r")
	t.Shows("Some words")
	opencode := b.running(b.OpenCode)
	ownBefore, opencodeBefore := own.cpu(), opencode.cpu()
	if !t.Shows("THE-END") {
		return result, fmt.Errorf("the answer did not end, %s:\n%s", under, t.Screen())
	}
	result.streaming = 100 * ratio(own.cpu()-ownBefore, opencode.cpu()-opencodeBefore)
	result.megabytes = own.resident()

	time.Sleep(5 * time.Second)
	ownBefore = own.cpu()
	time.Sleep(idleTime)
	result.idle = 100 * ratio(own.cpu()-ownBefore, idleTime)
	return result, nil
}
