package main

import (
	"fmt"
	"path/filepath"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

const (
	storyName   = "Changelog"
	storyPrompt = "Changelog time: write an entry for the new parser"
	pace        = 110 * time.Millisecond

	// settings name the fallback, and make the countdown long enough to read.
	// With afterExit off, nothing of the demo goes on if the user leaves early.
	settings = `{
  "fallback": {"fallbackModel": "test/spare"},
  "recover": {"baseDelayMs": 5000, "afterExit": false}
}`
)

// story writes a file, meets a failing gateway twice and then a usage limit, and
// finishes on the fallback model. OpenCode by itself gives up at the first failure.
func story(project string) func(opencodetest.Request) opencodetest.Reply {
	write := opencodetest.Call{Tool: "write", Input: fmt.Sprintf(`{"filePath": %q, "content": "- A faster parser\n"}`, filepath.Join(project, "CHANGELOG.md"))}
	replies := []opencodetest.Reply{
		{
			Pace: pace, InputTokens: 1800, OutputTokens: 90, Calls: []opencodetest.Call{write},
			Thought: "The entry should be short. I will add it to the file first, and then say what changed.",
		},
		opencodetest.GatewayFailure(),
		opencodetest.GatewayFailure(),
		opencodetest.Failure(429, "You have reached your usage limit", 3*time.Hour),
		{
			Pace: pace, InputTokens: 2100, OutputTokens: 40,
			Text: "I added the entry to CHANGELOG.md: the new parser is faster, and users need change nothing. " +
				"That is all: press Ctrl+C to leave the demo and see its report.",
		},
		{Text: "This model is scripted, and its story is over. Press Ctrl+C to leave the demo."},
	}
	return func(request opencodetest.Request) opencodetest.Reply {
		return replies[min(request.Number, len(replies)-1)]
	}
}
