package run

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os/exec"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/child"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/notify"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/printed"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/servers"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/wiring"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"

	recovery "github.com/opencode-turbo/opencode-turbo/recover"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// startTimeout is how long a server may take to start and answer.
	startTimeout = 90 * time.Second
	// offlineTimeout is how long a server may be out of reach in the middle of a run.
	offlineTimeout = 2 * time.Minute
)

// supervisedRun is what both generations share of a run.
type supervisedRun struct {
	invocation
	*wiring.Wrapper
	// front is where the client finds the proxy. Its connections wait there until serve.
	front    net.Listener
	progress progress
	turn     turn
	// cleanups run last to first when the run is over.
	cleanups []func()
}

// supervised returns the exit code, or an obstacle if the call cannot be
// supervised. No prompt has then been sent, and standard input is unread.
func (in invocation) supervised(ctx context.Context) (code int, obstacle error) {
	r := &supervisedRun{invocation: in}
	defer func() {
		for _, cleanup := range slices.Backward(r.cleanups) {
			cleanup()
		}
	}()
	switch in.call.Generation {
	case cmdline.V1:
		return r.onOpenCode1(ctx)
	case cmdline.V2:
		return r.onOpenCode2(ctx)
	}
	return 0, errors.New("this version of OpenCode is newer than opencode-turbo knows")
}

func (r *supervisedRun) atEnd(cleanup func()) { r.cleanups = append(r.cleanups, cleanup) }

// open makes the wrapper for a run in folder.
func (r *supervisedRun) open(folder string) {
	r.Wrapper = wiring.NewWrapper(r.inputs, "run", folder)
	r.atEnd(r.Ring(r.Stderr))
	r.atEnd(r.Close)
	r.turn = turn{
		source: r, now: r.Now, judge: judge{deadline: r.deadline, offlineTimeout: offlineTimeout},
		cancel: r.Cancel, giveUp: r.GiveUp, flushNotices: r.Close,
		abandon: func(session status.Session, reason string) { r.Deliver(notify.Abandoned(session, reason)) },
	}
}

// listen opens the port for a proxy.
func (r *supervisedRun) listen() (err error) {
	if r.front, err = net.Listen("tcp4", net.JoinHostPort(servers.Loopback, "0")); err == nil {
		r.atEnd(func() { r.front.Close() })
	}
	return err
}

// clientEnv returns the caller's environment, with our proxy on the no-proxy list.
func (r *supervisedRun) clientEnv() process.Env {
	var front servers.Address
	front.Host, front.Port, _ = net.SplitHostPort(r.front.Addr().String())
	return front.Environ(r.inputs.Env)
}

// own makes a server of ours last as long as the run.
func (r *supervisedRun) own(server *child.Child) {
	r.atEnd(server.Stop)
	server.SuspendWithUs()
	r.turn.serverEnded = server.Ended()
}

func (r *supervisedRun) supervise(client *opencode.Client, sharing recovery.Sharing) {
	r.turn.endSupervision = sync.OnceFunc(r.Supervise(client, sharing))
	r.atEnd(r.turn.endSupervision)
}

// connect starts the supervisor, and waits until it follows the server.
func (r *supervisedRun) connect(ctx context.Context, client *opencode.Client, sharing recovery.Sharing) error {
	r.supervise(client, sharing)
	for changes := r.Changes(ctx); ; {
		select {
		case <-ctx.Done():
			return errors.New("the server did not answer in time")
		case <-changes:
		}
		switch snapshot := r.Snapshot(); snapshot.Link {
		case status.Online:
			return nil
		case status.Offline, status.Unsupported:
			return errors.New(snapshot.LinkProblem)
		}
	}
}

// startClient starts OpenCode's client, with the run's output.
func (r *supervisedRun) startClient(command *exec.Cmd) (*child.Child, error) {
	command.Stdout, command.Stderr = r.Stdout, r.Stderr
	r.progress = r.newProgress(command)
	r.atEnd(r.progress.close)
	if signal.Ignored(syscall.SIGHUP) {
		child.Isolate(command) // OpenCode 1's client ends at a closed terminal's SIGHUP, even under nohup
	}
	client, err := child.Start(command)
	if err == nil {
		r.turn.client = client
		r.atEnd(client.Stop)
	}
	return client, err
}

// serve lets the client through to the proxy, and then does as seeThrough.
func (r *supervisedRun) serve(ctx context.Context, proxy http.Handler) int {
	front := &http.Server{Handler: proxy, ErrorLog: slog.NewLogLogger(r.Log.Handler(), slog.LevelWarn)}
	go front.Serve(r.front)
	defer front.Close()
	return r.seeThrough(ctx)
}

// seeThrough sees the turn to its end, and returns the exit code.
func (r *supervisedRun) seeThrough(ctx context.Context) int {
	r.SayProblems()
	stopShowing := r.showProgress()

	end, session, err := r.turn.attend(ctx)
	r.turn.client.Stop()
	r.progress.close()
	stopShowing()
	if err != nil {
		r.Log.Warn("request failed", "reason", err)
	}
	if cutShort := end.outcome == outOfTime || end.outcome == interrupted; cutShort && end.reason != "" {
		if err != nil {
			end.reason += "; the turn could not be stopped: " + err.Error()
		} else {
			end.reason += "; the turn was stopped"
		}
	}
	session.ID = r.turn.proxy.Session()
	for _, line := range closingLines(end, session, printed.Run(r.call, session), r.Now()) {
		r.Say("%s", line)
	}
	return end.code
}
