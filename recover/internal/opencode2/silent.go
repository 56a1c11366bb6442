package opencode2

import (
	"context"
	"time"

	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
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
	for ticks := time.Tick(activeInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		var anyRuns bool
		if a.locked(func() { anyRuns = len(underway()) > 0 }); !anyRuns {
			continue
		}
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

// mcpServer names one of a folder's MCP servers.
type mcpServer struct{ directory, name string }

// toolsChanged comes when an MCP server's tools arrive or go. It does not come for one that never connects.
func (st *State) toolsChanged(e *v2.Event, _ time.Time) {
	st.hadTools[mcpServer{e.Location.Directory, e.Data.Server}] = true
}

// reportIfDead reads the status of an MCP server, since its event says only that this has changed.
func (a *adapter) reportIfDead(ctx context.Context, server mcpServer) {
	failed, err := a.api.MCPServerFailed(ctx, server.directory, server.name)
	if err != nil {
		a.log.Info("the status of an MCP server was not read", "reason", err)
	}
	if failed {
		a.locked(func() { a.say("", fact.ToolsLost{Directory: server.directory, Server: server.name}) })
	}
}
