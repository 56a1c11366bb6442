package v2

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
)

// ServiceName is what opencode.Client.Name returns for a client of the background service.
const ServiceName = "service"

// ErrNoService means that the background service has not been started, or was stopped.
var ErrNoService = errors.New("OpenCode's background service is not running")

// Service is the background service that all of a user's clients share. Each channel
// of OpenCode's builds has its own, and its own file in each of these two folders.
type Service struct {
	// StateFolder has the file in which a running service gives its address and password.
	// ConfigFolder has the service's settings.
	StateFolder, ConfigFolder string
	// Channel is such as "latest", or "prod" in Nix's builds. If it is "", the file that was written last counts.
	Channel string
}

// FindService returns the service of a channel, in the environment that getenv reads.
func FindService(getenv func(string) string, channel string) Service {
	home := getenv("HOME")
	if runtime.GOOS == "windows" {
		home = getenv("USERPROFILE")
	}
	state := cmp.Or(getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state"))
	config := cmp.Or(getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	return Service{
		StateFolder:  filepath.Join(state, "opencode"),
		ConfigFolder: cmp.Or(getenv("OPENCODE_CONFIG_DIR"), filepath.Join(config, "opencode")),
		Channel:      channel,
	}
}

// fileIn returns the path of the service's file in one of its folders.
func (s Service) fileIn(folder string) string {
	name := "service.json"
	switch s.Channel {
	case "latest", "dev", "beta", "next":
	case "":
		entries, _ := os.ReadDir(folder)
		var newest time.Time
		for _, entry := range entries {
			matches, _ := filepath.Match("service*.json", entry.Name())
			if info, err := entry.Info(); matches && err == nil && info.ModTime().After(newest) {
				name, newest = entry.Name(), info.ModTime()
			}
		}
	default:
		name = "service-" + unsafeInName().ReplaceAllString(s.Channel, "-") + ".json"
	}
	return filepath.Join(folder, name)
}

var unsafeInName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^a-zA-Z0-9._-]`) })

// File returns the path of the file that names the running service.
// `service stop` removes it, and a service that is killed leaves it behind.
func (s Service) File() string { return s.fileIn(s.StateFolder) }

// Server returns the server that File names now, which may not answer.
func (s Service) Server() (opencode.Server, error) {
	file := s.File()
	content, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return opencode.Server{}, ErrNoService
	} else if err != nil {
		return opencode.Server{}, err
	}
	var service struct{ URL, Password string }
	// The decoder's error is left out, since it may quote the password.
	if json.Unmarshal(content, &service) != nil || service.URL == "" {
		return opencode.Server{}, fmt.Errorf("%s does not name a server", file)
	}
	return opencode.Server{URL: service.URL, Password: service.Password}, nil
}

// Client returns a client that reads File for each request, and so follows the
// service across restarts and upgrades. It never starts the service. log may be nil.
func (s Service) Client(log *slog.Logger) *opencode.Client {
	return opencode.NewMovingClient(ServiceName, 2, s.Server, log)
}

// Disabled reads what `opencode service set disabled true` writes. Each client then starts a server of its own.
func (s Service) Disabled() bool {
	content, _ := os.ReadFile(s.fileIn(s.ConfigFolder))
	var settings struct{ Disabled bool }
	return json.Unmarshal(content, &settings) == nil && settings.Disabled
}

// SessionEnvironment returns what a client of the service gives its sessions for their
// shell commands: its own environment, less OpenCode's passwords, and with this machine
// on the no-proxy list. OpenCode 2.2.5 adds that, and 2.1.2 does not.
func SessionEnvironment(environ []string) map[string]string {
	variables := map[string]string{}
	for _, entry := range environ {
		if name, value, _ := strings.Cut(entry, "="); name != "" && name != "OPENCODE_SERVER_PASSWORD" && name != "OPENCODE_PASSWORD" {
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
