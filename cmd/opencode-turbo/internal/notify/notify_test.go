package notify

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

var (
	start      = time.Date(2030, 1, 7, 12, 0, 0, 0, time.Local)
	own, spare = api.Model{ProviderID: "p", ModelID: "own"}, api.Model{ProviderID: "p", ModelID: "spare"}
)

type (
	session  = status.Session
	sessions = []status.Session
)

// in returns a session whose turn has lasted a minute.
func in(state status.State, changes ...func(*session)) session {
	s := session{ID: "s", PromptID: "first", Started: start, Ended: start.Add(time.Minute), OwnModel: own, Activity: status.Activity{State: state}}
	for _, change := range changes {
		change(&s)
	}
	return s
}

// held repeats each session for long enough to be noticed.
func held(each ...session) (looks sessions) {
	for _, s := range each {
		looks = append(looks, s, s)
	}
	return looks
}

func noticesOf(looks sessions) (all []Notice) {
	var w watcher
	for i, s := range looks {
		notices, _ := w.look(status.Snapshot{Sessions: sessions{s}}, start.Add(time.Duration(i)*steadyDelay), steadyDelay)
		all = append(all, notices...)
	}
	return all
}

func TestOccasions(t *testing.T) {
	working, failed, asks := in(status.Working), in(status.Failed), in(status.NeedsYou)
	wait := func(d time.Duration) func(*session) {
		return func(s *session) { s.Next, s.Cause = start.Add(d), "rate limit" }
	}
	looping := in(status.Working, func(s *session) { s.Looping, s.Warning = true, "same calls" })
	stalled := in(status.Waiting, func(s *session) { s.Stalled, s.Warning = true, "silent for 10m" })
	longer := stalled
	longer.Warning = "silent for 11m"
	tookOver := func(s *session) { s.Model, s.TookOver = spare, "rate limit" }
	planned := func(s *session) { s.Latest = status.Recovery{Model: spare, Switch: true} }
	subagent := status.Tool{Subagent: &status.Activity{State: status.Retrying, Next: start.Add(time.Hour)}}
	for name, c := range map[string]struct {
		looks sessions
		want  string
	}{
		"a long turn":        {held(working, in(status.Done), in(status.Done)), "done Done in 1m0s"},
		"a short turn":       {held(in(status.Done, func(s *session) { s.Ended = start.Add(29 * time.Second) })), ""},
		"remarks":            {held(in(status.Done, func(s *session) { s.Remarks = []string{"no final answer", "3 todos open"} })), "done Done in 1m0s: no final answer, 3 todos open"},
		"the user's stop":    {held(in(status.Recovering), in(status.Stopped)), ""},
		"one failure":        {held(failed, in(status.Failed, func(s *session) { s.LastMessage = "later" })), "failed Failed: error"},
		"another after F5":   {held(failed, in(status.Failed, func(s *session) { s.Recoveries = 1 })), "failed Failed: error|failed Failed: error"},
		"the next turn's":    {held(failed, in(status.Failed, func(s *session) { s.PromptID = "second" })), "failed Failed: error|failed Failed: error"},
		"another terminal's": {held(in(status.Failed, func(s *session) { s.Foreign = true })), ""},
		"an old failure":     {held(in(status.Failed, func(s *session) { s.Old = true })), ""},
		"unfinished":         {held(in(status.Unfinished, func(s *session) { s.Cause = "empty reply" })), "unfinished Unfinished: empty reply"},
		"answered by --auto": {sessions{asks, working, asks, working}, ""},
		"two requests":       {held(asks, working, asks), "needs-you Needs you|needs-you Needs you"},
		"a loop":             {held(looping, working, looping), "looping Looping: same calls"},
		"a loop, and a request": {
			held(looping, in(status.NeedsYou, func(s *session) { s.Looping = true })), "looping Looping: same calls|needs-you Needs you",
		},
		"a stall":          {held(stalled, longer, working, longer), "stalled Stalled: silent for 10m"},
		"a short wait":     {held(in(status.Recovering, wait(10*time.Minute))), ""},
		"a long wait":      {held(in(status.Retrying, wait(time.Hour)), in(status.Recovering, wait(time.Hour/2))), "waiting Waiting until Mon 13:00: rate limit"},
		"a wait too long":  {held(in(status.Failed, wait(99*time.Hour))), "failed Failed: rate limit"},
		"subagents' waits": {held(in(status.UsingTools, func(s *session) { s.Tools = []status.Tool{{}, subagent, subagent} })), "waiting Waiting until Mon 13:00"},
		"a fallback":       {sessions{in(status.Working, tookOver), working, in(status.Working, tookOver)}, "fallback p/spare took over: rate limit"},
		"a brief fallback": {sessions{in(status.Working, planned, func(s *session) { s.Models = []api.Model{own, spare} })}, "fallback p/spare took over"},
		"a cancelled one":  {held(in(status.Recovering, planned, tookOver, wait(time.Minute)), in(status.Stopped, planned)), ""},
	} {
		var got []string
		for _, notice := range noticesOf(c.looks) {
			got = append(got, string(notice.Event)+" "+notice.Message)
		}
		if strings.Join(got, "|") != c.want {
			t.Errorf("%s gave %q, want %q", name, got, c.want)
		}
	}
}

