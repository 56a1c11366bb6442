package run

import (
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1/runproxy"

	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/servers"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/workdir"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"

	recovery "github.com/opencode-turbo/opencode-turbo/recover"
)

const (
	// largestAttachment is what `run --attach` takes for -f.
	largestAttachment = 10 << 20
	passwordVariable1 = "OPENCODE_SERVER_PASSWORD"
)

// onOpenCode1 runs `opencode run --attach` against an `opencode serve` of our
// own, or against the server that the user has named.
//
// Each takes seconds to start, so they start together. The client's first
// request waits at the proxy's port until the server is ready.
func (r *supervisedRun) onOpenCode1(ctx context.Context) (code int, obstacle error) {
	folder, files, err := r.paths1()
	if err != nil {
		return 0, err
	}
	if err := r.open(folder); err != nil {
		return 0, err
	}
	if !r.call.On("attach") {
		r.inputs.Env = r.inputs.Env.With(passwordVariable1, cmp.Or(r.inputs.Env.Get(passwordVariable1), rand.Text()))
	}
	command := r.clientCommand1(folder)
	passInput, err := r.holdInput(command)
	if err != nil {
		return 0, err
	}
	client, err := r.startClient(command)
	if err != nil {
		return 0, err
	}
	starting, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := r.connect1(starting, folder, files); err != nil {
		return 0, err
	}
	go passInput()
	return r.serve(ctx, client), nil
}

// connect1 starts the server unless the user has named one, and puts the supervisor and the proxy on it.
func (r *supervisedRun) connect1(ctx context.Context, folder string, files []string) error {
	target, sharing := servers.RunningServer(r.Env, r.call.Value("attach"), r.call), recovery.Joined
	if r.call.On("attach") {
		r.resume += " --attach URL"
	} else {
		server, err := servers.StartHeadless(ctx, r.inputs.Env, r.binary, folder, r.call.Only("pure", "printlogs", "loglevel"), r.Stdout, r.Stderr)
		if err != nil {
			return err
		}
		r.own(server.Child)
		target, sharing = server.Server, recovery.Private
	}
	transport, err := opencode.NewClient(target, r.Log)
	if err != nil {
		return err
	}
	api := v1.On(transport)
	proxy := runproxy.New(api, target, files)
	r.turn.proxy = proxy
	r.atEnd(r.Background(proxy.Follow))
	r.turn.interrupt = func(ctx context.Context) error {
		id := r.turn.proxy.Session()
		return api.Abort(ctx, r.Snapshot().Session(id).Directory, id)
	}
	if err := r.connect(ctx, transport, sharing); err != nil || sharing != recovery.Private {
		return err
	}
	r.atEnd(func() { r.dispose(api) })
	// `run --attach` would call a broken opencode.json "Session not found".
	if _, err := api.Plugins(ctx, folder); err != nil {
		return errors.New("OpenCode cannot load its config")
	}
	return nil
}

// dispose lets plugins finish their work, as plain `run` does on its way out.
func (r *supervisedRun) dispose(api *v1.Client) {
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	if err := api.Dispose(ctx); err != nil {
		r.Log.Warn("request failed", "reason", err)
	}
}

// paths1 returns the folder that the run works in and, for a server of ours, the
// files that it attaches. Its error says why `run --attach` would not do what plain `run` does.
func (in invocation) paths1() (folder string, files []string, err error) {
	if in.call.On("attach") {
		return workdir.Remote(in.call.Value("dir")), nil, nil
	}
	if folder, err = workdir.Resolve(in.call.Value("dir")); err != nil {
		return "", nil, fmt.Errorf("--dir: %w", err)
	}
	for _, name := range in.call.Values("file") {
		path := name
		if !filepath.IsAbs(path) {
			path = filepath.Join(folder, name)
		}
		if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > largestAttachment) {
			return "", nil, fmt.Errorf("%s is a folder, a special file or over 10 MiB", name)
		}
		files = append(files, filepath.Clean(path))
	}
	return folder, files, nil
}

func (r *supervisedRun) clientCommand1(folder string) *exec.Cmd {
	attach := "--attach=http://" + r.front.Addr().String()
	command := r.command(r.call.Rewrite([]string{"attach"}, attach)...)
	command.Env = r.clientEnv()
	if !r.call.On("attach") {
		// Plain `run` has no use for a login. It finds -f files from --dir, and `run --attach` from PWD.
		command = r.command(r.call.Rewrite([]string{"dir", "username", "password"}, attach, "--dir="+folder)...)
		command.Dir, command.Env = folder, r.clientEnv().With("PWD", folder)
		// The client opens OpenCode's database, though it keeps nothing there. If it and the server
		// both create or upgrade that at once, the server dies.
		command.Env = process.Env(command.Env).With("OPENCODE_DB", ":memory:")
	}
	return command
}

// holdInput keeps a piped standard input from the client until pass. If the
// server turns out to be unusable, plain `run` still finds all of it unread.
func (r *supervisedRun) holdInput(client *exec.Cmd) (pass func(), err error) {
	if process.IsTerminal(r.Stdin) {
		client.Stdin = r.Stdin // the client reads no terminal
		return func() {}, nil
	}
	pipe, err := client.StdinPipe()
	return func() {
		_, _ = io.Copy(pipe, r.Stdin) // it fails only if the client has ended
		pipe.Close()
	}, err
}
