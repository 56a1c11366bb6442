// Package doctor is `turbo doctor`. It prints a line for each finding, and says
// ok only of what it has checked.
package doctor

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/cmdline"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/journal"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/locate"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/logfile"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/ui"
)

var testedVersions = []string{"1.19.5", "2.1.2", "2.2.5"}

type verdict string

const (
	fine    verdict = "ok"
	doubt   verdict = "warn"
	broken  verdict = "FAIL"
	skipped verdict = "skip"
)

type checkup struct {
	out    io.Writer
	env    process.Env
	broken bool
}

func (c *checkup) report(v verdict, topic, format string, values ...any) {
	c.broken = c.broken || v == broken
	fmt.Fprintf(c.out, "%-4s  %-8s  %s\n", v, topic, ui.Clean(fmt.Sprintf(format, values...)))
}

// Main runs the checks, and returns 1 if one failed.
func Main(system process.System, args []string) int {
	if len(args) > 0 {
		system.Say("doctor takes no arguments")
		return process.ExitUsage
	}
	c := checkup{out: system.Stdout, env: system.Env}
	loaded := config.Load()
	binary, generation := c.openCode()
	c.settings(loaded)
	if binary == "" {
		c.report(skipped, "server", "not checked, nor are fallback models and plugins. Mend the first line, then run this again")
	} else {
		c.server(binary, generation, loaded.Settings.Fallback.All())
	}
	if err := logfile.Append(logfile.Path(), nil); err != nil {
		c.report(doubt, "log", "%v. Recovery works without it; make the folder writable to have one", err)
	} else {
		c.report(fine, "log", "%s can be written. Look there for each decision", logfile.Path())
	}
	c.journal(journal.Default())
	c.alias()
	if c.broken {
		return process.ExitFailed
	}
	return 0
}

func (c *checkup) journal(book journal.Journal) {
	if err := book.CheckWritable(); err != nil {
		c.report(broken, "journal", "%v. Until it can, `turbo status`, `report`, `stop` and `resume` know of no new job", err)
	} else {
		c.report(fine, "journal", "%s can be written", book)
	}
}

// openCode returns the binary if it can be supervised.
func (c *checkup) openCode() (string, cmdline.Generation) {
	program, err := locate.Find()
	if err != nil {
		c.report(broken, "opencode", "%v", err)
		return "", 0
	}
	tested := strings.Join(testedVersions, ", ")
	version, err := program.AskVersion()
	switch {
	case err != nil:
		c.report(broken, "opencode", "%s does not run: %v. Install it again with `%s`", program.Path, err, locate.InstallCommand)
		return "", 0
	case version.Generation == cmdline.Later:
		c.report(broken, "opencode", "%s is %s, which runs with recovery off. Update opencode-turbo, or use a tested version: %s", program.Path, version.Number, tested)
		return "", 0
	case !slices.Contains(testedVersions, version.Number):
		c.report(doubt, "opencode", "%s is %s, not a tested version (%s). `opencode-turbo turbo selftest` checks recovery on it", program.Path, version.Number, tested)
	default:
		c.report(fine, "opencode", "%s is %s, a tested version", program.Path, version.Number)
	}
	return program.Path, version.Generation
}

func (c *checkup) settings(loaded config.Loaded) {
	if len(loaded.Files)+len(loaded.Problems) == 0 {
		c.report(fine, "settings", "none, and none are needed. They would go in %s", config.File())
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
	if !loaded.Settings.Recover.Enabled {
		c.report(doubt, "settings", "recover.enabled is false, so no turn is resumed")
	}
}