func TestANoticeNamesTheLimitBehindIt(t *testing.T) {
	third := api.Model{ProviderID: "p", ModelID: "third"}
	on := func(models ...api.Model) session {
		return in(status.Working, func(s *session) { s.Models, s.Model, s.TookOver = models, models[len(models)-1], "limit" })
	}
	waits := in(status.Recovering, func(s *session) { s.Model, s.Next = own, start.Add(time.Hour) })
	limited := []status.Limit{{Model: own}, {Model: spare}}
	for name, c := range map[string]struct {
		session session
		limits  []status.Limit
		want    api.Model
	}{
		"a wait":            {waits, limited, own},
		"a fallback":        {on(own, spare), limited, own},
		"a second fallback": {on(own, spare, third), limited, spare},
		"an outage":         {on(own, spare), nil, api.Model{}},
		"a failure":         {in(status.Failed), limited, api.Model{}},
	} {
		var w watcher
		notices, _ := w.look(status.Snapshot{Sessions: sessions{c.session}, Limits: c.limits}, start, 0)
		if got := cmp.Or(notices[0].Limit, &status.Limit{}).Model; got != c.want {
			t.Errorf("%s is about %v, want %v", name, got, c.want)
		}
	}
}

func TestASessionWithNoTitleIsNamedByItsPrompt(t *testing.T) {
	untitled := in(status.Failed, func(s *session) { s.PromptText = "Restore with mysql -phunter" })
	if got := noticesOf(held(untitled))[0].Title; got != "Restore with mysql -p[hidden]" {
		t.Error(got)
	}
}

func TestTakingOverATurnDoesNotRepeatItsWait(t *testing.T) {
	w := watcher{began: start.Add(time.Minute)}
	waits := in(status.Retrying, func(s *session) { s.Next, s.Model, s.TookOver = start.Add(time.Hour), spare, "rate limit" })
	var at []int
	for i, s := range held(waits, waits, waits, in(status.Working), waits) {
		notices, _ := w.look(status.Snapshot{Sessions: sessions{s}}, w.began.Add(time.Duration(i)*time.Second), steadyDelay)
		for range notices {
			at = append(at, i)
		}
	}
	if !slices.Equal(at, []int{9}) {
		t.Errorf("notices came at looks %v, want one for the second wait only", at)
	}
}

