package tui

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/pane"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// play runs a story, and returns the ids that were claimed. Its steps are:
//
//	enter, empty         Enter after typing, and with nothing typed
//	title TEXT           OpenCode writes the window title
//	prompt ID [FOLDER]   the server gets a prompt, from anyone
//	name ID TEXT         a session gets its title
//	wait SECONDS
//	option, mini         how the TUI was started
func play(t *testing.T, story string) string {
	c, now := newClaimer("/here", false), time.Unix(1000, 0)
	var sessions []status.Session
	var claimed []string
	var title string
	session := func(id string) *status.Session {
		if !slices.ContainsFunc(sessions, func(s status.Session) bool { return s.ID == id }) {
			sessions = append(sessions, status.Session{ID: id, Directory: "/here"})
		}
		return &sessions[slices.IndexFunc(sessions, func(s status.Session) bool { return s.ID == id })]
	}
	for step := range strings.SplitSeq(story+"; wait 200", "; ") {
		verb, rest, _ := strings.Cut(step, " ")
		id, text, _ := strings.Cut(rest, " ")
		looks := 1
		switch verb {
		case "enter", "empty":
			c.see(pane.Enter{At: now, Line: map[bool]string{true: "x"}[verb == "enter"]}, now)
		case "title":
			if rest == title {
				c.see(pane.TitleRepeated{}, now)
			} else {
				c.see(pane.Title(rest), now)
			}
			title = rest
		case "prompt":
			if session(id).Prompted = now; text != "" {
				session(id).Directory = text
			}
		case "name":
			session(id).Title = text
		case "wait":
			seconds, _ := strconv.Atoi(rest)
			looks = seconds * int(time.Second/lookInterval)
		case "option":
			c.expectPrompt(now)
		case "mini":
			c.mini = true
		default:
			t.Fatalf("unknown step %q", step)
		}
		for range looks {
			now = now.Add(lookInterval)
			ours, _ := c.decide(sessions, now)
			for _, s := range ours {
				claimed = append(claimed, s.ID)
			}
		}
	}
	if _, undecided := c.decide(sessions, now); undecided {
		t.Error("it would look for ever")
	}
	return strings.Join(claimed, " ")
}

func TestWhosePrompt(t *testing.T) {
	const (
		home   = "title OpenCode; "
		opened = home + "enter; title OpenCode; "
		inA    = "name a Fix it; title OC | Fix it; "
	)
	for name, c := range map[string]struct{ story, want string }{
		"a new session that gets a title":        {opened + "prompt a; name a Fix it; title OC | Fix it", "a"},
		"a new session in an outage":             {opened + "prompt a", "a"},
		"on a slow machine":                      {opened + "wait 9; prompt a", "a"},
		"a command, a script, then a prompt":     {home + "enter; prompt b; wait 3; enter; title OpenCode; wait 3; prompt a", "a"},
		"and its second prompt":                  {opened + "prompt a; wait 20; enter; prompt b; prompt a", "a a"},
		"a script at the same moment":            {opened + "prompt b; wait 1; prompt a", ""},
		"until the title tells them apart":       {opened + "prompt b; prompt a; wait 30; name a Fix it; title OC | Fix it", "a"},
		"a script in another folder":             {opened + "prompt b /there; prompt a", "a"},
		"a command on the home screen":           {home + "enter; prompt b", ""},
		"a session picked from the list":         {home + "name b Script; enter; title OC | Script; prompt b", ""},
		"a prompt right after /new":              {inA + "enter; enter; " + home + "title OpenCode; prompt b", "b"},
		"/new, and then a script":                {inA + "enter; " + home + "title OpenCode; prompt b", ""},
		"the session on screen":                  {inA + "enter; prompt b; prompt a", "a"},
		"one prompt for one Enter":               {inA + "enter; prompt a; wait 1; prompt a", "a"},
		"a prompt before the Enter":              {inA + "prompt a; enter", ""},
		"a prompt long after it":                 {inA + "enter; wait 11; prompt a", ""},
		"Enter with nothing typed":               {inA + "empty; prompt a", ""},
		"Enter with nothing typed since":         {inA + "enter; prompt a; wait 10; empty; prompt a", "a"},
		"a draft that a list completed":          {inA + "enter; wait 20; empty; prompt a", "a"},
		"after Ctrl+Z":                           {inA + "title; enter; prompt b; prompt a", "a"},
		"a title that is cut":                    {"name a Fix it, and more; title OC | Fix it\uFFFD…; enter; prompt a", "a"},
		"titles off":                             {"enter; prompt a", "a"},
		"titles off, and a script":               {"enter; prompt b; prompt a", ""},
		"mini in an outage":                      {"mini; " + home + "enter; prompt a", "a"},
		"--prompt":                               {"option; wait 20; " + home + "title OpenCode; prompt a", "a"},
		"--prompt, and a script during start-up": {"option; prompt b; wait 20; " + home + "title OpenCode; prompt a", ""},
		"--prompt with --continue":               {"option; prompt b; wait 9; " + home + inA + "prompt a", "a"},
	} {
		if got := play(t, c.story); got != c.want {
			t.Errorf("%s: claimed %q, want %q", name, got, c.want)
		}
	}
}
