package view

import (
	"fmt"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
	"github.com/google/go-cmp/cmp"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/journal"
)

var (
	now    = time.Date(2026, 3, 10, 8, 0, 0, 0, time.UTC)
	screen = Screen{Width: 64, Home: "/home/me", Now: now}
)

func ago(minutes int) time.Time { return now.Add(-time.Duration(minutes) * time.Minute) }

func session(state journal.State, title, cause string) journal.Session {
	return journal.Session{
		Turn:    journal.Turn{Session: "ses_1", Folder: "/home/me/app", Title: title, State: state, Cause: cause, Model: "a/big", Started: ago(600), Since: ago(90)},
		Wrapper: journal.Wrapper{PID: 7, Server: journal.Server{Generation: 2, Kind: journal.Service}},
		Live:    true,
	}
}

func story() journal.Story {
	s := journal.Story{Session: session(journal.Failed, "Port the parser", "not logged in"), Newest: true, Cost: 1.5, Files: []string{"/home/me/app/a.go", "/etc/b"}}
	s.Recoveries, s.NextStep = 2, "run opencode auth login"
	s.Timeline = []journal.Span{
		{Kind: journal.Worked, From: ago(600), To: ago(498)},
		{Kind: journal.WaitedForProvider, From: ago(498), To: ago(192)},
		{Kind: journal.WaitedForUser, From: ago(192), To: ago(191)},
		{Kind: journal.Worked, From: ago(191), To: ago(90)},
	}
	for i := range 7 {
		s.Failures = append(s.Failures, journal.TimedFailure{At: ago(498 - i), Failure: journal.Failure{Model: "a/big", Cause: "outage", Response: fmt.Sprint("try ", i), RepeatsTools: i == 2}})
	}
	s.Models = []journal.Usage{{Model: "a/big", Time: 102 * time.Minute, Steps: 40, Input: 1234567, Output: 8900, Cost: 1.499}, {Model: "b/small", Time: 61 * time.Second, Steps: 1, Input: 9, Output: 1, Cost: 0.001}}
	return s
}

func same(t *testing.T, got, want string) {
	t.Helper()
	if diff := cmp.Diff(strings.TrimPrefix(want, "\n"), got); diff != "" {
		t.Errorf("got:\n%s\n%s", got, diff)
	}
}

func TestStatus(t *testing.T) {
	asks := session(journal.NeedsYou, "A title that is much too long to fit beside its folder", "bash: rm")
	asks.Wrapper.Server = journal.Server{Generation: 1, Kind: journal.Private}
	waits := session(journal.Recovering, "", "usage limit")
	waits.Attempt, waits.MaxAttempts, waits.Next = 2, 10, ago(-125)
	sessions := []journal.Session{asks, session(journal.Failed, "Docs", "no credit"), waits}
	same(t, screen.Status(sessions), `
◆ Needs you   A title that is much too long to fit besid…  ~/app
  for 1h 30m  bash: rm · a/big
              runs in another terminal (pid 7)
  opencode-turbo ~/app -s ses_1

✗ Failed      Docs  ~/app
  1h 30m ago  no credit · a/big
  opencode-turbo ~/app -s ses_1

↻ Recovering  Untitled  ~/app
  for 1h 30m  usage limit · try 2/10 in 2h 5m (10:05) · a/big
  opencode-turbo ~/app -s ses_1
`)
	same(t, screen.Short(append(sessions, asks)), "2 need you · 1 failed · 1 recovering")
	same(t, screen.Short(nil), "")
}

func TestManyFinishedSessionsAreCounted(t *testing.T) {
	var sessions []journal.Session
	for _, state := range []journal.State{journal.Failed, journal.Done} {
		for range 8 {
			sessions = append(sessions, session(state, "x", ""))
		}
	}
	if got := screen.Status(sessions); strings.Count(got, "Failed") != 8 || strings.Count(got, "Done") != 5 || !strings.Contains(got, "and 3 more") {
		t.Error(got)
	}
}

