package detached

import (
	"context"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/monitor"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/servers"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/wiring"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// serverStartTimeout is how long a private server may take to start.
	serverStartTimeout = 90 * time.Second
	// answerDelay is how long a permission or a question stays open in a private server. A plugin may answer it.
	answerDelay = 3 * time.Second
)

// PrivateServer is a server for the process to start, which ends with it.
type PrivateServer struct {
	Binary     string
	Generation cmdline.Generation
	Folder     string
}

// supervise starts the server and follows it until stop.
func (p PrivateServer) supervise(w *wiring.Wrapper) (stop func(), err error) {
	ctx, cancel := context.WithTimeout(context.Background(), serverStartTimeout)
	defer cancel()
	server, err := servers.StartOwnServer(ctx, w.Env, p.Binary, p.Generation, p.Folder, w.Log)
	if err != nil {
		return nil, err
	}
	stopSupervising := w.Supervise(server.Client, recovery.Private)
	stopGivingUp := w.Background(func(ctx context.Context) { giveUpUnanswered(ctx, w, w.GiveUp) })
	return func() {
		stopGivingUp()
		stopSupervising()
		server.Stop()
	}, nil
}

// giveUpUnanswered ends each turn that waits for the user, who cannot reach a private server. It would wait for ever.
func giveUpUnanswered(ctx context.Context, source status.Source, giveUp func(sessionID, cause string)) {
	for changes := source.Changes(ctx); ctx.Err() == nil; <-changes {
		asked := map[string]string{}
		for _, session := range source.Snapshot().Sessions {
			if session.State == status.NeedsYou {
				asked[session.ID] = session.Cause
			}
		}
		monitor.Pause(ctx, answerDelay)
		for _, session := range source.Snapshot().Sessions {
			if cause, ok := asked[session.ID]; ok && session.State == status.NeedsYou && session.Cause == cause {
				giveUp(session.ID, "nobody was there to answer: "+session.SafeCause)
			}
		}
	}
}
