package servers

import (
	"cmp"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
)

// PasswordVariable2 is where OpenCode 2 looks first for the password of a server.
const PasswordVariable2 = "OPENCODE_PASSWORD"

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
	case call.On("standalone"), serviceDisabled(env):
		return OwnServer
	}
	return SharedService
}

// serviceDisabled reads what `opencode service set disabled true` writes.
func serviceDisabled(env process.Env) bool {
	home := cmp.Or(env.Get("HOME"), env.Get("USERPROFILE"))
	folder := filepath.Join(cmp.Or(env.Get("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "opencode")
	content, _ := os.ReadFile(filepath.Join(cmp.Or(env.Get("OPENCODE_CONFIG_DIR"), folder), "service.json"))
	var service struct{ Disabled bool }
	return json.Unmarshal(content, &service) == nil && service.Disabled
}

// GivenServer2 returns the server that --server names, with the login that OpenCode 2 will use.
func GivenServer2(env process.Env, call cmdline.Call) opencode.Server {
	return opencode.Server{URL: call.Value("server"), Password: Password2(env)}
}

// Password2 returns the password that OpenCode 2 finds in env, or "".
func Password2(env process.Env) string {
	return cmp.Or(env.Get(PasswordVariable2), env.Get(passwordVariable))
}

// NewClient returns a client for the server. For one with no URL, or with that of
// the shared service, it follows the service, whose address and password may change.
func NewClient(env process.Env, server opencode.Server, log *slog.Logger) (*opencode.Client, error) {
	file := opencode.ServiceFile(env.Get)
	url := strings.Replace(strings.TrimSuffix(server.URL, "/"), "//localhost:", "//"+Loopback+":", 1)
	if service, _ := opencode.ReadService(file); url == "" || url == service.URL {
		return opencode.NewServiceClient(file, log), nil
	}
	return opencode.NewClient(server, log)
}
