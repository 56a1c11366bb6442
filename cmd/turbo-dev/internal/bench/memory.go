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
	far, err := b.standIn(wrapped, "exec cat", "attach", server.URL, "--password", oc.Password)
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
	go v1.On(client).Follow(ctx, func(v1.Event) { events.Add(1) })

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
	_, err = server.Call("POST", "/session/"+session+"/message", fmt.Sprintf(`{"noReply": %t, "parts": [{"type": "text", "text": "wordy"}]}`, !answered))
	_, deleteErr := server.Call("DELETE", "/session/"+session, "")
	return errors.Join(err, deleteErr)
}
