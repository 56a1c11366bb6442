package tuiplugin

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"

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
	list, given := content["plugins"]
	if !given {
		file, _ := os.ReadFile(filepath.Join(options.ConfigDir, "cli.json")) // most users have none
		list = parseSettings(file)["plugins"]
	}
	var plugins []json.RawMessage
	if json.Unmarshal(list, &plugins) != nil {
		plugins = nil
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
