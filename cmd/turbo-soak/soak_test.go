//go:build unix

package main

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
)

func TestASmallSlice(t *testing.T) {
	if testing.Short() {
		t.Skip("needs the real OpenCode")
	}
	var progress strings.Builder
	result, err := soak(size{seed: 1, faults: 30, sessions: 10}, &progress)
	if err != nil {
		t.Fatal(err)
	}
	if len(result.violations) > 0 || result.total(faults) < 30 || result.of(checked, "stops") == 0 || result.of(checked, "tool calls that had run") == 0 {
		t.Errorf("%s%s", &progress, result)
	}
}

func TestEachCheckCanFail(t *testing.T) {
	typed := func(id, agent string) api.Entry {
		return api.Entry{Info: api.Message{ID: id, Role: "user", Agent: agent}, Parts: []api.Part{{Text: id}}}
	}
	continuation := func(id string) api.Entry {
		entry := typed(id, "build")
		entry.Parts[0].Metadata.Turbo = true
		return entry
	}
	step := func(parent, finish string) api.Entry {
		return api.Entry{Info: api.Message{ID: parent + finish, Role: "assistant", Agent: "build", ParentID: parent, Finish: finish}}
	}
	recovered := []api.Entry{typed("p", "build"), step("p", ""), continuation("c"), step("c", "stop")}
	now := time.Now()
	for want, bad := range map[string]record{
		"[]":                          {history: recovered, typed: []string{"p"}},
		"duplicate continuation d":    {history: append(recovered[:3:3], continuation("d"))},
		"duplicate answer to p":       {history: append(recovered[:2:2], step("p", "stop"))},
		"1s after the stop":           {stopped: now, posts: []time.Time{now.Add(-time.Second), now.Add(time.Second)}},
		"ran as build, not plan":      {history: []api.Entry{recovered[0], recovered[1], typed("q", "plan"), recovered[2], recovered[3]}},
		`lost message "second"`:       {history: recovered, typed: []string{"p", "second"}},
		`lost message "undone"`:       {history: recovered, undoneFrom: "undone"},
		`lost message "old"`:          {history: recovered, earlier: []string{"old"}},
		`from the hand-over: "ran"`:   {effects: "ran\n", legs: []leg{{effects: []string{"ran", "not"}}, {given: "nothing"}}},
		`from the hand-over: "words"`: {legs: []leg{{text: "words"}, {given: "nothing"}}},
	} {
		if got := fmt.Sprint(bad.check(newTally(io.Discard))); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
