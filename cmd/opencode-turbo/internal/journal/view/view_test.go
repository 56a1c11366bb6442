package view

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/google/go-cmp/cmp"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/journal"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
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
	same(t, screen.Status(journal.Status{Sessions: sessions}), `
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
	same(t, screen.Short(journal.Status{Sessions: append(sessions, asks)}), "2 need you · 1 failed · 1 recovering")
	same(t, screen.Short(journal.Status{Sessions: nil}), "")
}

func TestManyFinishedSessionsAreCounted(t *testing.T) {
	var sessions []journal.Session
	for _, state := range []journal.State{journal.Failed, journal.Done} {
		for range 8 {
			sessions = append(sessions, session(state, "x", ""))
		}
	}
	if got := screen.Status(journal.Status{Sessions: sessions}); strings.Count(got, "Failed") != 8 || strings.Count(got, "Done") != 5 || !strings.Contains(got, "and 3 more") {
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
  Or go on with no terminal:
  opencode-turbo turbo resume ses_1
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
	if got := ascii.Report(stories) + ascii.Overview(stories, now) + ascii.Status(journal.Status{Sessions: []journal.Session{stories[0].Session}}); strings.ContainsFunc(got, func(r rune) bool { return r > '~' }) {
		t.Error(got)
	}
}

func TestStoredTextStaysText(t *testing.T) {
	const evil = "x\x1b]0;y\a\nforged\u202e"
	s := story()
	s.Session.Session, s.Folder, s.Title, s.Cause, s.Model, s.Warning, s.NextStep, s.Remarks, s.Files = evil, evil, evil, evil, evil, evil, evil, []string{evil}, []string{evil}
	s.LastSentence = evil
	s.Failures[0].Failure, s.Models[0].Model = journal.Failure{Model: evil, Cause: evil, Response: evil}, evil
	s.Wrapper.Server = journal.Server{Kind: journal.Joined, URL: evil}
	unknown := session(evil, "", "")
	for _, width := range []int{0, 1, 20, 200} {
		screen := Screen{Width: width, Now: now}
		sessions := []journal.Session{s.Session, unknown}
		got := screen.Report([]journal.Story{s}) + screen.Overview([]journal.Story{s}, now) + screen.Status(journal.Status{Sessions: sessions}) + screen.Short(journal.Status{Sessions: sessions}) + screen.Standing(unknown)
		if strings.ContainsAny(got, "\x1b\a\u202e") || strings.Contains(got, "\nforged") {
			t.Errorf("at width %d: %q", width, got)
		}
	}
}

func TestStatusShowsLimitsAndAGoalsRound(t *testing.T) {
	goal := session(journal.Working, "Port", "")
	goal.Round, goal.MaxRounds = 7, 50
	listed := journal.Status{Sessions: []journal.Session{goal}, Limits: []status.Limit{
		{Model: api.Model{ProviderID: "a", ModelID: "big"}, Cause: "usage limit", Until: ago(-125), Stated: true},
		{Model: api.Model{ProviderID: "b", ModelID: "c"}, Cause: "rate limit", Until: ago(-5)},
	}}
	same(t, screen.Status(listed), `
▒ Limited     a/big · usage limit · until 10:05 (in 2h 5m)
▒ Limited     b/c · rate limit · next tried at 08:05 (in 5m)

● Working     Port  ~/app
  for 1h 30m  goal round 7/50 · a/big
  opencode-turbo ~/app -s ses_1
`)
	var out strings.Builder
	StatusJSON(&out, listed)
	for _, part := range []string{`"round": 7`, `"limits": [`, `"until": "2026-03-10T10:05:00Z"`} {
		if !strings.Contains(out.String(), part) {
			t.Errorf("no %s in %s", part, &out)
		}
	}
}

func TestOverview(t *testing.T) {
	turn := func(state journal.State, title string, seconds time.Duration, sentence string) journal.Story {
		s := journal.Story{Session: session(state, title, ""), Newest: true, LastSentence: sentence, Cost: 0.25}
		s.Timeline = []journal.Span{{Kind: journal.Worked, From: s.Started, To: s.Started.Add(seconds * time.Second)}}
		return s
	}
	edit, mended, answered := turn(journal.Done, "Rename", 9, "Renamed."), story(), turn(journal.Done, "Asked before", 5, "Which one?")
	edit.Files, edit.Session.Session = []string{"/a"}, "ses_0123456789abcdef"
	mended.Newest, mended.Title, answered.Newest = false, "Mended since", false
	stories := []journal.Story{
		edit, turn(journal.Done, "Chat", 20, "Hello."), answered, mended, turn(journal.Working, "Goes on", 60, ""),
		turn(journal.Done, "Migrate", 31, "Should I drop the legacy table?"), story(), turn(journal.Stopped, "Typo", 2, ""),
	}
	same(t, screen.Overview(stories, ago(720)), `
Since Mar 9 20:00: 2 jobs done · 2 not done · 1 going on
                   3 short chats
6h 48m worked · 10h 12m lost to providers · $4.50

✗ Failed      Port the parser  ~/app · 8h 30m · 2 files
  ses_1       not logged in
✓ Done        Migrate  ~/app · 31s
  ses_1       “Should I drop the legacy table?”
● Working     Goes on  ~/app · 1m
  ses_1
✗ Failed      Mended since  ~/app · 8h 30m · 2 files
  ses_1       not logged in
✓ Done        Rename  ~/app · 9s · 1 file
  89abcdef    “Renamed.”

opencode-turbo turbo report ID tells all about one
opencode-turbo turbo resume --all goes on with what broke off
`)
}
