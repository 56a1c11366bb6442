package opencode2

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// This file notices the trouble of which OpenCode's events say nothing, or too little.

const (
	// activeInterval is how often the server is asked whether it still runs the turns that have not ended.
	activeInterval = 5 * time.Second
	// missesToDrop is how many such answers in a row must lack a turn. One may only be ahead of the turn's last event.
	missesToDrop = 2
)

// watchForDroppedTurns has a session read when the server no longer runs its turn, though no event has ended that.
func (a *adapter) watchForDroppedTurns(ctx context.Context) {
	underway := func() (sessions []*session) {
		for _, s := range a.sessions {
			if s.knowledge == current && s.phase == running {
				sessions = append(sessions, s)
			}
		}
		return sessions
	}
	// look is nil while no turn runs, so that an idle wrapper is not woken.
	var look <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-a.turnRuns:
			if look == nil {
				look = time.After(activeInterval)
			}
			continue
		case <-look:
		}
		var anyRuns bool
		if a.locked(func() { anyRuns = len(underway()) > 0 }); !anyRuns {
			look = nil
			continue
		}
		look = time.After(activeInterval)
		active, err := a.api.Active(ctx)
		if err != nil {
			continue
		}
		a.inOrder(func() {
			for _, s := range underway() {
				if active[s.info.ID] {
					s.missed = 0
				} else if s.missed++; s.missed >= missesToDrop {
					a.askForRead(s, s.info.Location.Directory, s.since)
				}
			}
		})
	}
}

// readMCPServers reports the MCP servers of a folder that have died since it was last called. Their
// event says only that a status has changed, and is the same for a server that has never connected.
func (a *adapter) readMCPServers(ctx context.Context, directory string) {
	statuses, err := a.api.MCPServers(ctx, directory)
	if err != nil {
		a.log.Info("the status of the MCP servers was not read", "reason", err)
		return
	}
	a.locked(func() {
		for _, name := range slices.Sorted(maps.Keys(statuses)) {
			if statuses[name] == "failed" && a.mcpServers[directory][name] == "connected" {
				a.say("", fact.ToolsLost{Directory: directory, Server: name})
			}
		}
		a.mcpServers[directory] = statuses
	})
}
