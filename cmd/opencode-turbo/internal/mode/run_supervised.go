package mode

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/child"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// serverPatience is how long a server may take to start and answer.
const serverPatience = 90 * time.Second

// supervisedRun is `opencode run --attach` behind an opencode.RunProxy.
type supervisedRun struct {
	*wrapper
	client *opencode.Client
	proxy  *opencode.RunProxy
	// server is nil if the user attached to one of their own.
	server *Headless
}

// runSupervised returns an obstacle, with nothing read or printed, if the call cannot be supervised.
func runSupervised(ctx context.Context, binary string, call cmdline.Call) (code int, obstacle error) {
	starting, cancel := context.WithTimeout(ctx, serverPatience)
	defer cancel()
	var r supervisedRun
	folder, target, sharing := remoteFolder(call.Value("dir")), runningServer(call.Value("attach"), call), recovery.Joined
	var files []string
	if !call.On("attach") {
		var err error
		if folder, files, err = runPaths(call); err != nil {
			return exitFailed, err
		}
		if r.server, err = StartHeadless(starting, binary, folder, call.Only("pure", "printlogs", "loglevel"), os.Stdout, os.Stderr); err != nil {
			return exitFailed, err
		}
		defer r.server.Stop()
		r.server.SuspendWithUs()
		target, sharing = r.server.Server, recovery.Private
	}

	r.wrapper = newWrapper("run", folder)
	defer r.ring(os.Stderr)()
	defer r.close()
	if r.client, obstacle = opencode.NewClient(target, r.log); obstacle != nil {
		return exitFailed, obstacle
	}
	r.proxy = r.client.RunProxy(files)
	defer r.supervise(r.client, sharing)()
	if err := r.awaitLink(starting); err != nil {
		return exitFailed, err
	}
	if r.server != nil {
		defer r.dispose()
		// `run --attach` would call a broken opencode.json "Session not found".
		if _, err := r.client.Plugins(starting, folder); err != nil {
			return exitFailed, errors.New("OpenCode cannot load its config")
		}
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, "0"))
	if err != nil {
		return exitFailed, err
	}
	front := &http.Server{Handler: r.proxy, ErrorLog: slog.NewLogLogger(r.log.Handler(), slog.LevelWarn)}
	go front.Serve(listener)
	defer front.Close()

	command := r.clientCommand(binary, call, folder, listener.Addr().String())
	output := r.showProgress(command)
	client, err := child.Start(command)
	if err != nil {
		output.close()
		return exitFailed, err
	}
	code, reason := r.outcome(ctx, client)
	client.Stop()
	output.close()
	if reason != "" {
		Say("%s", reason)
	}
	return code, nil
}

// dispose lets plugins finish their work, as plain `run` does on its way out.
func (r *supervisedRun) dispose() {
	ctx, cancel := context.WithTimeout(context.Background(), abortPatience)
	defer cancel()
	if err := r.client.Dispose(ctx); err != nil {
		r.log.Warn("request failed", "reason", err)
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
	var at address
	at.host, at.port, _ = net.SplitHostPort(front)
	attach := "--attach=http://" + front
	command := exec.Command(binary, call.Rewrite([]string{"attach"}, attach)...)
	command.Env = at.environ()
	if r.server != nil {
		// Plain `run` has no use for a login, and finds -f files from --dir; `run --attach` from PWD.
		at.ownPassword = r.server.at.ownPassword
		command = exec.Command(binary, call.Rewrite([]string{"dir", "username", "password"}, attach, "--dir="+folder)...)
		command.Dir, command.Env = folder, setenv(at.environ(), "PWD", folder)
	}
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	return command
}
