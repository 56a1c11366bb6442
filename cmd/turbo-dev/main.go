// Command turbo-dev holds the maintainers' tools. Run it inside the repository.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/opencode-turbo/opencode-turbo/cmd/turbo-dev/internal/cli"
	"github.com/opencode-turbo/opencode-turbo/cmd/turbo-dev/internal/release"
	"github.com/opencode-turbo/opencode-turbo/cmd/turbo-dev/internal/soak"
)

// tool is a subcommand. run gets the words after its name.
type tool struct {
	name, summary string
	run           func(args []string) error
}

// tools are those that work on every system. Linux adds more.
var tools = []tool{
	{"release", "build the files of a release", release.Main},
	{"soak", "play seeded faults around the real OpenCode", soak.Main},
}

func main() {
	for _, t := range tools {
		if len(os.Args) < 2 || os.Args[1] != t.name {
			continue
		}
		err := t.run(os.Args[2:])
		if err == nil {
			return
		}
		fmt.Fprintf(os.Stderr, "turbo-dev %s: %v\n", t.name, err)
		if errors.Is(err, cli.ErrUsage) {
			os.Exit(2)
		}
		os.Exit(1)
	}
	fmt.Fprintln(os.Stderr, "usage: go run ./cmd/turbo-dev TOOL [-h]")
	for _, t := range tools {
		fmt.Fprintf(os.Stderr, "  %-10s %s\n", t.name, t.summary)
	}
	os.Exit(2)
}
