package soak

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// way is what stands between the user and a failure.
type way string

const (
	plain      way = "plain"
	withPlugin way = "plugin"
	wrapped    way = "wrapper"
)

// night plays whole jobs through real terminals on OpenCode 2, the same ones in each way.
type night struct {
	shifts []shiftPlan
	ways   []way
	// atOnce is the number of shifts that are played side by side.
	atOnce int
	// patience is how long a user waits for the screen. A shift ends when the model has not been asked for silence.
	patience, silence time.Duration
	progress          io.Writer
}

// morning has the outcome of every job, by way.
type morning map[way][]outcome

func (n night) play(ctx context.Context) (morning, error) {
	dir, err := os.MkdirTemp("", "turbo-night-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	wrapper, err := oc.BuildWrapper(dir)
	if err != nil {
		return nil, err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var (
		playing sync.WaitGroup
		mu      sync.Mutex
	)
	result, places, began := morning{}, make(chan struct{}, n.atOnce), time.Now()
	for number, plan := range n.shifts {
		for _, way := range n.ways {
			if places <- struct{}{}; ctx.Err() != nil {
				<-places
				break
			}
			playing.Go(func() {
				defer func() { <-places }()
				outcomes, err := n.playUntilTyped(ctx, plan, way, wrapper)
				if err != nil {
					fail(fmt.Errorf("shift %d, %s: %w", number+1, way, err))
					return
				}
				mu.Lock()
				defer mu.Unlock()
				result[way] = append(result[way], outcomes...)
				fmt.Fprintf(n.progress, "Shift %d of %d, %s: %s finished, after %s\n", number+1, len(n.shifts), way, finishedOf(outcomes), time.Since(began).Round(time.Second))
			})
		}
	}
	playing.Wait()
	return result, context.Cause(ctx)
}

// errNotTyped is a job that did not start as it was typed. On a busy machine OpenCode's TUI at times
// drops a prompt, or sends `/goal` as plain text because it has yet to load its commands.
var errNotTyped = errors.New("the job did not start as it was typed")

// maxPlays is how often a shift is begun before errNotTyped ends the night.
const maxPlays = 8

// playUntilTyped plays a shift, and begins it anew after errNotTyped. Such a play is dropped before anything is judged.
func (n night) playUntilTyped(ctx context.Context, plan shiftPlan, way way, wrapper string) ([]outcome, error) {
	for play := 1; ; play++ {
		outcomes, err := n.playShift(ctx, plan, way, wrapper)
		if !errors.Is(err, errNotTyped) || play == maxPlays || ctx.Err() != nil {
			return outcomes, err
		}
		fmt.Fprintf(n.progress, "A shift begins anew, %s: %v\n", way, err)
	}
}

func count(outcomes []outcome, holds func(outcome) bool) (n int) {
	for _, o := range outcomes {
		if holds(o) {
			n++
		}
	}
	return n
}

// finishedOf returns such as "9 of 10": the jobs that finished, of those that could.
func finishedOf(outcomes []outcome) string {
	could := count(outcomes, outcome.couldFinish)
	return fmt.Sprint(could-count(outcomes, outcome.leftUnfinished), " of ", could)
}

// table returns the figures as Markdown, with a column for each of the ways.
func (m morning) table(ways []way) string {
	var out strings.Builder
	row := func(name string, cell func(way) string) {
		out.WriteString("| " + name)
		for _, way := range ways {
			out.WriteString(" | " + cell(way))
		}
		out.WriteString(" |\n")
	}
	counted := func(name string, holds func(outcome) bool) {
		row(name, func(w way) string { return fmt.Sprint(count(m[w], holds)) })
	}
	row("", func(w way) string { return string(w) })
	row("---", func(way) string { return "--:" })
	row("**Finished, of the jobs that could**", func(w way) string { return finishedOf(m[w]) })
	counted("**Jobs harmed**", func(o outcome) bool { return len(o.harms) > 0 })
	for _, kind := range harms {
		counted("Harm: "+string(kind), func(o outcome) bool { return slices.Contains(o.harms, kind) })
	}
	counted("**False Dones**", func(o outcome) bool { return o.falseDone })
	counted("Unfinished, and not in `turbo status`", func(o outcome) bool { return o.unlisted })
	counted("Stops that had to be pressed again", func(o outcome) bool { return o.presses > 1 })

	for _, groupOf := range []func(outcome) string{
		func(o outcome) string { return o.shape.String() },
		func(o outcome) string { return string(o.trouble) },
		func(o outcome) string { return string(o.fate) },
		func(o outcome) string { return map[bool]string{true: "running when the service was killed"}[o.crashed] },
	} {
		var groups []string
		for _, way := range ways {
			for _, o := range m[way] {
				if o.couldFinish() && groupOf(o) != "" {
					groups = append(groups, groupOf(o))
				}
			}
		}
		slices.Sort(groups)
		for _, group := range slices.Compact(groups) {
			row("Finished: "+group, func(w way) string {
				return finishedOf(slices.DeleteFunc(slices.Clone(m[w]), func(o outcome) bool { return groupOf(o) != group }))
			})
		}
	}
	return out.String()
}

// missedTargets returns an error for each target that the wrapper missed.
func (m morning) missedTargets() error {
	var missed []error
	miss := func(holds bool, format string, values ...any) {
		if holds {
			missed = append(missed, fmt.Errorf(format, values...))
		}
	}
	ours := m[wrapped]
	left, leftByPlugin := count(ours, outcome.leftUnfinished), count(m[withPlugin], outcome.leftUnfinished)
	miss(100*left > count(ours, outcome.couldFinish), "the wrapper finished %s jobs, which is under 99%%", finishedOf(ours))
	miss(m[withPlugin] != nil && 10*left > leftByPlugin, "the wrapper left %d jobs unfinished, over a tenth of the plugin's %d", left, leftByPlugin)
	wrong := count(ours, outcome.wentWrong)
	miss(wrong > 0, "%d jobs were harmed, falsely Done or missing from `turbo status`", wrong)
	return errors.Join(missed...)
}
