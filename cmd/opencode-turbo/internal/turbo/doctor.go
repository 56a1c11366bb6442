package turbo

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/locate"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/logfile"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/mode/launch"
	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/ui"
)

const serverPatience = time.Minute

var (
	testedVersions = []string{"1.18.33", "1.19.5"}
	// rivalWords are in the names of plugins that resume turns or switch models.
	rivalWords = []string{"opencode-turbo", "retry", "fallback", "auto-recover", "auto-continue", "auto-resume", "rate-limit"}
)

type verdict string

const (
	fine    verdict = "ok"
	doubt   verdict = "warn"
	broken  verdict = "FAIL"
	skipped verdict = "skip"
)

// checkup prints one line for each finding.
type checkup struct{ broken bool }

func (c *checkup) report(v verdict, topic, format string, values ...any) {
	c.broken = c.broken || v == broken
	fmt.Printf("%-4s  %-8s  %s\n", v, topic, ui.Clean(fmt.Sprintf(format, values...)))
}

func doctor() int {
	var c checkup
	loaded := config.Load()
	binary := c.openCode()
	c.settings(loaded)
	if binary == "" {
		c.report(skipped, "server", "not checked, nor are fallback models and plugins. Mend the first line, then run this again")
	} else {
		c.server(binary, loaded.Settings.Fallback.Models)
	}
	if err := logfile.Append(logfile.Path(), nil); err != nil {
		c.report(doubt, "log", "%v. Recovery works without it; make the folder writable to have one", err)
	} else {
		c.report(fine, "log", "%s. Look there for each decision", logfile.Path())
	}
	c.alias()
	if c.broken {
		return 1
	}
	return 0
}

// openCode returns the binary if it can be supervised.
func (c *checkup) openCode() string {
	program, err := locate.Find()
	if err != nil {
		c.report(broken, "opencode", "%v", err)
		return ""
	}
	tested := strings.Join(testedVersions, " and ")
	binary := program.Path
	found, err := program.AskVersion()
	switch version := found.Number; {
	case err != nil:
		c.report(broken, "opencode", "%s does not run: %v. Install it again with `npm install -g opencode-ai`", binary, err)
	case !api.Understood(version):
		c.report(broken, "opencode", "%s is %s, which runs with recovery off. Update opencode-turbo, or use a tested version: %s", binary, version, tested)
	case !slices.Contains(testedVersions, version):
		c.report(doubt, "opencode", "%s is %s, not a tested version. If recovery misbehaves, try one of those: %s", binary, version, tested)
		return binary
	default:
		c.report(fine, "opencode", "%s is %s, a tested version", binary, version)
		return binary
	}
	return ""
}

func (c *checkup) settings(loaded config.Loaded) {
	if len(loaded.Files)+len(loaded.Problems) == 0 {
		c.report(fine, "settings", "none, and none are needed. They would go in %s", filepath.Join(config.Dir(), "turbo.jsonc"))
	}
	for _, file := range loaded.Files {
		if !slices.ContainsFunc(loaded.Problems, func(p config.Problem) bool { return p.File == file }) {
			c.report(fine, "settings", "%s was read", file)
		}
	}
	for _, problem := range loaded.Problems {
		if problem.Warning {
			c.report(doubt, "settings", "%s. Correct it; the rest of the file is used", problem)
		} else {
			c.report(broken, "settings", "%s. Correct it; until then the file is left out", problem)
		}
	}
}

func (c *checkup) server(binary string, fallbacks []api.Model) {
	ctx, cancel := context.WithTimeout(context.Background(), serverPatience)
	defer cancel()
	folder, _ := os.Getwd()
	server, err := launch.StartHeadless(ctx, os.Environ(), binary, folder, nil, io.Discard, io.Discard)
	var client *opencode.Client
	if err == nil {
		defer server.Stop()
		client, err = opencode.NewClient(server.Server, nil)
	}
	if err == nil {
		err = firstEvent(ctx, client)
	}
	if err != nil {
		c.report(broken, "server", "%v. Run `opencode serve --print-logs` to see why", err)
		return
	}
	c.report(fine, "server", "it starts, and its event stream answers")
	c.fallbacks(ctx, client, folder, fallbacks)
	c.plugins(ctx, client, folder)
}

func firstEvent(ctx context.Context, client *opencode.Client) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	err := fmt.Errorf("it sent no event in %s", serverPatience)
	client.Follow(ctx, func(event api.Event) {
		switch body := event.Body.(type) {
		case api.Connected:
			err = nil
			cancel()
		case api.Disconnected:
			err = body.Err
		}
	})
	return err
}

func (c *checkup) fallbacks(ctx context.Context, client *opencode.Client, folder string, models []api.Model) {
	if len(models) == 0 {
		c.report(fine, "fallback", "off. To turn it on, name a fallback.fallbackModel in turbo.jsonc")
		return
	}
	catalog, err := client.Catalog(ctx, folder)
	if err != nil {
		c.report(broken, "fallback", "%v. Run `opencode models` to see why", err)
		return
	}
	for _, model := range models {
		if slices.Contains(catalog.Models, model) {
			c.report(fine, "fallback", "%s is offered", model)
		} else {
			c.report(broken, "fallback", "%s is not offered, and will be skipped. Pick one from `opencode models`, or log in to its provider", model)
		}
	}
}

func (c *checkup) plugins(ctx context.Context, client *opencode.Client, folder string) {
	plugins, err := client.Plugins(ctx, folder)
	if err != nil {
		c.report(broken, "config", "OpenCode's config cannot be read: %v. Run `opencode debug config` to see why", err)
		return
	}
	rivals := slices.DeleteFunc(plugins, func(plugin string) bool {
		// A local plugin is a file URL, whose last two names say what it is.
		names := strings.Split(strings.ToLower(plugin), "/")
		name := strings.Join(names[max(len(names)-2, 0):], "/")
		return !slices.ContainsFunc(rivalWords, func(word string) bool { return strings.Contains(name, word) })
	})
	for _, plugin := range rivals {
		c.report(broken, "plugins", "%s looks like a recovery plugin, so both would act on a failure. Remove it from OpenCode's config", plugin)
	}
	if len(rivals) == 0 {
		c.report(fine, "plugins", "none in OpenCode's config would act twice")
	}
}

func (c *checkup) alias() {
	line, file := "alias opencode=opencode-turbo", "~/.profile"
	switch shell := filepath.Base(os.Getenv("SHELL")); {
	case shell == "bash", shell == "zsh":
		file = "~/." + shell + "rc"
	case shell == "fish":
		line, file = "alias opencode opencode-turbo", "~/.config/fish/config.fish"
	case runtime.GOOS == "windows":
		line, file = "Set-Alias opencode opencode-turbo", "$PROFILE"
	}
	c.report(fine, "alias", "to type opencode as before, put this in %s: %s", file, line)
}
