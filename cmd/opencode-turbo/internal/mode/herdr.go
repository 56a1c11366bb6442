package mode

import (
	"os"
	"runtime"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
)

// showHerdrTheAgent keeps OpenCode on the list of herdr, a multiplexer for agents.
//
// herdr finds an agent by the name of a pane's foreground process, which is ours, or else by
// HERDR_AGENT in the environment that this process was started with. So inside herdr the
// wrapper starts itself again with that variable. It returns only if it does not.
func showHerdrTheAgent(system process.System, args []string) {
	inHerdr, named := system.Env.Get("HERDR_ENV") == "1", system.Env.Get("HERDR_AGENT") != ""
	if !inHerdr || named || runtime.GOOS == "windows" { // Windows cannot replace a process
		return
	}
	if self, err := os.Executable(); err == nil {
		_, _ = system.Replace(self, args, system.Env.With("HERDR_AGENT", "opencode")) // if it fails, only the list suffers
	}
}
