// Command turbo-soak injects seeded faults into many sessions of the real
// OpenCode at once, while scripted users interfere and the event stream breaks,
// and checks that the wrapper finishes every turn and harms none. See docs/soak.md.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"time"
)

func main() {
	var plan plan
	flag.IntVar((*int)(&plan.generation), "opencode", 1, "the generation of OpenCode, 1 or 2")
	flag.Uint64Var(&plan.seed, "seed", 1, "chooses the faults and what the users do")
	flag.IntVar(&plan.faults, "faults", 1000, "the least number of faults to inject")
	flag.IntVar(&plan.sessions, "sessions", 50, "the number of sessions that run at once")
	flag.DurationVar(&plan.timeout, "timeout", 4*time.Minute, "how long a user waits for a turn before it counts as stuck")
	flag.Parse()
	if flag.NArg() > 0 || plan.faults < 1 || plan.sessions < 1 || plan.timeout <= 0 || plan.generation < 1 || plan.generation > 2 {
		fmt.Fprintln(os.Stderr, "turbo-soak takes no arguments; -opencode must be 1 or 2, and -faults, -sessions and -timeout above 0")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	result, err := soak(ctx, plan, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "turbo-soak:", err)
		os.Exit(1)
	}
	fmt.Print(result)
	if len(result.violations) > 0 {
		os.Exit(1)
	}
}
