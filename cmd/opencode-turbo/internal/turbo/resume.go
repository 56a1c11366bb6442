package turbo

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/journal"
)

// resumeTimeout is how long a job may take to show that it goes on. Its server may have to start first.
const resumeTimeout = time.Minute

// resumed is what came of resuming one job.
type resumed struct {
	ok   bool
	line string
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
	failures := 0
	for _, outcome := range c.resumeEach(sessions) {
		fmt.Fprintln(c.Stdout, outcome.line)
		if !outcome.ok {
			failures++
		}
	}
	if failures > 0 {
		return fmt.Errorf("%d of %d did not go on", failures, len(sessions))
	}
	return nil
}

// resumeEach does what F5 does for each session, and says what came of it.
func (c journalCommand) resumeEach(sessions []journal.Session) []resumed {
	outcomes := make([]resumed, len(sessions))
	var jobs sync.WaitGroup
	for i, session := range sessions {
		jobs.Go(func() {
			asked := c.Now()
			ctx, cancel := context.WithTimeout(context.Background(), journal.RequestTimeout)
			defer cancel()
			err := c.journal.AskToResume(ctx, session)
			if err == nil {
				ctx, cancel := context.WithTimeout(context.Background(), resumeTimeout)
				defer cancel()
				session, err = c.journal.Await(ctx, session, func(s journal.Session) bool { return s.ChangedAfter(asked) })
			}
			outcomes[i] = resumed{err == nil, c.screen().Standing(session)}
			if err != nil {
				outcomes[i].line += ": " + err.Error()
			}
		})
	}
	jobs.Wait()
	return outcomes
}
