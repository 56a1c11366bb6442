package turbo

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/term"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/journal"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/journal/view"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/process"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/workdir"
	"github.com/opencode-turbo/opencode-turbo/pkg/config"
)

// The arguments of the subcommands that read the journal.
const (
	statusArguments = "[--watch|--short|--json]"
	reportArguments = "[SESSION] [--since 12h] [--full|--json]"
	resumeArguments = "SESSION|--all"
	stopArguments   = "SESSION"
)

// journalCommand is a subcommand that needs the journal and no server.
type journalCommand struct {
	process.System
	journal journal.Journal
	flags   *flag.FlagSet
	usage   string
}

// withJournal makes a row's function of one of journalCommand's methods.
func withJournal(usage string, run func(journalCommand, []string) error) func([]string) int {
	return func(args []string) int {
		c := journalCommand{process.OS(), journal.Default(), flag.NewFlagSet("", flag.ContinueOnError), "usage: opencode-turbo turbo " + usage}
		c.flags.SetOutput(io.Discard)
		switch err := run(c, args); {
		case err == nil:
		case errors.Is(err, flag.ErrHelp):
			fmt.Fprintln(c.Stdout, c.usage)
		case errors.As(err, &usageError{}):
			c.Say("%v", err)
			c.Say("%s", c.usage)
			return process.ExitUsage
		default:
			c.Say("%v", err)
			return process.ExitFailed
		}
		return 0
	}
}

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// parse reads flags, also after an operand, and returns at most that many operands.
func (c journalCommand) parse(args []string, most int) (operands []string, err error) {
	for {
		if err := c.flags.Parse(args); err != nil {
			return nil, usageError{err}
		}
		if c.flags.NArg() == 0 {
			return operands, nil
		}
		if len(operands) == most {
			return nil, usageError{fmt.Errorf("unexpected argument %q", c.flags.Arg(0))}
		}
		operands, args = append(operands, c.flags.Arg(0)), c.flags.Args()[1:]
	}
}

func (c journalCommand) screen() view.Screen {
	screen := view.Screen{ASCII: config.Load().Settings.Status.ASCII, Now: c.Now()}
	screen.Home, _ = os.UserHomeDir()
	if process.IsTerminal(c.Stdout) {
		screen.Colour = c.Env.Get("NO_COLOR") == "" && c.Env.Get("TERM") != "dumb"
		screen.Width, _, _ = term.GetSize(c.Stdout.Fd())
	}
	return screen
}

func (c journalCommand) status(args []string) error {
	watch, short, asJSON := c.flags.Bool("watch", false, ""), c.flags.Bool("short", false, ""), c.flags.Bool("json", false, "")
	if _, err := c.parse(args, 0); err != nil {
		return err
	}
	screen := c.screen()
	switch {
	case c.flags.NFlag() > 1:
		return usageError{errors.New("give only one of --watch, --short and --json")}
	case *watch && !process.IsTerminal(c.Stdout):
		return usageError{errors.New("--watch needs a terminal")}
	case *watch:
		return screen.Watch(c.journal, c.actions())
	}
	listed, err := c.journal.Status(screen.Now)
	listed.Unwritable = c.journal.CheckWritable()
	switch {
	case err != nil && listed.Unwritable == nil:
	case *asJSON:
		err = view.StatusJSON(c.Stdout, listed)
	case *short:
		// The line says so if the journal cannot be written. A prompt has no place for an error.
		_, err = fmt.Fprintln(c.Stdout, screen.Short(listed))
		return err
	default:
		_, err = fmt.Fprint(c.Stdout, screen.Status(listed))
	}
	if listed.Unwritable != nil {
		return fmt.Errorf("jobs may be missing or out of date: %w", listed.Unwritable)
	}
	return err
}

func (c journalCommand) report(args []string) error {
	var period time.Duration
	c.flags.Func("since", "", func(text string) (err error) {
		period, err = parsePeriod(text)
		return err
	})
	full, asJSON := c.flags.Bool("full", false, ""), c.flags.Bool("json", false, "")
	named, err := c.parse(args, 1)
	if err != nil {
		return err
	}
	screen := c.screen()
	stories, err := c.reportedStories(named, period, screen.Now)
	if err != nil {
		return err
	}
	if *asJSON {
		return view.ReportJSON(c.Stdout, stories)
	}
	c.addLastSentences(stories)
	var text string
	if period > 0 && len(named) == 0 && !*full {
		text = screen.Overview(stories, screen.Now.Add(-period))
	} else {
		text = screen.Report(stories)
	}
	if _, err = fmt.Fprint(c.Stdout, cmp.Or(text, "The journal has no turn in that time.\n")); err != nil {
		return err
	}
	if err := c.journal.CheckWritable(); err != nil {
		c.Say("jobs may be missing or out of date: %v", err)
	}
	return nil
}

// reportedStories returns the turns of the period, or with none the last turn. They are
// those of the session that is named, or else of all sessions or of this folder's.
func (c journalCommand) reportedStories(named []string, period time.Duration, now time.Time) ([]journal.Story, error) {
	var session journal.Session
	var err error
	switch {
	case len(named) > 0:
		session, err = c.journal.Find(named[0])
	case period > 0:
		runtime.SetDefaultGOMAXPROCS() // unlike the rest of the wrapper, this can use every processor
		return c.journal.Stories(now.Add(-period), now)
	default:
		session, err = c.lastSessionHere()
	}
	switch {
	case err != nil:
		return nil, err
	case period > 0:
		return session.Stories(now.Add(-period), now), nil
	}
	return []journal.Story{session.Story(now)}, nil
}

// lastSessionHere returns the session that was last prompted in this folder.
func (c journalCommand) lastSessionHere() (journal.Session, error) {
	sessions, err := c.journal.Sessions()
	if err != nil {
		return journal.Session{}, err
	}
	here, err := workdir.Resolve("")
	if err != nil {
		return journal.Session{}, err
	}
	sessions = slices.DeleteFunc(sessions, func(s journal.Session) bool { return !s.Within(here) })
	if len(sessions) == 0 {
		return journal.Session{}, errors.New("the journal has no turn in this folder; `opencode-turbo turbo report --since 24h` covers all folders")
	}
	// The nearest folder wins, so that a session in the home folder does not hide a project's.
	return slices.MaxFunc(sessions, func(a, b journal.Session) int {
		return cmp.Or(len(a.Folder)-len(b.Folder), a.Started.Compare(b.Started))
	}), nil
}

// parsePeriod reads a Go duration, or a number of days such as "2d".
func parsePeriod(text string) (time.Duration, error) {
	period, err := time.ParseDuration(text)
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		period = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || period <= 0 {
		return 0, errors.New("it must be a time such as 90m, 12h or 2d")
	}
	return period, nil
}

func (c journalCommand) stop(args []string) error {
	operands, err := c.parse(args, 1)
	if err != nil {
		return err
	}
	if len(operands) == 0 {
		return usageError{errors.New("name a session; `opencode-turbo turbo status` shows ids")}
	}
	session, err := c.journal.Find(operands[0])
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), journal.RequestTimeout)
	defer cancel()
	session, err = c.journal.Stop(ctx, session)
	standing := c.screen().Standing(session)
	switch {
	case errors.Is(err, journal.ErrNothingPending) && session.State.InTurn():
		return fmt.Errorf("nothing was cancelled: %w (%s). To stop the turn itself, press Esc twice in its session", err, standing)
	case err != nil:
		return fmt.Errorf("nothing was cancelled: %w (%s)", err, standing)
	}
	_, err = fmt.Fprintln(c.Stdout, standing)
	return err
}
