//go:build linux

package bench

import (
	"fmt"
	"slices"
	"strings"
	"time"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// memoryTarget is for all the wrapper's processes together, in MB.
const memoryTarget = 22

// stream measures the wrapper's processes against OpenCode's, the service included, over several long answers.
func (b bench) stream() ([]figure, error) {
	t, err := b.openWrapped()
	if err != nil {
		return nil, err
	}
	defer t.close()
	var shares []float64
	for round := range 5 {
		share, err := t.streamOnce(round, 100)
		if err != nil {
			return nil, err
		}
		shares = append(shares, share)
	}
	share, megabytes := median(shares), b.running(b.Wrapper).resident()
	return []figure{
		{"CPU while a model streams", fmt.Sprintf("%.1f%% of OpenCode's (%.1f%% to %.1f%%)", share, slices.Min(shares), slices.Max(shares)), "under 4%", share < 4},
		{"Memory after those streams", fmt.Sprintf("%.1f MB", megabytes), fmt.Sprintf("under %d MB", memoryTarget), megabytes < memoryTarget},
	}, nil
}

// idle measures the wrapper after a turn has ended.
func (b bench) idle() ([]figure, error) {
	const idleTime = 130 * time.Second // Go collects garbage every two minutes, needed or not
	t, err := b.openWrapped()
	if err != nil {
		return nil, err
	}
	defer t.close()
	if _, err := t.streamOnce(0, 10); err != nil {
		return nil, err
	}
	time.Sleep(5 * time.Second)
	own := b.running(b.Wrapper)
	before := own.cpu()
	time.Sleep(idleTime)
	share := 100 * ratio(own.cpu()-before, idleTime)
	return []figure{{"CPU while idle", fmt.Sprintf("%.3f%% of a core", share), "under 0.01%", share < 0.01}}, nil
}

func (b bench) openWrapped() (*tui, error) {
	if err := b.warmUp(); err != nil {
		return nil, err
	}
	defer time.Sleep(3 * time.Second) // it goes on loading behind its prompt
	return b.openTUI(wrapped)
}

// streamOnce has the model write so many lines at 100 words a second, and returns the wrapper's CPU time in percent of OpenCode's.
func (t *tui) streamOnce(round, lines int) (float64, error) {
	b, prompt := t.bench, fmt.Sprint("stream number", round)
	start, end := fmt.Sprint("START-", round), fmt.Sprint("END-", round)
	text := strings.Repeat(start+" words of a long answer, as a fast model writes them.\n\n ", lines) + end
	b.Model.Play("stream", oc.Reply{Text: text, Pace: 10 * time.Millisecond})
	t.Type(prompt)
	t.Shows(prompt)
	t.Type("\r")
	t.Shows(start)
	own, opencode := b.running(b.Wrapper), b.running(b.OpenCode)
	ownBefore, opencodeBefore := own.cpu(), opencode.cpu()
	if !t.Shows(end) {
		return 0, fmt.Errorf("the answer did not end:\n%s", t.Screen())
	}
	defer time.Sleep(time.Second)
	return 100 * ratio(own.cpu()-ownBefore, opencode.cpu()-opencodeBefore), nil
}
