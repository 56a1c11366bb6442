// Package setup is `turbo setup`, which writes the commonest settings for the user.
//
// It asks its questions a line at a time. A form library would be linked into
// every launch, and charmbracelet/huh adds nearly 2 MB to the memory of each.
package setup

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"io"
	"runtime"
	"strings"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	"github.com/opencode-turbo/opencode-turbo/ui"
)

const usage = `usage: opencode-turbo turbo setup [--fallback MODEL,MODEL]

With no flag, it asks for the fallback models, the overnight options, how to notify you,
and the limits on a job's cost, tokens and time.
--fallback sets the models with no questions. Each is provider/model; "none" turns fallback off.
`

// A wizard is one run of the command.
type wizard struct {
	process.System
	// listModels asks OpenCode what it offers.
	listModels func(process.System) (offer, error)
	// goos names the system, as runtime.GOOS does.
	goos    string
	answers *bufio.Scanner
}

// Main runs the command with the words after its name, and returns the exit code.
func Main(system process.System, args []string) int {
	return wizard{System: system, listModels: askOpenCode, goos: runtime.GOOS}.run(args)
}

func (w wizard) run(args []string) int {
	var named []config.Entry
	scripted := false
	flags := flag.NewFlagSet("setup", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Func("fallback", "", func(list string) error {
		models, err := parseModels(list)
		named, scripted = append(named, models...), true
		return err
	})
	err := flags.Parse(args)
	if err == nil && flags.NArg() > 0 {
		err = fmt.Errorf("unexpected %q; separate models with commas", flags.Arg(0))
	}
	switch {
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprint(w.Stdout, usage)
		return 0
	case err != nil:
		w.Say("setup: %v", err)
		return process.ExitUsage
	}
	switch err := w.change(named, scripted); {
	case errors.Is(err, errInterrupted):
		return process.ExitSignalBase + 2
	case err != nil:
		w.Say("setup: %v. Nothing was changed.", err)
		return process.ExitFailed
	}
	return 0
}

func (w wizard) change(named []config.Entry, scripted bool) (err error) {
	loaded := config.Load()
	for _, problem := range loaded.Problems {
		// Say so now, not after all the questions.
		if !problem.Warning && problem.File == config.File() && problem.Line > 0 {
			return errors.New(problem.String())
		}
	}
	var changes []config.Change
	if scripted {
		changes, err = chainChanges(named, loaded.Settings.Fallback), w.check(named)
	} else {
		changes, err = w.form(loaded.Settings)
	}
	if err != nil {
		return err
	}
	if len(changes) == 0 {
		w.print("Nothing was changed.")
		return nil
	}
	if err := config.Save(changes...); err != nil {
		return err
	}
	w.print("Saved %s. Running wrappers pick it up within a few seconds.", config.File())
	if now := config.Load().Settings; !now.Recover.Enabled {
		w.Say("recover.enabled is false in that file, so no turn is resumed or moved to a fallback")
	}
	return nil
}

// print writes one line. Names of models are OpenCode's and its providers', so they are cleaned.
func (w wizard) print(format string, values ...any) {
	indent := format[:len(format)-len(strings.TrimLeft(format, " "))]
	fmt.Fprintln(w.Stdout, indent+ui.Clean(fmt.Sprintf(format, values...)))
}
