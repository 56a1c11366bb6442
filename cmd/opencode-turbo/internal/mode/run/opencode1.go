package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"sync/atomic"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/child"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/servers"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/workdir"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1/plugin"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1/runproxy"

	recovery "github.com/opencode-turbo/opencode-turbo/recover"

	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
)

// onOpenCode1 runs plain `opencode run`, which is its own server. Our plugin relays
// to that server, and keeps the run from ending until the job is over.
func (r *supervisedRun) onOpenCode1(ctx context.Context) (code int, obstacle error) {
	if r.call.On("attach") {
		return r.attached1(ctx)
	}
	if servers.LoadsNoPlugins(r.inputs.Env, r.call) {
		return 0, errors.New("--pure leaves out the wrapper's plugin; --attach to a server brings recovery back")
	}
	folder, err := workdir.Resolve(r.call.Value("dir"))
	if err != nil {
		return 0, fmt.Errorf("--dir: %w", err)
	}
	launch, err := plugin.NewLaunch(r.inputs.Env.Get)
	if err != nil {
		return 0, err
	}
	r.atEnd(func() { launch.Close() })
	relay, err := launch.Relay(true)
	if err != nil {
		return 0, err
	}
	r.open(folder)
	command := r.command(r.call.Args...)
	command.Env, command.Stdin = r.Env.WithAll(launch.Variables()), r.Stdin
	started, err := r.startClient(command)
	if err != nil {
		return 0, err
	}
	if code, over := r.awaitPlugin(ctx, relay.Connected(), started); over {
		if ctx.Err() == nil {
			r.Say("this run had no recovery: %v", opencode.ErrNoRelay)
		}
		return code, nil
	}
	client := relay.Client(r.Log)
	r.supervise(client, recovery.Private)
	// Until its prompt the run is a plain one, which may find fault with its arguments.
	if code, over := r.awaitPlugin(ctx, relay.Prompted(), started); over {
		return code, nil
	}
	held := &heldRun{Child: started, Relay: relay, endSupervision: r.turn.endSupervision}
	r.turn.proxy, r.turn.client, r.turn.clientIsServer = held, held, true
	r.interruptWith(v1.On(client))
	return r.seeThrough(ctx), nil
}

// awaitPlugin waits for word from our plugin. If the run ends first, over is true.
func (r *supervisedRun) awaitPlugin(ctx context.Context, word <-chan struct{}, run *child.Child) (code int, over bool) {
	select {
	case <-word:
		return 0, false
	case <-run.Ended():
		r.progress.close()
		return run.Code(), true
	case <-ctx.Done():
		run.Stop()
		r.progress.close()
		r.Say("%s", endingOf(ctx))
		return endingOf(ctx).code, true
	}
}

// heldRun is a plain `run` that our plugin keeps from ending.
type heldRun struct {
	*child.Child
	*plugin.Relay
	// endSupervision comes before the run ends, which would otherwise look like a lost server.
	endSupervision func()
	succeeded      atomic.Bool
}

func (h *heldRun) Finish(succeeded bool) {
	h.endSupervision()
	h.succeeded.Store(succeeded)
	h.Relay.Finish(succeeded)
}

// Code leaves out the 1 with which plain `run` ends after any error, even one
// that did not end the turn, such as an overflow that a compaction has mended.
func (h *heldRun) Code() int {
	if code := h.Child.Code(); code != process.ExitFailed || !h.succeeded.Load() {
		return code
	}
	return 0
}

// Stop lets a run whose turn was stopped end by itself, so that the user's plugins can finish their work.
func (h *heldRun) Stop() {
	h.Relay.Finish(true) // the stop is no error to print
	endsWithin(h.Child, stopTimeout)
	h.Child.Stop()
}

// attached1 runs `opencode run --attach` behind a proxy. The server also holds
// the sessions of other clients, so the supervisor acts only for this prompt.
func (r *supervisedRun) attached1(ctx context.Context) (code int, obstacle error) {
	r.open(workdir.Remote(r.call.Value("dir")))
	target := servers.RunningServer(r.Env, r.call.Value("attach"), r.call)
	client, err := opencode.NewClient(target, r.Log)
	if err = cmp.Or(err, r.listen()); err != nil {
		return 0, err
	}
	// The client takes seconds to start. Its first request waits at the proxy's port until the supervisor is ready.
	command := r.command(r.call.Rewrite([]string{"attach"}, "--attach=http://"+r.front.Addr().String())...)
	command.Env = r.clientEnv()
	passInput, err := r.holdInput(command)
	if err != nil {
		return 0, err
	}
	if _, err := r.startClient(command); err != nil {
		return 0, err
	}
	server := v1.On(client)
	proxy := runproxy.New(server, target, func(id string) { r.Claim(id, "") })
	r.turn.proxy = proxy
	r.atEnd(r.Background(proxy.Follow))
	r.interruptWith(server)
	starting, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := r.connect(starting, client, recovery.Shared); err != nil {
		return 0, err
	}
	go passInput()
	return r.serve(ctx, proxy), nil
}

func (r *supervisedRun) interruptWith(server *v1.Client) {
	r.turn.interrupt = func(ctx context.Context) error {
		id := r.turn.proxy.Session()
		return server.Abort(ctx, r.Snapshot().Session(id).Directory, id)
	}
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