func TestReport(t *testing.T) {
	same(t, screen.Report([]journal.Story{story()}), `
✗ Failed  Port the parser  ~/app
  not logged in
  8h 30m · 2 recoveries · $1.50 · ended 1h 30m ago

  ████████████▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒▒░███████████
  Mar 9 22:00                                     Mar 10 06:30
  █ working 3h 23m   ▒ waiting for a provider 5h 6m
  ░ waiting for you 1m

Failures
  23:42:00  outage on a/big → try 0
            and 4 more of the same
  23:47:00  outage on a/big → try 5
  23:48:00  outage on a/big → try 6
  ▲ OpenCode retried 1 step whose tools had already run, so they
    may have run twice.

Models        time   steps   tokens in     out     cost
  a/big     1h 42m      40   1,234,567   8,900    $1.50
  b/small    1m 1s       1           9       1   <$0.01

Files changed
  a.go
  /etc/b

Next
  Run opencode auth login. In the session, F5 continues the
  turn.
  opencode-turbo ~/app -s ses_1
`)
}

func TestColourAndASCIIChangeOnlyTheLook(t *testing.T) {
	stories := []journal.Story{story(), story()}
	coloured, ascii := screen, screen
	coloured.Colour, ascii.ASCII = true, true
	got := coloured.Report(stories)
	if !strings.Contains(got, "\x1b[35m▒▒▒") {
		t.Errorf("no coloured bar in %q", got)
	}
	same(t, ansi.Strip(got), screen.Report(stories))
	if got := ascii.Report(stories) + ascii.Status([]journal.Session{stories[0].Session}); strings.ContainsFunc(got, func(r rune) bool { return r > '~' }) {
		t.Error(got)
	}
}

func TestStoredTextStaysText(t *testing.T) {
	const evil = "x\x1b]0;y\a\nforged\u202e"
	s := story()
	s.Session.Session, s.Folder, s.Title, s.Cause, s.Model, s.Warning, s.NextStep, s.Remarks, s.Files = evil, evil, evil, evil, evil, evil, evil, []string{evil}, []string{evil}
	s.Failures[0].Failure, s.Models[0].Model = journal.Failure{Model: evil, Cause: evil, Response: evil}, evil
	s.Wrapper.Server = journal.Server{Kind: journal.Joined, URL: evil}
	unknown := session(evil, "", "")
	for _, width := range []int{0, 1, 20, 200} {
		screen := Screen{Width: width, Now: now}
		sessions := []journal.Session{s.Session, unknown}
		got := screen.Report([]journal.Story{s}) + screen.Status(sessions) + screen.Short(sessions) + screen.Standing(unknown)
		if strings.ContainsAny(got, "\x1b\a\u202e") || strings.Contains(got, "\nforged") {
			t.Errorf("at width %d: %q", width, got)
		}
	}
}

func TestWatchFitsTheScreenAndScrolls(t *testing.T) {
	w := &watch{screen: screen}
	w.Update(tea.WindowSizeMsg{Width: 30, Height: 9})
	w.Update(reading{at: now, sessions: []journal.Session{session(journal.Failed, "First", ""), session(journal.Done, "Second", "")}})
	shows := func(text string) {
		t.Helper()
		lines := strings.Split(w.View(), "\n")
		for _, line := range lines {
			if len(lines) != 9 || ansi.StringWidth(line) > 30 {
				t.Fatalf("it does not fit:\n%s", w.View())
			}
		}
		if !strings.Contains(strings.Join(lines, ""), text) {
			t.Errorf("no %q in:\n%s", text, w.View())
		}
	}
	shows("First")
	shows("opencode-turbo ~/app -s ses_1")
	for range 3 {
		w.Update(tea.KeyMsg{Type: tea.KeyPgDown})
	}
	shows("Second")
	if _, command := w.Update(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("q")}); command() != tea.Quit() {
		t.Error("q does not quit")
	}
}
