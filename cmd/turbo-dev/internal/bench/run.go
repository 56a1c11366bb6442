//go:build linux

package bench

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// run times a whole `run` whose model answers at once, with a few words and with very many.
func (b bench) run() (figures []figure, err error) {
	if err := b.warmUp(); err != nil {
		return nil, err
	}
	const ending = "The answer."
	for _, size := range []struct {
		measure       string
		words, rounds int
		// waiting is how many other jobs wait for a provider in OpenCode 2's service.
		waiting int
		// piped is sent to standard input, unless it is empty.
		piped string
	}{
		{measure: "A whole `run`", rounds: 21},
		{measure: "A whole `run` with 40 KB of piped input", rounds: 21, piped: strings.Repeat("line of a log\n", 3000)},
		{measure: "A whole `run` with an answer of 20,000 words", rounds: 7, words: 20_000},
		{measure: "A whole `run` beside 30 waiting jobs", rounds: 21, waiting: 30},
	} {
		if size.waiting > 0 && b.Generation == oc.V1 {
			continue
		}
		if err := b.leaveWaiting(size.waiting); err != nil {
			return nil, err
		}
		b.Model.Play("asked", oc.Reply{Text: strings.Repeat("word ", size.words) + ending})
		if b.Generation == oc.V2 {
			size.rounds *= 5 // its runs are short, so a busy moment of the machine moves them more
		}
		took := samples{}
		err := inTurn(size.rounds, []host{bare, wrapped}, func(under host) error {
			command := b.command(under, b.OpenCode, "run", "asked")
			if size.piped != "" {
				command.Stdin = strings.NewReader(size.piped)
			}
			began := time.Now()
			output, err := command.CombinedOutput()
			took.add(under, time.Since(began))
			if text := string(output); err != nil || !strings.Contains(text, ending) || strings.Contains(text, "without recovery") {
				return fmt.Errorf("run went wrong, %s: %v\n%.2000s", under, err, output)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		figures = append(figures, took.compare(size.measure, map[oc.Generation]float64{oc.V1: 1.1, oc.V2: 1.15}[b.Generation]))
	}
	return figures, nil
}

// leaveWaiting starts that many jobs in OpenCode 2's service, which meet a limit of an hour.
func (b bench) leaveWaiting(jobs int) error {
	b.Model.Play("waiting", oc.Failure(429, "Rate limit exceeded", time.Hour))
	for range jobs {
		service, err := b.Service()
		if err != nil {
			return err
		}
		session, err := service.NewSession("waiting")
		if err == nil {
			err = service.Prompt(session, "waiting")
		}
		if err != nil {
			return err
		}
	}
	if !oc.Poll(func() bool { return len(b.Model.Requests("waiting")) >= jobs }) {
		return errors.New("the waiting jobs did not reach the model")
	}
	return nil
}

// serve times `serve` from its start to the line that gives its address.
func (b bench) serve() ([]figure, error) {
	took := samples{}
	err := inTurn(15, []host{bare, wrapped}, func(under host) error {
		port, err := oc.FreePort()
		if err != nil {
			return err
		}
		command := b.command(under, b.OpenCode, "serve", "--port", port)
		command.Env = append(command.Env, "OPENCODE_SERVER_PASSWORD="+oc.Password)
		began := time.Now()
		terminal, err := oc.StartTerminal(command, columns, rows)
		if err != nil {
			return err
		}
		defer terminal.Close()
		announced := terminal.Written(":"+port, began)
		if announced == 0 {
			return fmt.Errorf("serve gave no address, %s:\n%s", under, terminal.Screen())
		}
		took.add(under, announced)
		terminal.Process.Signal(syscall.SIGTERM)
		oc.Poll(func() bool { return terminal.Exit() != nil })
		return nil
	})
	if err != nil {
		return nil, err
	}
	return []figure{took.compare("The start of `serve`", 1.05)}, nil
}
