// Command opencode-turbo runs OpenCode with a live status row, and resumes the
// turns that a provider failure ends. It takes OpenCode's arguments.
package main

import (
	"os"
	"runtime"
	"slices"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/mode"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/mode/detached"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/turbo"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/wiring"
	"github.com/opencode-turbo/opencode-turbo/pkg/pane"
)

func main() {
	pane.Lead()
	system, args := process.OS(), os.Args[1:]
	// The wrapper only waits and passes bytes on. With a processor to spare, Go's
	// monitor thread spins through each blocking call, which doubles its CPU time.
	// The change itself takes time, which a call that is handed through is spared.
	if isOurs := len(args) > 0 && args[0] == "turbo"; isOurs || !mode.HandsThrough(system, args) {
		runtime.GOMAXPROCS(1)
	}
	if slices.Equal(args, detached.Args) {
		os.Exit(detached.Main(wiring.UserInputs(system)))
	}
	if len(args) > 0 && args[0] == "turbo" {
		os.Exit(turbo.Main(args[1:]))
	}
	os.Exit(mode.Main(system, args))
}
