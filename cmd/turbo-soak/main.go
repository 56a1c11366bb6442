// Command turbo-soak injects seeded faults into many sessions of the real
// OpenCode at once, while scripted users interfere and the event stream breaks,
// and checks that the wrapper finishes every turn and harms none. See docs/soak.md.
package main

import (
	"flag"
	"fmt"
	"os"
)

func main() {
	var size size
	flag.Uint64Var(&size.seed, "seed", 1, "chooses the faults and what the users do")
	flag.IntVar(&size.faults, "faults", 1000, "the least number of faults to inject")
	flag.IntVar(&size.sessions, "sessions", 50, "the number of sessions that run at once")
	flag.Parse()
	if flag.NArg() > 0 || size.faults < 1 || size.sessions < 1 {
		fmt.Fprintln(os.Stderr, "turbo-soak takes no arguments, and -faults and -sessions must be at least 1")
		os.Exit(2)
	}
	result, err := soak(size, os.Stderr)
	if err != nil {
		fmt.Fprintln(os.Stderr, "turbo-soak:", err)
		os.Exit(1)
	}
	fmt.Print(result)
	if len(result.violations) > 0 {
		os.Exit(1)
	}
}
