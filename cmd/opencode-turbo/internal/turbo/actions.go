package turbo

import (
	"context"
	"fmt"
	"os"
	"os/exec"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/journal"
	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/journal/view"
)

// actions are what the keys of `turbo status --watch` do.
func (c journalCommand) actions() view.Actions {
	return view.Actions{
		Open: func(session journal.Session) (*exec.Cmd, error) {
			// A second OpenCode would show the running turn as cut off, and could run it again.
			if session.OnlyInItsTerminal() {
				return nil, fmt.Errorf("it runs in a server that only its own process (pid %d) can reach", session.Wrapper.PID)
			}
			self, err := os.Executable()
			return exec.Command(self, session.OpenArgs()...), err
		},
		Resume: func(session journal.Session) string {
			outcome := c.resumer().Resume([]journal.Session{session}, true)[0]
			return outcome.Title + ": " + outcome.Done()
		},
		Stop: func(session journal.Session) string {
			ctx, cancel := context.WithTimeout(context.Background(), journal.RequestTimeout)
			defer cancel()
			session, err := c.journal.Interrupt(ctx, session)
			if err != nil {
				return fmt.Sprintf("Nothing was stopped: %v (%s)", err, c.screen().Standing(session))
			}
			return c.screen().Standing(session)
		},
		Story: func(session journal.Session) journal.Story {
			stories := []journal.Story{session.Story(c.Now())}
			c.addLastSentences(stories)
			return stories[0]
		},
	}
}
