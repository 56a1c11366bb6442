//go:build linux

// Command turbo-bench compares bare OpenCode, the wrapper and tmux, taking
// turns in one run, and prints each figure beside its target. It needs Linux,
// tmux and a quiet machine. See docs/performance.md.
package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

type bench struct{ *oc.Bed }

// figure is one row of the result.
type figure struct {
	measure, result, target string
	met                     bool
}

var parts = []struct {
	name    string
	measure func(bench) ([]figure, error)
}{
	{"echo", bench.trivialEcho},
	{"throughput", bench.throughput},
	{"subcommand", bench.subcommand},
	{"start", bench.startAndEcho},
	{"cpu", bench.cpu},
	{"recovery", bench.recovery},
	{"memory", bench.memory},
}

func main() {
	var names []string
	for _, part := range parts {
		names = append(names, part.name)
	}
	flag.Usage = func() { fmt.Fprintf(os.Stderr, "usage: go run ./cmd/turbo-bench [%s]...\n", strings.Join(names, "|")) }
	flag.Parse()
	if slices.ContainsFunc(flag.Args(), func(name string) bool { return !slices.Contains(names, name) }) {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "turbo-bench:", err)
		os.Exit(1)
	}
}

func run(only []string) error {
	tmuxVersion, err := exec.Command("tmux", "-V").Output()
	if err != nil {
		return fmt.Errorf("tmux is needed for the comparison: %w", err)
	}
	bed, err := oc.NewBed("", os.Stderr)
	if err != nil {
		return err
	}
	defer bed.Close()
	fmt.Printf("OpenCode %s, %s\n| Measure | Result | Target | |\n|---|---|---|---|\n", oc.Version(), tmuxVersion)
	for _, part := range parts {
		if len(only) > 0 && !slices.Contains(only, part.name) {
			continue
		}
		figures, err := part.measure(bench{bed})
		if err != nil {
			return fmt.Errorf("%s: %w", part.name, err)
		}
		for _, f := range figures {
			fmt.Printf("| %s | %s | %s | %s |\n", f.measure, f.result, f.target, map[bool]string{true: "met", false: "**missed**"}[f.met])
		}
	}
	return nil
}

func median(samples []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }

func millis(d time.Duration) string { return fmt.Sprintf("%.1f ms", ratio(d, time.Millisecond)) }
