package run

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/child"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/mode/detached"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/monitor"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/servers"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/workdir"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// headStartTimeout is how long a client that was started early may wait for the server. It gives up by itself after five seconds.
const headStartTimeout = 2 * time.Second

// onOpenCode2 runs `opencode run --server` against the server that plain `run` would use.
func (r *supervisedRun) onOpenCode2(ctx context.Context) (code int, obstacle error) {
	if r.call.On("server") && r.call.On("standalone") {
		return 0, errors.New("--server and --standalone name different servers")
	}
	// OpenCode 2 takes its folder from PWD.
	folder, err := workdir.Resolve(r.inputs.Env.Get("PWD"))
	if err != nil {
		return 0, err
	}
	r.open(folder)
	if err := r.listen(); err != nil {
		return 0, err
	}
	starting, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	password := rand.Text()
	startClient := func() (*child.Child, error) {
		command := r.command(r.call.Rewrite([]string{"server", "standalone"}, "--server=http://"+r.front.Addr().String())...)
		command.Env, command.Stdin = r.clientEnv().With(servers.PasswordVariable2, password), r.Stdin
		return r.startClient(command)
	}
	keepEarlyClient := r.startEarly(startClient)
	proxy, err := r.connect2(starting, password)
	started := keepEarlyClient()
	if err == nil && !started {
		_, err = startClient()
	}
	if err != nil {
		return 0, err
	}
	r.turn.proxy, r.turn.interrupt = proxy, proxy.Stop
	code = r.serve(ctx, proxy)
	// The client logs in before it reads its input.
	if proxy.Refused() && proxy.Session() == "" && ctx.Err() == nil {
		return 0, errors.New("the password that we gave OpenCode did not reach it, as when a launcher clears the environment")
	}
	return code, nil
}

// startEarly lets the client load while we connect, unless it has input that would be lost with it. If the server
// is slow, that client is ended before it has been answered. keep reports whether there is one, and keeps it from then on.
func (r *supervisedRun) startEarly(startClient func() (*child.Child, error)) (keep func() bool) {
	none := func() bool { return false }
	if input, err := r.Stdin.Stat(); err != nil || input.Mode()&os.ModeCharDevice == 0 {
		return none
	}
	client, err := startClient()
	if err != nil {
		return none
	}
	tooSlow := time.AfterFunc(headStartTimeout, client.Stop)
	return func() bool {
		if tooSlow.Stop() {
			return true
		}
		client.Stop()
		r.progress.close()
		return false
	}
}

// connect2 finds or starts the server, puts the supervisor on it, and returns the proxy for a client with that password.
func (r *supervisedRun) connect2(ctx context.Context, password string) (*v2.RunProxy, error) {
	options := v2.RunOptions{Password: password, Prompting: r.Claim}
	var target opencode.Server
	sharing := recovery.Shared
	kind := servers.ChooseServer(r.Env, r.call)
	switch kind {
	case servers.SharedService:
		if err := servers.EnsureService(ctx, r.System, r.binary); err != nil {
			return nil, err
		}
		r.SetEnvironment(r.Env)
		options.Environment = v2.SessionEnvironment(r.Env)
	case servers.GivenServer:
		if target = servers.GivenServer2(r.Env, r.call); target.URL == "" {
			return nil, errors.New("--server names no server")
		}
	case servers.OwnServer:
		logs := io.Discard // as OpenCode does
		if r.call.On("printlogs") || r.Env.Get("OPENCODE_PRINT_LOGS") == "1" {
			logs = r.Stderr
		}
		server, err := servers.StartPrivate(ctx, r.Env, r.binary, r.Directory, r.call.Only("printlogs", "loglevel"), logs)
		if err != nil {
			return nil, err
		}
		r.own(server.Child)
		target, sharing = server.Server, recovery.Private
	}

	if sharing == recovery.Shared {
		r.atEnd(func() { r.handOver(target) })
	}

	// Each follows the events on a connection of its own.
	forProxy, err := servers.NewClient(r.Env, target, r.Log)
	if err != nil {
		return nil, err
	}
	forSupervisor, err := servers.NewClient(r.Env, target, r.Log)
	if err != nil {
		return nil, err
	}
	proxy, err := v2.On(forProxy).NewRunProxy(ctx, options)
	if err != nil {
		return nil, err
	}
	if kind == servers.SharedService {
		r.keepService(proxy)
	}
	return proxy, r.connect(ctx, forSupervisor, sharing)
}

// keepService starts the background service again if it is killed, and ends the run if it stays away.
func (r *supervisedRun) keepService(proxy *v2.RunProxy) {
	gone := make(chan struct{})
	r.turn.serverEnded = gone
	r.atEnd(r.Background(func(ctx context.Context) {
		for restart := r.ServiceRestarter(); monitor.AwaitDeadServer(ctx, r.States()); {
			if err := restart(ctx, proxy.Session()); err != nil && ctx.Err() == nil {
				r.Say("OpenCode's background service is gone, and was not started again: %v", err)
				close(gone)
				return
			}
		}
	}))
}

// handOver leaves a job that is Done to a detached process while a command of its own
// still runs in the server. The end of that command wakes the model, whose turn may fail.
func (r *supervisedRun) handOver(server opencode.Server) {
	settings := r.Settings().Recover
	if r.turn.proxy == nil || !settings.Enabled || !settings.AfterExit {
		return
	}
	if session := r.Snapshot().Session(r.turn.proxy.Session()); session.State == status.Done && detached.GoesOn(session) && !session.Following {
		if _, err := detached.NewWork(server, []status.Session{session}, nil).Start(r.Env); err != nil {
			r.Log.Warn("the job was not handed over", "reason", err)
		}
	}
}
