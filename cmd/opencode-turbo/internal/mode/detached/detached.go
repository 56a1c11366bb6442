// Package detached supervises turns after their TUI has gone. On OpenCode 2 a turn
// lives in the server and outlasts its terminal, so a small process of ours stays
// with it, and exits when the turn has ended or the server has stopped.
// `turbo resume` starts the same process, with a server of its own if need be.
package detached

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/child"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/monitor"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/servers"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/wiring"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/redact"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// jobFormat is the version of job. The TUI of an earlier release may start this release's executable.
	jobFormat = 1
	// endDelay is how long the turns must have been over. It lets the last notice settle.
	endDelay = 3 * time.Second
	// loadTimeout is how long a server that answers may take to give a session. One that was deleted never is.
	loadTimeout = 45 * time.Second
)

// Args are the arguments that make the wrapper's executable call Main.
var Args = []string{"turbo", "detached"}

// Work is what the process is to do.
type Work struct {
	// Server has no URL for the background service.
	Server opencode.Server
	// Private, if set, stands in for Server.
	Private *PrivateServer
	Turns   []status.Turn
	// Known has, by session, what the wrapper that left a turn knew of it.
	Known map[string]Known
	// KeepEnvironment means that the process's environment is not the turns' own, which the service still has.
	KeepEnvironment bool
}

// job goes through a pipe, since it may hold a password.
type job struct {
	Format int
	Work
	// Copy is the executable, if that is a copy made for this process alone.
	Copy string
}

// NewWork returns the work for jobs that go on in a running server, and for what has been sent
// there that may yet begin a job.
func NewWork(server opencode.Server, sessions []status.Session, sent []status.Turn) Work {
	work := Work{Server: server, Known: map[string]Known{}}
	for _, session := range sessions {
		work.Turns = append(work.Turns, session.Handover())
		work.Known[session.ID] = Known{Name: redact.Name(session.Title, session.PromptText), SubagentIDs: session.SubagentIDs}
	}
	for _, turn := range sent {
		if _, handedOver := work.Known[turn.SessionID]; !handedOver {
			work.Turns = append(work.Turns, turn)
		}
	}
	return work
}

// Input returns the standard input for a process that someone else starts with Args, or nil if there is nothing to do.
func (w Work) Input() []byte {
	if len(w.Turns) == 0 {
		return nil
	}
	input, _ := json.Marshal(job{Format: jobFormat, Work: w}) // plain values always have an encoding
	return input
}

// Start starts the process, and returns a channel that is closed when it has ended.
func (w Work) Start(env process.Env) (<-chan struct{}, error) {
	self, copied, err := executable()
	if err != nil {
		return nil, err
	}
	work := job{Format: jobFormat, Work: w}
	if copied {
		work.Copy = self
	}
	command := exec.Command(self, Args...)
	command.Env = env
	child.Detach(command)
	input, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	err = errors.Join(json.NewEncoder(input).Encode(work), input.Close())
	ended := make(chan struct{})
	go func() {
		_ = command.Wait() // it says in the log what went wrong
		close(ended)
	}()
	return ended, err
}

func (w Work) onService() bool { return w.Private == nil && w.Server.URL == "" }

// supervise follows the work's server until stop.
func (w Work) supervise(wrapper *wiring.Wrapper) (stop func(), err error) {
	if w.Private != nil {
		return w.Private.supervise(wrapper)
	}
	client, err := servers.NewClient(wrapper.Env, w.Server, wrapper.Log)
	if err != nil {
		return nil, err
	}
	if w.onService() && !w.KeepEnvironment {
		wrapper.SetEnvironment(wrapper.Env)
	}
	return wrapper.Supervise(client, recovery.Shared), nil
}

// Main is the detached process.
func Main(inputs wiring.Inputs) int {
	var work job
	if process.IsTerminal(inputs.Stdin) || json.NewDecoder(inputs.Stdin).Decode(&work) != nil || work.Format != jobFormat {
		inputs.Say("`turbo detached` is only for the wrapper's own use; see `opencode-turbo turbo watch`")
		return process.ExitUsage
	}
	if work.Copy != "" {
		defer os.Remove(work.Copy)
	}
	w := wiring.NewWrapper(inputs, "detached", "")
	defer w.Close()
	for _, turn := range work.Turns {
		w.TakeOver(turn)
	}
	stop, err := work.supervise(w)
	if err != nil {
		w.Log.Error("recovery is off", "reason", err)
		return process.ExitFailed
	}
	defer stop()

	ctx, end := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer end()
	unread := newUnreadJobs(work.Work)
	defer w.Background(func(watching context.Context) {
		for restart := w.ServiceRestarter(); monitor.AwaitDeadServer(watching, w.States()); {
			if !work.onService() || restart(watching, unread.withSubagents()...) != nil {
				w.Abandon(append(monitor.OwnTurns(w.Snapshot()), unread.list()...), "OpenCode's server is gone")
				end()
				return
			}
		}
	})()
	awaitEnd(ctx, w.States(), unread)
	w.RecordOutdated(work.Turns)
	w.Log.Info("the detached process ends")
	return 0
}

// GoesOn reports whether a job of ours still needs a wrapper. One that is Done
// does while a command runs in the background, whose end wakes the model.
func GoesOn(s status.Session) bool {
	return !s.Foreign && (s.State.InTurn() || s.State == status.Done && len(s.Tools) > 0)
}

// awaitEnd returns when none of the turns goes on. A new prompt from another
// client is not ours to recover, so it counts as an end.
func awaitEnd(ctx context.Context, source status.Source, unread *unreadJobs) {
	var ended, loading <-chan time.Time
	for changes := source.Changes(ctx); ctx.Err() == nil; monitor.Pause(ctx, time.Second) {
		over := false
		select {
		case <-changes:
		case <-loading:
			unread.drop(func(status.Session) bool { return true })
		case <-ended:
			over = true
		case <-ctx.Done():
		}
		snapshot := source.Snapshot()
		unread.drop(func(s status.Session) bool { return snapshot.Session(s.ID).State != status.Ready })
		if !monitor.ServerAnswers(snapshot) {
			loading = nil // a restart of the service may take longer
		} else if loading == nil {
			loading = time.After(loadTimeout)
		}
		switch {
		case len(unread.list()) > 0 || slices.ContainsFunc(snapshot.Sessions, GoesOn):
			ended = nil
		case over:
			return
		case ended == nil:
			ended = time.After(endDelay)
		}
	}
}
