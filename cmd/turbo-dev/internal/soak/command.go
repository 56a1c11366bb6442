// Package soak injects seeded faults into many sessions of the real
// OpenCode at once, while scripted users interfere and the event stream breaks,
// and checks that the wrapper finishes every turn and harms none. See docs/maintainers/soak.md.
package soak

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/turbo-dev/internal/cli"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// Main is `turbo-dev soak`.
func Main(args []string) error {
	plan := plan{generation: oc.V1}
	flags := cli.Flags("soak", "")
	flags.Func("opencode", "the `generation` of OpenCode, 1 or 2 (default 1)", plan.generation.Set)
	flags.Uint64Var(&plan.seed, "seed", 1, "chooses the faults and what the users do")
	flags.IntVar(&plan.faults, "faults", 1000, "the least number of faults to inject")
	flags.IntVar(&plan.sessions, "sessions", 50, "the number of sessions that run at once")
	flags.DurationVar(&plan.timeout, "timeout", 4*time.Minute, "how long a user waits for a turn before it counts as stuck")
	jobs := flags.Int("night", 0, "in place of single faults, play this many whole `jobs` in terminals, on OpenCode 2")
	ways := flags.String("ways", "plain,plugin,wrapper", "the `ways` in which the night is played")
	onlyShift := flags.Int("shift", 0, "play only the night's shift with this `number`")
	flags.Parse(args)
	if flags.NArg() > 0 || plan.faults < 1 || plan.sessions < 1 || plan.timeout <= 0 {
		return cli.Misuse("it takes only flags, and -faults, -sessions and -timeout must be above 0")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if *jobs != 0 {
		return playNight(ctx, plan.seed, *jobs, *onlyShift, *ways)
	}
	result, err := soak(ctx, plan, os.Stderr)
	if err != nil {
		return err
	}
	fmt.Print(result)
	if len(result.violations) > 0 {
		return fmt.Errorf("%d violations", len(result.violations))
	}
	return nil
}

func playNight(ctx context.Context, seed uint64, jobs, onlyShift int, ways string) error {
	if jobs < 1 {
		return cli.Misuse("-night must be above 0")
	}
	n := night{shifts: planNight(seed, jobs), atOnce: 3, patience: 90 * time.Second, silence: 30 * time.Second, progress: os.Stderr}
	if onlyShift < 0 || onlyShift > len(n.shifts) {
		return cli.Misuse("this night has %d shifts", len(n.shifts))
	}
	if onlyShift > 0 {
		n.shifts = n.shifts[onlyShift-1 : onlyShift]
	}
	for name := range strings.SplitSeq(ways, ",") {
		if !slices.Contains([]way{plain, withPlugin, wrapped}, way(name)) {
			return cli.Misuse("there is no way %q, only plain, plugin and wrapper", name)
		}
		n.ways = append(n.ways, way(name))
	}
	result, err := n.play(ctx)
	if err != nil {
		return err
	}
	fmt.Print(result.table(n.ways))
	return result.missedTargets()
}
