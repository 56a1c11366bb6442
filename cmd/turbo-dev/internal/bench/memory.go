//go:build linux

package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// memory attaches the wrapper, with its pane and row, to a real server that it
// keeps busy. A stand-in takes the place of OpenCode's TUI, which would not keep up.
func (b bench) memory() ([]figure, error) {
	const rounds, sessionsEach, wordsEach = 100, 100, 10_000
	server, err := b.Serve(b.OpenCode)
	if err != nil {
		return nil, err
	}
	defer server.Close()
	joining := []string{"attach", server.URL, "--password", oc.Password}
	if b.Generation == oc.V2 {
		joining, b.Env = []string{"--server", server.URL}, append(b.Env, "OPENCODE_PASSWORD="+oc.Password)
	}
	far, err := b.standIn(wrapped, "exec cat", joining...)
	if err != nil {
		return nil, err
	}
	defer far.close()
	go io.Copy(io.Discard, far.File)

	client, err := opencode.NewClient(opencode.Server{URL: server.URL, Password: oc.Password}, nil)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var events atomic.Int64
	if b.Generation == oc.V2 {
		go v2.On(client).Follow(ctx, opencode.Listener{Connected: func(opencode.Connected) {}, Event: func([]byte) bool { events.Add(1); return false }})
	} else {
		go v1.On(client).Follow(ctx, func(v1.Event) { events.Add(1) })
	}

	b.Model.Play("wordy", oc.Reply{Text: strings.Repeat("word ", wordsEach)})
	var sizes []float64
	for range rounds {
		for n := range sessionsEach {
			if err := createAndDelete(server, n == 0); err != nil {
				return nil, err
			}
		}
		sizes = append(sizes, b.running(b.Wrapper).resident())
	}
	// The first fifth is left out: the heap grows to its working size.
	early, late := slices.Max(sizes[rounds/5:2*rounds/5]), slices.Max(sizes[4*rounds/5:])
	return []figure{{
		fmt.Sprintf("Memory over %d events and %d sessions", events.Load(), rounds*sessionsEach),
		fmt.Sprintf("at most %.1f MB; %.1f MB in the second fifth, %.1f MB in the last", slices.Max(sizes), early, late),
		fmt.Sprintf("under %d MB, and flat (5%%)", memoryTarget), slices.Max(sizes) < memoryTarget && late < early*1.05,
	}}, nil
}

func createAndDelete(server *oc.Server, answered bool) error {
	session, err := server.NewSession("passing")
	if err != nil {
		return err
	}
	if answered {
		err = awaitAnswer(server, session, "wordy")
	} else {
		err = addMessage(server, session, "wordy")
	}
	path := "/session/" + session
	if server.Generation == oc.V2 {
		path = "/api" + path
	}
	_, deleteErr := server.Call("DELETE", path, "")
	return errors.Join(err, deleteErr)
}

// awaitAnswer sends a session's first prompt, and waits until the model has answered it.
func awaitAnswer(server *oc.Server, session, prompt string) error {
	if err := server.Prompt(session, prompt); err != nil {
		return err
	}
	answered := func() bool {
		history, _ := server.History(session)
		return len(history) > 1 && history[len(history)-1].Completed != 0
	}
	if !oc.Poll(answered) {
		return errors.New("the model's answer did not come")
	}
	return nil
}
