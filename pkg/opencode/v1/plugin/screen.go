package plugin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// tuiSettingsVariable names a file of settings for the TUI, which it reads beside the user's others.
const tuiSettingsVariable = "OPENCODE_TUI_CONFIG"

// Watcher hears from the TUI. Its functions are called in order, on one goroutine.
type Watcher struct {
	// Shown gets the session that is on screen, or "" for none, whenever that changes.
	Shown func(sessionID string)
	// Leaving, if set, is called when the TUI is about to end. Until it returns,
	// or for five seconds, a TUI that is its own server does not stop its turns.
	Leaving func()
}

// Watch adds the TUI's plugin to the launch.
func (l *Launch) Watch(watcher Watcher) error {
	own, err := readTUISettings(l.getenv(tuiSettingsVariable))
	if err != nil {
		return err
	}
	settings, err := withPlugin(own, l.urlOf("screen.js"))
	if err != nil {
		return fmt.Errorf("%s: %w", tuiSettingsVariable, err)
	}
	file := filepath.Join(l.told.Folder, "tui.json")
	if err := errors.Join(os.WriteFile(file, settings.Pack(), 0o600), l.listen("screen", watcher.serve)); err != nil {
		return err
	}
	l.set(tuiSettingsVariable, file)
	return nil
}

// readTUISettings returns the user's own file of that kind, if there is one, fit for another folder.
func readTUISettings(file string) (string, error) {
	content, err := os.ReadFile(file)
	if file == "" || errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	folder, absErr := filepath.Abs(filepath.Dir(file))
	quoted, _ := json.Marshal(filepath.ToSlash(folder))
	// The paths of plugins, of sounds and in {file:PATH} start from the file's folder.
	relative := regexp.MustCompile(`("|\{file:)(\.\.?/)`)
	escaped := strings.ReplaceAll(string(quoted[1:len(quoted)-1]), "$", "$$")
	return relative.ReplaceAllString(string(content), "${1}"+escaped+"/${2}"), errors.Join(err, absErr)
}

// serve reads lines such as {"kind": "shown", "session": ID}, and answers {"kind": "leaving"} with any line.
func (w Watcher) serve(connection io.ReadWriteCloser) {
	defer connection.Close()
	for lines := json.NewDecoder(connection); ; {
		var report struct{ Kind, Session string }
		if lines.Decode(&report) != nil {
			return
		}
		switch report.Kind {
		case "shown":
			w.Shown(report.Session)
		case "leaving":
			if w.Leaving != nil {
				w.Leaving()
			}
			fmt.Fprintln(connection, "{}")
		}
	}
}
