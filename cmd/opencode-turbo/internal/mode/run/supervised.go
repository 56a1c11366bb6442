package run

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os/exec"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/child"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/mode/launch"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// serverPatience is how long a server may take to start and answer.
const serverPatience = 90 * time.Second

// supervisedRun is `opencode run --attach` behind an opencode.RunProxy.
type supervisedRun struct {
	*launch.Wrapper
	client *opencode.Client
	proxy  *opencode.RunProxy
	// server is nil if the user attached to one of their own.
	server *launch.Headless
}

// runSupervised returns an obstacle, with nothing read or printed, if the call cannot be supervised.
func runSupervised(ctx context.Context, system launch.System, binary string, call cmdline.Call) (code int, obstacle error) {
	starting, cancel := context.WithTimeout(ctx, serverPatience)
	defer cancel()
	var r supervisedRun
	folder, target, sharing := launch.RemoteFolder(call.Value("dir")), launch.RunningServer(system.Env, call.Value("attach"), call), recovery.Joined
	var files []string
	if !call.On("attach") {
		var err error
		if folder, files, err = runPaths(call); err != nil {
			return launch.ExitFailed, err
		}
		if r.server, err = launch.StartHeadless(starting, system.Env, binary, folder, call.Only("pure", "printlogs", "loglevel"), system.Stdout, system.Stderr); err != nil {
			return launch.ExitFailed, err
		}
		defer r.server.Stop()
		r.server.SuspendWithUs()
		target, sharing = r.server.Server, recovery.Private
	}

	r.Wrapper = launch.NewWrapper(system, "run", folder)
	defer r.Ring(r.Stderr)()
	defer r.Close()
	if r.client, obstacle = opencode.NewClient(target, r.Log); obstacle != nil {
		return launch.ExitFailed, obstacle
	}
	r.proxy = r.client.RunProxy(files)
	defer r.Supervise(r.client, sharing)()
	if err := r.awaitLink(starting); err != nil {
		return launch.ExitFailed, err
	}
	if r.server != nil {
		defer r.dispose()
		// `run --attach` would call a broken opencode.json "Session not found".
		if _, err := r.client.Plugins(starting, folder); err != nil {
			return launch.ExitFailed, errors.New("OpenCode cannot load its config")
		}
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(launch.Loopback, "0"))
	if err != nil {
		return launch.ExitFailed, err
	}
	front := &http.Server{Handler: r.proxy, ErrorLog: slog.NewLogLogger(r.Log.Handler(), slog.LevelWarn)}
	go front.Serve(listener)
	defer front.Close()

	command := r.clientCommand(binary, call, folder, listener.Addr().String())
	output := r.showProgress(command)
	client, err := child.Start(command)
	if err != nil {
		output.close()
		return launch.ExitFailed, err
	}
	code, reason := r.outcome(ctx, client)
	client.Stop()
	output.close()
	if reason != "" {
		r.Say("%s", reason)
	}
	return code, nil
}

// dispose lets plugins finish their work, as plain `run` does on its way out.
func (r *supervisedRun) dispose() {
	ctx, cancel := context.WithTimeout(context.Background(), abortPatience)
	defer cancel()
	if err := r.client.Dispose(ctx); err != nil {
		r.Log.Warn("request failed", "reason", err)
	}
}

func (r *supervisedRun) awaitLink(ctx context.Context) error {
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

func (r *supervisedRun) clientCommand(binary string, call cmdline.Call, folder, front string) *exec.Cmd {
	var at launch.Address
	at.Host, at.Port, _ = net.SplitHostPort(front)
	attach := "--attach=http://" + front
	command := exec.Command(binary, call.Rewrite([]string{"attach"}, attach)...)
	command.Env = at.Environ(r.Env)
	if r.server != nil {
		// Plain `run` has no use for a login, and finds -f files from --dir; `run --attach` from PWD.
		at.OwnPassword = r.server.At.OwnPassword
		command = exec.Command(binary, call.Rewrite([]string{"dir", "username", "password"}, attach, "--dir="+folder)...)
		command.Dir, command.Env = folder, at.Environ(r.Env).With("PWD", folder)
	}
	command.Stdin, command.Stdout, command.Stderr = r.Stdin, r.Stdout, r.Stderr
	return command
}
