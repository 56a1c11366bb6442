package main

import (
	"github.com/opencode-turbo/opencode-turbo/cmd/turbo-dev/internal/bench"
	"github.com/opencode-turbo/opencode-turbo/cmd/turbo-dev/internal/platforms"
)

func init() {
	tools = append(tools,
		tool{"bench", "measure speed and memory against plain OpenCode", bench.Main},
		tool{"platforms", "play a recovery with the arm64 and Windows builds", platforms.Main},
	)
}
