package main

import (
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

const (
	storyName   = "Changelog"
	storyPrompt = "Changelog time: write an entry for the new parser"
	pace        = 110 * time.Millisecond
)

// story thinks, runs a tool, is cut off, meets a gateway error, and finishes.
func story(request opencodetest.Request) opencodetest.Reply {
	switch request.Number {
	case 0:
		return opencodetest.Reply{
			Pace:    pace,
			Thought: "The entry should be short. I will add it to the file first, and then say what changed.",
			Calls:   []opencodetest.Call{opencodetest.Bash("sleep 2; echo '- A faster parser' | tee -a CHANGELOG.md")},
		}
	case 1:
		return opencodetest.Reply{Pace: pace, Text: "I added the entry to CHANGELOG.md. It tells users that the new parser is", Error: opencodetest.StreamCut}
	case 2:
		return opencodetest.Failure(400, "The gateway could not finish the call", 0)
	case 3:
		return opencodetest.Reply{Pace: pace, Text: "faster, and that they need change nothing. That is all: press Ctrl+C to leave the demo."}
	}
	return opencodetest.Reply{Text: "This model is scripted, and its story is over. Press Ctrl+C to leave the demo."}
}
