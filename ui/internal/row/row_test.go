package row

import (
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

var now = time.Date(2030, 1, 7, 14, 30, 22, 0, time.Local)

func ago(seconds float64) time.Time { return now.Add(-time.Duration(seconds * float64(time.Second))) }

func doing(a status.Activity) View {
	return View{Link: status.Online, Session: status.Session{ID: "a", Activity: a}}
}

func recovering() View {
	view := doing(status.Activity{State: status.Recovering, Attempt: 2, MaxAttempts: 10, Next: ago(-3.2), Cause: "rate limit", Detail: "Please slow down a great deal"})
	view.Session.Model, view.OthersRunning = api.Model{ModelID: "big-model"}, 2
	return view
}

func TestStates(t *testing.T) {
	done := doing(status.Activity{State: status.Done})
	done.Session.Started, done.Session.Ended, done.Session.Recoveries = ago(90), now, 2
	tools := func(tools ...status.Tool) View { return doing(status.Activity{State: status.UsingTools, Tools: tools}) }
	thinking := status.Activity{State: status.Thinking, Since: ago(12), Heard: now, Tokens: 1234}
	for want, view := range map[string]View{
		"⏳ Waiting · 1.5s":                                     doing(status.Activity{State: status.Waiting, Since: ago(1.5), Heard: now}),
		"⏳ Waiting · 2m 5s · quiet for 2m":                     doing(status.Activity{State: status.Waiting, Since: ago(125), Heard: ago(125)}),
		"🤔 Thinking · 12.0s · 1,234 tokens":                    doing(thinking),
		"⠋ Working · 3.2s · 567 tokens":                        doing(status.Activity{State: status.Working, Since: ago(3.2), Heard: now, Tokens: 567}),
		"🔧 bash · 12.5s":                                       tools(status.Tool{Name: "bash", Since: ago(12.5)}),
		"🔧 bash · 12.5s / 30s":                                 tools(status.Tool{Name: "bash", Since: ago(12.5), Timeout: 30 * time.Second}),
		"🔧 edit · 2.5s · 567 tokens":                           tools(status.Tool{Name: "edit", Since: ago(2.5), Tokens: 567}),
		"🔧 bash +1 · 2.0s · 🔧 grep 1.0s":                       tools(status.Tool{Name: "bash", Since: ago(2)}, status.Tool{Name: "grep", Since: ago(1)}),
		"🔧 task · 1m · ↳ 🤔 Thinking · 12.0s · 1,234 tokens":    tools(status.Tool{Name: "task", Since: ago(60), Subagent: &thinking}),
		"⚠️ Retrying · attempt 2 · in 1h (15:30) · Overloaded": doing(status.Activity{State: status.Retrying, Attempt: 2, Next: ago(-3600), Cause: "Overloaded"}),
		"✋ Needs you · Which one?":                             doing(status.Activity{State: status.NeedsYou, Cause: "Which one?"}),
		"✅ Done · 1m 30s · 14:30:22 · 2 recoveries":            done,
		"❌ Failed · bad key · F5 retry":                        doing(status.Activity{State: status.Failed, Cause: "bad key", Detail: "Bad key"}),
		"■ Stopped · by you":                                   doing(status.Activity{State: status.Stopped}),
		"○ Connecting":                                         {},
	} {
		if got := (Renderer{Keys: true}).Row(view, now, 200); got != want {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}
}

func TestLeastUsefulGoesFirst(t *testing.T) {
	for width, want := range map[int]string{
		110: "🔄 Auto-recovering · 2/10 · in 4s · rate limit · Please slow down a gre… · F5 now · Esc Esc cancel  +2 running",
		86:  "🔄 Auto-recovering · 2/10 · in 4s · rate limit · F5 now · Esc Esc cancel    +2 running",
		50:  "🔄 Auto-recovering · 2/10 · in 4s · rate limit",
		26:  "🔄 Auto-recovering · 2/10",
		9:   "🔄 Auto-r",
		1:   "",
	} {
		if got := (Renderer{Keys: true}).Row(recovering(), now, width); got != want {
			t.Errorf("at %d\ngot  %q\nwant %q", width, got, want)
		}
	}
}

func TestAnyTextFitsAndStaysText(t *testing.T) {
	hostile := rapid.Map(rapid.SliceOf(rapid.SampledFrom([]string{"\x1b[2J", "\x1b]0;x\a", "\u009b", "\x9b", "\r\n", "\u202e", "word ", "世界", "👩‍👩‍👧"})), func(s []string) string { return strings.Join(s, "") })
	rapid.Check(t, func(t *rapid.T) {
		view, text, width := recovering(), hostile.Draw(t, "text"), rapid.IntRange(-1, 200).Draw(t, "width")
		view.Session.State = rapid.SampledFrom([]status.State{status.Recovering, status.UsingTools, status.Failed}).Draw(t, "state")
		view.Session.Cause, view.Session.Model.ModelID, view.Warnings, view.Session.Tools = text, text, []string{text}, []status.Tool{{Name: text}}
		plain, coloured := Renderer{Keys: true}.Row(view, now, width), Renderer{Keys: true}.InColour().Row(view, now, width)
		if ansi.StringWidth(plain) > max(width, 0) || strings.ContainsFunc(plain, unicode.IsControl) || strings.Contains(plain, "\u202e") || ansi.Strip(coloured) != plain {
			t.Fatalf("plain %q, coloured %q", plain, coloured)
		}
	})
}

func TestASCII(t *testing.T) {
	for state := range headings {
		view := recovering()
		view.Session.State, view.Session.Tools = state, []status.Tool{{Name: "task", Subagent: &status.Activity{State: status.Working}}}
		if got := (Renderer{ASCII: true, Keys: true}).Row(view, now, 100); strings.ContainsFunc(got, func(r rune) bool { return r > unicode.MaxASCII }) {
			t.Errorf("%q", got)
		}
	}
}

func TestSettling(t *testing.T) {
	const w, k, d = status.Working, status.Thinking, status.Done
	for name, c := range map[string]struct{ in, shown []status.State }{
		"a new state waits 300 ms":    {[]status.State{w, k, k, k, k}, []status.State{w, w, w, w, k}},
		"a blip is never shown":       {[]status.State{w, d, d, w, w, w}, []status.State{w, w, w, w, w, w}},
		"a flurry does not freeze it": {[]status.State{w, k, d, k, d}, []status.State{w, w, w, w, d}},
	} {
		var settler Settler
		for i, state := range c.in {
			view, again := settler.Settle(doing(status.Activity{State: state}), now.Add(time.Duration(i)*Frame))
			if view.Session.State != c.shown[i] || (again == 0) != (c.shown[i] == d) {
				t.Errorf("%s: frame %d shows %s, and asks for the next in %s", name, i, view.Session.State, again)
			}
		}
	}
}

func TestOnScreen(t *testing.T) {
	long := strings.Repeat("long title ", 5)
	snapshot := status.Snapshot{Sessions: []status.Session{
		{ID: "latest", Title: "One"}, {ID: "long", Title: long}, {ID: "parent", Title: "Two", SubagentTitles: []string{"Look (@general subagent)"}},
	}}
	for title, want := range map[string]string{
		"": "latest", "OpenCode": "latest", "OC | Two": "parent", "OC | Look (@general subagent)": "parent",
		"OC | " + long[:37] + "…": "long", "OC | " + long[:37] + "...": "long", "OC | Never prompted": "",
	} {
		if got := OnScreen(snapshot, title).ID; got != want {
			t.Errorf("%q shows %q, want %q", title, got, want)
		}
	}
}
