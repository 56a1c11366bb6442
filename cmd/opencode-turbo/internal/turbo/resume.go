package turbo

import (
	"errors"
	"fmt"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/journal"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/resume"
)

// noAutoNotice follows the jobs that go on in the background. With --auto it is OpenCode's own
// client that allows each permission. That client has gone, and the wrapper allows none in its place.
const noAutoNotice = "\n--auto does not carry over: in the background, a job stops at the first permission that it has to ask for.\n"

func (c journalCommand) resumer() resume.Resumer {
	return resume.Resumer{Journal: c.journal, System: c.System}
}

func (c journalCommand) resume(args []string) error {
	all := c.flags.Bool("all", false, "")
	named, err := c.parse(args, 1)
	if err != nil {
		return err
	}
	sessions := make([]journal.Session, 1)
	switch {
	case *all == (len(named) > 0):
		return usageError{errors.New("name a session, or give --all; `opencode-turbo turbo status` shows ids")}
	case *all:
		sessions, err = c.journal.AwaitingResume(c.Now())
	default:
		sessions[0], err = c.journal.Find(named[0])
	}
	if err != nil {
		return err
	}
	// Without the journal, no wrapper can be asked and no answer can be read.
	if err := c.journal.CheckWritable(); err != nil {
		return err
	}
	if len(sessions) == 0 {
		fmt.Fprintln(c.Stdout, "No job of the last day has broken off.")
	}
	failures, inBackground := 0, false
	for _, outcome := range c.resumer().Resume(sessions, !*all) {
		fmt.Fprint(c.Stdout, c.screen().Resumed(outcome.Session, outcome.Done()))
		if outcome.Err != nil {
			failures++
		} else if outcome.Wrapper.Mode == journal.Detached {
			inBackground = true
		}
	}
	if inBackground {
		fmt.Fprint(c.Stdout, noAutoNotice)
	}
	if failures > 0 {
		return fmt.Errorf("%d of %d could not be resumed", failures, len(sessions))
	}
	return nil
}
