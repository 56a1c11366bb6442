//go:build linux

// Package bench compares plain OpenCode of both generations, the wrapper and
// tmux, taking turns in one run, and prints each figure beside its target. It needs
// Linux, tmux and a quiet machine. See docs/maintainers/performance.md.
package bench

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/turbo-dev/internal/cli"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

type bench struct{ *oc.Bed }

// figure is one row of the result.
type figure struct {
	measure, result, target string
	met                     bool
}

// parts are measured on each of their generations. Those that run no OpenCode have one.
var parts = []struct {
	name        string
	generations []oc.Generation
	measure     func(bench) ([]figure, error)
}{
	{"echo", first, bench.trivialEcho},
	{"throughput", first, bench.throughput},
	{"subcommand", first, bench.subcommand},
	{"commands", first, bench.commands},
	{"start", both, bench.startAndEcho},
	{"run", both, bench.run},
	{"serve", both, bench.serve},
	{"stream", both, bench.stream},
	{"idle", both, bench.idle},
	{"fallback", both, bench.fallback},
	{"recovery", both, bench.recovery},
	{"memory", both, bench.memory},
}

var first, both = []oc.Generation{oc.V1}, []oc.Generation{oc.V1, oc.V2}

// Main is `turbo-dev bench`.
func Main(args []string) error {
	var names []string
	for _, part := range parts {
		names = append(names, part.name)
	}
	var generation oc.Generation
	flags := cli.Flags("bench", "["+strings.Join(names, "|")+"]...")
	flags.Func("opencode", "measure only this `generation`, 1 or 2", generation.Set)
	flags.Parse(args)
	for _, name := range flags.Args() {
		if !slices.Contains(names, name) {
			return cli.Misuse("there is no part %q, only %s", name, strings.Join(names, ", "))
		}
	}
	return measure(flags.Args(), generation)
}

// measure prints the figures of the named parts, or of all, on one generation, or on both if that is 0.
func measure(only []string, onlyGeneration oc.Generation) error {
	tmuxVersion, err := exec.Command("tmux", "-V").Output()
	if err != nil {
		return fmt.Errorf("tmux is needed for the comparison: %w", err)
	}
	dir, err := os.MkdirTemp("", "turbo-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	wrapper, err := oc.BuildWrapper(dir)
	if err != nil {
		return err
	}
	fmt.Printf("OpenCode %s and %s, %s\n| Measure | Result | Target | |\n|---|---|---|---|\n", oc.V1.Version(), oc.V2.Version(), tmuxVersion)
	for _, part := range parts {
		for _, generation := range part.generations {
			if len(only) > 0 && !slices.Contains(only, part.name) || onlyGeneration != 0 && generation != onlyGeneration {
				continue
			}
			// Each part has a home of its own, so that none inherits another's sessions or service.
			bed, err := generation.NewBed(wrapper, os.Stderr)
			if err != nil {
				return err
			}
			figures, err := part.measure(bench{bed})
			bed.Close()
			if err != nil {
				return fmt.Errorf("%s on %s: %w", part.name, generation, err)
			}
			for _, f := range figures {
				if len(part.generations) > 1 {
					f.measure += fmt.Sprintf(", OpenCode %d", generation)
				}
				fmt.Printf("| %s | %s | %s | %s |\n", f.measure, f.result, f.target, map[bool]string{true: "met", false: "**missed**"}[f.met])
			}
		}
	}
	return nil
}

func median[T cmp.Ordered](samples []T) T {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }

func millis(d time.Duration) string { return fmt.Sprintf("%.1f ms", ratio(d, time.Millisecond)) }
