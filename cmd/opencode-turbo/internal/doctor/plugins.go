package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/folder"
)

var (
	// rivalWords are in the names of plugins that resume turns or switch models.
	rivalWords = []string{"opencode-turbo", "retry", "fallback", "auto-recover", "auto-continue", "auto-resume", "rate-limit"}
	// ohMyNames are the two names of a plugin that switches models if its runtime_fallback is on.
	ohMyNames = []string{"oh-my-openagent", "oh-my-opencode"}
)

func (c *checkup) plugins(ctx context.Context, client *opencode.Client, directory string) {
	plugins, err := folder.Plugins(ctx, client, directory)
	if err != nil {
		c.report(broken, "config", "OpenCode's config cannot be read: %v. Run `opencode debug config` to see why", err)
		return
	}
	c.judgePlugins(plugins, directory)
}

func (c *checkup) judgePlugins(plugins []string, directory string) {
	harmless := true
	for _, plugin := range plugins {
		// A local plugin is a path or a file URL, whose last two names say what it is.
		names := strings.Split(strings.ToLower(plugin), "/")
		if containsAny(strings.Join(names[max(len(names)-2, 0):], "/"), rivalWords) {
			harmless = false
			c.report(broken, "plugins", "%s looks like a recovery plugin, so both would act on a failure. Remove it from OpenCode's config", plugin)
		}
	}
	if slices.ContainsFunc(plugins, func(plugin string) bool { return containsAny(plugin, ohMyNames) }) {
		switch file, on, err := runtimeFallback(c.ohMyFiles(directory)); {
		case err != nil:
			harmless = false
			c.report(doubt, "plugins", "%s cannot be read: %v. If its runtime_fallback is on, both would act on a failure", file, err)
		case on:
			harmless = false
			c.report(broken, "plugins", "oh-my-opencode's runtime_fallback is on, so both would act on a failure. Turn it off in %s", file)
		}
	}
	if harmless {
		c.report(fine, "plugins", "none in OpenCode's config has the name of a recovery plugin")
	}
}

func containsAny(text string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

// ohMyFiles returns where that plugin looks for its settings, the project's first.
func (c *checkup) ohMyFiles(project string) (files []string) {
	home := cmp.Or(c.env.Get("HOME"), c.env.Get("USERPROFILE"))
	for _, place := range [][2]string{{project, filepath.Join(project, ".opencode")}, {home, cmp.Or(c.env.Get("OPENCODE_CONFIG_DIR"), config.Dir())}} {
		stems := []string{filepath.Join(place[0], ".omo", "omo")}
		for _, name := range ohMyNames {
			stems = append(stems, filepath.Join(place[1], name))
		}
		for _, stem := range stems {
			files = append(files, stem+".jsonc", stem+".json")
		}
	}
	return files
}

// runtimeFallback returns the first file that has the setting, and its value.
// That is true, false, or an object with "enabled".
func runtimeFallback(files []string) (file string, on bool, err error) {
	type section struct {
		RuntimeFallback json.RawMessage `json:"runtime_fallback"`
	}
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			continue
		}
		var settings struct {
			section
			ForOpenCode section `json:"[opencode]"`
		}
		if content, err = hujson.Standardize([]byte(strings.TrimPrefix(string(content), "\ufeff"))); err == nil {
			err = json.Unmarshal(content, &settings)
		}
		if err != nil {
			return file, false, err
		}
		if value := cmp.Or(string(settings.ForOpenCode.RuntimeFallback), string(settings.RuntimeFallback)); value != "" {
			var object struct{ Enabled bool }
			return file, value == "true" || json.Unmarshal([]byte(value), &object) == nil && object.Enabled, nil
		}
	}
	return "", false, nil
}
