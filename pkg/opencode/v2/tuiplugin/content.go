package tuiplugin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tailscale/hujson"
)

// Variable holds settings that the TUI lays over those of the user's cli.json.
const Variable = "OPENCODE_CLI_CONFIG_CONTENT"

// settings are the TUI's, by key. All but the list of plugins pass through unread.
type settings map[string]json.RawMessage

// contentWith returns the value of Variable that adds the plugin in folder to the user's
// own. A list in the variable replaces the list in the file, so that one is carried over.
func contentWith(folder string, options Options) (string, error) {
	content := parseSettings([]byte(options.Content))
	plugins := parseList(content["plugins"])
	if _, given := content["plugins"]; !given {
		plugins = pluginsIn(options.ConfigDir)
	}
	ours, err := json.Marshal(folder)
	if err != nil {
		return "", err
	}
	// Ours comes last, so that an entry such as "-*" does not turn it off.
	if content["plugins"], err = json.Marshal(append(plugins, ours)); err != nil {
		return "", err
	}
	text, err := json.Marshal(content)
	return string(text), err
}

// pluginsIn returns the list of plugins that the TUI will find in a config folder.
func pluginsIn(configDir string) []json.RawMessage {
	file, err := os.ReadFile(filepath.Join(configDir, "cli.json"))
	if errors.Is(err, fs.ErrNotExist) {
		file, _ = os.ReadFile(filepath.Join(configDir, "tui.json")) // most users have none
		return migratedPlugins(parseSettings(file))
	}
	return parseList(parseSettings(file)["plugins"])
}

// migratedPlugins returns the list that the TUI makes from OpenCode 1's tui.json
// when it starts with no cli.json. It writes that file too late for us to read.
func migratedPlugins(old settings) []json.RawMessage {
	plugins := parseList(old["plugin"])
	for i, plugin := range plugins {
		if pair := parseList(plugin); len(pair) == 2 {
			plugins[i] = fmt.Appendf(nil, `{"package":%s,"options":%s}`, pair[0], pair[1])
		}
	}
	enabled := parseSettings(old["plugin_enabled"])
	for _, id := range slices.Sorted(maps.Keys(enabled)) {
		if string(enabled[id]) == "false" {
			id = "-" + id
		}
		entry, _ := json.Marshal(id) // a string cannot fail
		plugins = append(plugins, entry)
	}
	return plugins
}

// parseList returns the elements of a JSON array, and none for any other value.
func parseList(value json.RawMessage) (list []json.RawMessage) {
	if json.Unmarshal(value, &list) != nil {
		return nil
	}
	return list
}

// parseSettings reads JSON with comments. Like OpenCode, it ignores a text that it cannot parse.
func parseSettings(text []byte) settings {
	var parsed settings
	// A comment on the last line needs the newline.
	plain, err := hujson.Standardize(append(bytes.TrimPrefix(text, []byte("\uFEFF")), '\n'))
	if err != nil || json.Unmarshal(plain, &parsed) != nil || parsed == nil {
		return settings{}
	}
	return parsed
}
