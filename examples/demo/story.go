package main

import (
	"fmt"
	"path/filepath"
	"time"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

const (
	storyName = "Release"
	task      = "Release the new parser: write its changelog entry and its upgrade guide"
	pace      = 110 * time.Millisecond

	// settings name the fallback, and make the countdown long enough to read.
	// With afterExit off, nothing of the demo goes on if the user leaves early.
	settings = `{
  "fallback": {"fallbackModel": "test/spare"},
  "recover": {"baseDelayMs": 5000, "afterExit": false}
}`
)

// storyPrompt makes the task a goal, on the generation that has goals.
func storyPrompt(generation oc.Generation) string {
	if generation == oc.V2 {
		return "/goal " + task
	}
	return task
}

// story writes a file, meets a failing gateway twice and then a usage limit, and writes a second file on the
// fallback model. A goal takes two rounds for that. OpenCode by itself gives up at the first failure.
func story(generation oc.Generation, project string) []oc.Reply {
	write := func(thought, file, content string) oc.Reply {
		call := oc.Call{Tool: "write", Input: fmt.Sprintf(`{"filePath": %q, "content": %q}`, filepath.Join(project, file), content)}
		return oc.Reply{Pace: pace, InputTokens: 1800, OutputTokens: 90, Thought: thought, Calls: []oc.Call{call}}
	}
	say := func(text string) oc.Reply {
		return oc.Reply{Pace: pace, InputTokens: 2100, OutputTokens: 40, Text: text}
	}
	isGoal := generation == oc.V2

	replies := []oc.Reply{write("The entry should be short. I will add it first.", "CHANGELOG.md", "- A faster parser\n")}
	if isGoal {
		replies = append(replies, say("The entry is in CHANGELOG.md."), oc.Verdict("continue", "The upgrade guide is still missing"))
	}
	replies = append(replies,
		oc.GatewayFailure(),
		oc.GatewayFailure(),
		oc.Failure(429, "You have reached your usage limit", 3*time.Hour),
		write("The entry is there already, so only the guide is left.", "UPGRADING.md", "Users need change nothing.\n"),
		say("Press Ctrl+C to leave the demo and see its report. The parser now has its changelog entry and its upgrade guide."),
	)
	if isGoal {
		replies = append(replies, oc.Verdict("done", "Both files are written"))
	}
	return append(replies, oc.Reply{Text: "This model is scripted, and its story is over. Press Ctrl+C to leave the demo."})
}
