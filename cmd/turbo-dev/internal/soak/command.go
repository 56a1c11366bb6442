// Package soak injects seeded faults into many sessions of the real
// OpenCode at once, while scripted users interfere and the event stream breaks,
// and checks that the wrapper finishes every turn and harms none. See docs/soak.md.
package soak

import (
	"context"
	"fmt"
	"os"
	"os/signal"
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
	flags.Parse(args)
	if flags.NArg() > 0 || plan.faults < 1 || plan.sessions < 1 || plan.timeout <= 0 {
		return cli.Misuse("it takes only flags, and -faults, -sessions and -timeout must be above 0")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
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