func TestNoticesHoldNoSecretsOrEscapes(t *testing.T) {
	const command, key = "psql plainsecret", "\x1b\\\a Bearer sk-abcdef0123456789abcdef"
	titled := func(s *session) { s.Title = key + strings.Repeat(" long", 1000) }
	notices := noticesOf(held(
		in(status.NeedsYou, titled, func(s *session) { s.Cause, s.SafeCause = command, "permission for bash psql" }),
		in(status.NeedsYou, func(s *session) { s.Cause = "another " + command }),
		in(status.NeedsYou, func(s *session) { s.Cause, s.SafeCause = key, key }),
		in(status.UsingTools, func(s *session) { s.Stalled, s.Warning, s.Tools = true, key, []status.Tool{{Command: command}} }),
		in(status.Failed, func(s *session) { s.Cause, s.Detail = key, "sent "+key }),
	))
	notices = append(notices, Abandoned(in(status.Working, titled), key))
	if len(notices) != 6 || notices[0].Message != "Needs you: permission for bash psql" {
		t.Fatal(notices)
	}
	for _, notice := range notices {
		text := notice.Title + notice.Message
		if strings.ContainsAny(text, "\x1b\a") || strings.Contains(text, "plainsecret") || strings.Contains(text, "sk-") || len(text) > 200 {
			t.Errorf("%+v", notice)
		}
	}
}

func TestJSON(t *testing.T) {
	done := in(status.Done, func(s *session) {
		s.Title, s.Directory, s.Models, s.Cost, s.Recoveries = "Fix", "/app", []api.Model{own}, 0.25, 2
		s.Model, s.TookOver = spare, "rate limit"
	})
	line, _ := json.Marshal(newNotice(Done, "Done", done, time.Unix(0, 0).UTC()))
	const want = `{"event":"done","message":"Done","title":"Fix","sessionID":"s","directory":"/app","time":"1970-01-01T00:00:00Z",` +
		`"models":["p/own","p/spare"],"cost":0.25,"recoveries":2}`
	if string(line) != want {
		t.Errorf("got  %s\nwant %s", line, want)
	}
}

func TestOnlyTheWrapperThatActsRunsTheCommand(t *testing.T) {
	for _, c := range []struct{ server, turn, echo bool }{{}, {true, false, true}, {false, true, true}} {
		var w watcher
		failed := in(status.Failed, func(s *session) { s.Following = c.turn })
		if notices, _ := w.look(status.Snapshot{Following: c.server, Sessions: sessions{failed}}, start, 0); notices[0].Echo != c.echo {
			t.Errorf("%+v gave %+v", c, notices)
		}
	}
}

// still is a source that never changes.
type still status.Snapshot

func (s still) Snapshot() status.Snapshot             { return status.Snapshot(s) }
func (still) Changes(context.Context) <-chan struct{} { return nil }

func TestWatchDeliversOnceWheneverItEnds(t *testing.T) {
	for _, lasts := range []time.Duration{time.Millisecond, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), lasts)
			defer cancel()
			began, after := time.Now(), []time.Duration(nil)
			Watch(ctx, still{Sessions: sessions{in(status.Failed)}}, func(Notice) { after = append(after, time.Since(began)) })
			if !slices.Equal(after, []time.Duration{min(lasts, steadyDelay)}) {
				t.Errorf("a watch of %s delivered after %v", lasts, after)
			}
		})
	}
}

func TestSequence(t *testing.T) {
	for env, want := range map[string]string{
		"TERM=xterm-ghostty":                  "\a\x1b]9;OpenCode: Done; yes\a",
		"TERM=xterm-ghostty VTE_VERSION=7800": "\a\x1b]9;OpenCode: Done; yes\a",
		"TERM=xterm-kitty":                    "\a\x1b]99;;OpenCode: Done; yes\x1b\\",
		"TERM=foot":                           "\a\x1b]777;notify;OpenCode;Done, yes\a",
		"TERM=tmux-256color":                  "\a\x1bPtmux;\x1b\x1b]9;OpenCode: Done; yes\a\x1b\\",
		"TERM=xterm VTE_VERSION=7800":         "\a",
		"TERM=alacritty":                      "\a",
	} {
		getenv := func(name string) string {
			_, rest, _ := strings.Cut(env, name+"=")
			value, _, _ := strings.Cut(rest, " ")
			return value
		}
		if got := (Notice{Message: "Done; yes"}).Sequence(getenv); got != want {
			t.Errorf("%s gets %q", env, got)
		}
	}
}
