// Package plugin loads the wrapper's plugins into one launch of OpenCode 1. The
// Relay carries requests to its server, and Watch hears from its TUI.
//
// The plugins' files and sockets are in a temporary folder that only the user can
// enter; on Windows the sockets are named pipes. Each plugin dials its socket before OpenCode takes a prompt. The wrapper
// accepts that one connection and removes the socket, so the agent finds nothing
// to connect to. The user's own settings and files are not touched.
package plugin

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/tailscale/hujson"
)

//go:embed *.js
var sources embed.FS

// launchVariable tells the plugins of their launch.
const launchVariable = "OPENCODE_TURBO_LAUNCH"

// Launch is the plugins of one launch of OpenCode.
type Launch struct {
	getenv func(string) string
	// variables are those that the launch adds to the environment.
	variables     map[string]string
	told          launchFacts
	stopListening []func()
}

// launchFacts is the value of launchVariable.
type launchFacts struct {
	Folder string `json:"folder"`
	// Sockets is what stands before the name of each socket.
	Sockets string `json:"sockets"`
	// Restore has the user's own value of each variable that the launch sets, or "".
	Restore  map[string]string `json:"restore"`
	RelayURL string            `json:"relayURL,omitempty"`
	HoldsRun bool              `json:"holdsRun,omitempty"`
}

// NewLaunch writes the plugins' files. getenv reads the user's environment. The caller must Close it.
func NewLaunch(getenv func(string) string) (*Launch, error) {
	folder, err := os.MkdirTemp("", "opencode-turbo-")
	if err != nil {
		return nil, err
	}
	l := &Launch{getenv: getenv, variables: map[string]string{}, told: launchFacts{Folder: folder, Sockets: socketPrefix(folder), Restore: map[string]string{launchVariable: ""}}}
	if err := os.CopyFS(folder, sources); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// Variables returns what must be added to OpenCode's environment, by name.
func (l *Launch) Variables() map[string]string {
	told, _ := json.Marshal(l.told) // it holds only strings
	l.variables[launchVariable] = string(told)
	return l.variables
}

// Close removes the plugins' files, and the sockets that were never dialled.
func (l *Launch) Close() error {
	for _, stop := range l.stopListening {
		stop()
	}
	return os.RemoveAll(l.told.Folder)
}

// set gives a variable a value that lasts until a plugin has loaded.
func (l *Launch) set(name, value string) {
	l.variables[name], l.told.Restore[name] = value, l.getenv(name)
}

// listen opens a socket, and calls serve with its first connection on a goroutine of its own.
func (l *Launch) listen(name string, serve func(io.ReadWriteCloser)) error {
	stop, err := acceptOne(l.told.Sockets+name, serve)
	if err == nil {
		l.stopListening = append(l.stopListening, stop)
	}
	return err
}

func (l *Launch) urlOf(file string) string { return fileURL(filepath.Join(l.told.Folder, file)) }

func fileURL(path string) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String()
}

// withPlugin returns settings, which are JSON with comments, with one more plugin.
// The rest stays as it was written, since OpenCode fills in {env:NAME} before it parses them.
func withPlugin(settings, pluginURL string) (hujson.Value, error) {
	if settings = strings.TrimPrefix(settings, "\ufeff"); strings.TrimSpace(settings) == "" {
		settings = "{}"
	}
	value, err := hujson.Parse([]byte(settings + "\n"))
	if err != nil {
		// The parser's own error may quote an API key.
		return value, errors.New("it is not JSON")
	}
	quoted, _ := json.Marshal(pluginURL)
	patch := fmt.Sprintf(`[{"op": "add", "path": "/plugin", "value": [%s]}]`, quoted)
	if value.Find("/plugin") != nil {
		patch = fmt.Sprintf(`[{"op": "add", "path": "/plugin/-", "value": %s}]`, quoted)
	}
	if value.Patch([]byte(patch)) != nil {
		return value, errors.New("it is not an object with a list of plugins")
	}
	return value, nil
}
