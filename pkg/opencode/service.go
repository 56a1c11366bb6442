package opencode

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
)

// ErrNoService means that OpenCode 2's background service has not been started, or was stopped.
var ErrNoService = errors.New("OpenCode's background service is not running")

// ServiceFile returns the path of the file in which OpenCode 2's background
// service gives its address and password, in the environment that getenv reads.
func ServiceFile(getenv func(string) string) string {
	home := getenv("HOME")
	if runtime.GOOS == "windows" {
		home = getenv("USERPROFILE")
	}
	state := cmp.Or(getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state"))
	return filepath.Join(state, "opencode", "service.json")
}

// ReadService returns the server that a ServiceFile names now. The file is left
// behind when the service is killed, so the server may not answer.
func ReadService(file string) (Server, error) {
	content, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return Server{}, ErrNoService
	} else if err != nil {
		return Server{}, err
	}
	var service struct{ URL, Password string }
	// The decoder's error is left out, since it may quote the password.
	if json.Unmarshal(content, &service) != nil || service.URL == "" {
		return Server{}, fmt.Errorf("%s does not name a server", file)
	}
	return Server{URL: service.URL, Password: service.Password}, nil
}

// NewServiceClient returns a client for the background service that a ServiceFile
// names. It reads the file for each request, so it follows the service across
// restarts and upgrades. It never starts the service. log may be nil.
func NewServiceClient(file string, log *slog.Logger) *Client {
	client := NewMovingClient("service", func() (Server, error) { return ReadService(file) }, log)
	client.generation.Store(2)
	return client
}
