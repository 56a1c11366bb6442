package run

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/mode/run/proxy2"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/servers"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/workdir"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
)

// serviceOfflineTimeout is long enough for the background service to be
// restarted or upgraded. If it is away for longer, someone has stopped it.
const serviceOfflineTimeout = 20 * time.Second

// onOpenCode2 runs `opencode run --server` against the server that plain `run` would use.
// The server comes first, because the client waits only five seconds for an answer.
func (r *supervisedRun) onOpenCode2(ctx context.Context) (code int, obstacle error) {
	if r.call.On("server") && r.call.On("standalone") {
		return 0, errors.New("--server and --standalone name different servers")
	}
	// OpenCode 2 takes its folder from PWD.
	folder, err := workdir.Resolve(r.inputs.Env.Get("PWD"))
	if err != nil {
		return 0, err
	}
	if err := r.open(folder); err != nil {
		return 0, err
	}
	starting, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	options, err := r.connect2(starting)
	if err != nil {
		return 0, err
	}
	proxy := proxy2.New(options)
	r.turn.proxy, r.turn.interrupt = proxy, proxy.Stop

	command := r.command(r.call.Rewrite([]string{"server", "standalone"}, "--server=http://"+r.front.Addr().String())...)
	command.Env, command.Stdin = r.clientEnv().With(servers.PasswordVariable2, options.Password), r.Stdin
	client, err := r.startClient(command)
	if err != nil {
		return 0, err
	}
	code = r.serve(ctx, client)
	// The client logs in before it reads its input.
	if proxy.Refused() && proxy.Session() == "" && ctx.Err() == nil {
		return 0, errors.New("the password that we gave OpenCode did not reach it, as when a launcher clears the environment")
	}
	return code, nil
}

// connect2 finds or starts the server, puts the supervisor on it, and returns what the proxy needs.
func (r *supervisedRun) connect2(ctx context.Context) (options proxy2.Options, err error) {
	options = proxy2.Options{Password: rand.Text(), Log: r.Log, Prompting: func(id string) { r.Claim(id, r.Now()) }}
	var target opencode.Server
	sharing := recovery.Shared
	switch servers.ChooseServer(r.Env, r.call) {
	case servers.SharedService:
		if err := r.ensureService(ctx); err != nil {
			return options, err
		}
		options.Environment = shellEnvironment(r.Env)
		r.turn.judge.offlineTimeout = serviceOfflineTimeout
	case servers.GivenServer:
		if target = servers.GivenServer2(r.Env, r.call); target.URL == "" {
			return options, errors.New("--server names no server")
		}
		r.resume += " --server URL"
	case servers.OwnServer:
		logs := io.Discard // as OpenCode does
		if r.call.On("printlogs") || r.Env.Get("OPENCODE_PRINT_LOGS") == "1" {
			logs = r.Stderr
		}
		server, err := servers.StartPrivate(ctx, r.Env, r.binary, r.Directory, r.call.Only("printlogs", "loglevel"), logs)
		if err != nil {
			return options, err
		}
		r.own(server.Child)
		r.resume = strings.Join(append([]string{r.resume}, r.call.Only("standalone")...), " ")
		target, sharing = server.Server, recovery.Private
	}

	options.Server = func() (opencode.Server, error) { return target, nil }
	if target.URL == "" {
		options.Server = func() (opencode.Server, error) { return opencode.ReadService(opencode.ServiceFile(r.Env.Get)) }
	}
	if options.Client, err = servers.NewClient(r.Env, target, r.Log); err != nil {
		return options, err
	}
	if options.Info, err = options.Client.Call(ctx, http.MethodGet, "/api/info", nil, nil); err != nil {
		return options, err
	}
	api, err := servers.NewClient(r.Env, target, r.Log)
	if err != nil {
		return options, err
	}
	return options, r.connect(ctx, api, sharing)
}

// shellEnvironment returns what plain `run` gives the session for its shell
// commands: the caller's environment, less OpenCode's passwords, and with this
// machine on the no-proxy list. OpenCode 2.2.5 adds that, and 2.1.2 does not.
func shellEnvironment(env process.Env) map[string]string {
	variables := map[string]string{}
	for _, entry := range env {
		if name, value, _ := strings.Cut(entry, "="); name != "" && name != passwordVariable1 && name != servers.PasswordVariable2 {
			variables[name] = value
		}
	}
	var direct []string
	for host := range strings.SplitSeq(variables["NO_PROXY"]+","+variables["no_proxy"]+",127.0.0.1,localhost,::1", ",") {
		if host = strings.TrimSpace(host); host != "" && !slices.Contains(direct, host) {
			direct = append(direct, host)
		}
	}
	variables["NO_PROXY"], variables["no_proxy"] = strings.Join(direct, ","), strings.Join(direct, ",")
	return variables
}
