package servers

import (
	"cmp"
	"log/slog"
	"strings"
	"sync"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/locate"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
)

// PasswordVariable2 is where OpenCode 2 looks first for the password of a server.
const PasswordVariable2 = "OPENCODE_PASSWORD"

// channel is that of the OpenCode which the wrapper runs, or "" if that cannot be told.
var channel = sync.OnceValue(func() string {
	program, err := locate.Find()
	if err != nil {
		return ""
	}
	return program.Channel()
})

// Service returns the background service of the OpenCode that the wrapper runs.
func Service(env process.Env) v2.Service { return v2.FindService(env.Get, channel()) }

// ServerKind says which server a call of OpenCode 2 uses.
type ServerKind int

const (
	// SharedService is the background service, which holds the sessions of all the user's clients.
	SharedService ServerKind = iota
	// GivenServer is the one that --server names.
	GivenServer
	// OwnServer is a private one, for --standalone or when the service is disabled.
	OwnServer
)

// ChooseServer makes the choice that OpenCode 2 will make.
func ChooseServer(env process.Env, call cmdline.Call) ServerKind {
	switch {
	case call.On("server"):
		return GivenServer
	case call.On("standalone"), Service(env).Disabled():
		return OwnServer
	}
	return SharedService
}

// GivenServer2 returns the server that --server names, with the login that OpenCode 2 will use.
func GivenServer2(env process.Env, call cmdline.Call) opencode.Server {
	return opencode.Server{URL: call.Value("server"), Password: Password2(env)}
}

// At returns the server at url, with the login that a client of that generation finds in env.
func At(env process.Env, url string, generation cmdline.Generation) opencode.Server {
	if generation == cmdline.V1 {
		return RunningServer(env, url, cmdline.Call{})
	}
	return opencode.Server{URL: url, Password: Password2(env)}
}

// Password2 returns the password that OpenCode 2 finds in env, or "".
func Password2(env process.Env) string {
	return cmp.Or(env.Get(PasswordVariable2), env.Get(passwordVariable))
}

// NewClient returns a client for the server. For one with no URL, or with that of
// the shared service, it follows the service, whose address and password may change.
func NewClient(env process.Env, server opencode.Server, log *slog.Logger) (*opencode.Client, error) {
	service := Service(env)
	url := strings.Replace(strings.TrimSuffix(server.URL, "/"), "//localhost:", "//"+Loopback+":", 1)
	if running, _ := service.Server(); url == "" || url == running.URL {
		return service.Client(log), nil
	}
	return opencode.NewClient(server, log)
}
