package row

import (
	"image/color"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"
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
	view := doing(status.Activity{State: status.Recovering, Resumable: true, Attempt: 2, MaxAttempts: 10, Next: ago(-3.2), Cause: "rate limit", Detail: "Please slow down a great deal"})
	view.Session.Model, view.others[running] = api.Model{ModelID: "big-model"}, []string{"b", "c"}
	return view
}

var inPane = Renderer{InPane: true}

func (r Renderer) text(view View, width int) string {
	text, _ := r.Row(view, now, width)
	return text
}

// squeezed draws a wide row, with "  " between its two ends.
func squeezed(view View) string {
	return regexp.MustCompile(`  +`).ReplaceAllString(inPane.text(view, 300), "  ")
}

func with(view View, change func(*status.Session)) View {
	change(&view.Session)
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
		"⠇ Working · 3.2s · 567 tokens":                        doing(status.Activity{State: status.Working, Since: ago(3.2), Heard: now, Tokens: 567}),
		"🔧 bash · 12.5s":                                       tools(status.Tool{Name: "bash", Since: ago(12.5)}),
		"🔧 bash · 12.5s / 30s":                                 tools(status.Tool{Name: "bash", Since: ago(12.5), Timeout: 30 * time.Second}),
		"🔧 edit · 2.5s · 567 tokens":                           tools(status.Tool{Name: "edit", Since: ago(2.5), Tokens: 567}),
		"🔧 bash +1 · 2.0s · 🔧 grep 1.0s":                       tools(status.Tool{Name: "bash", Since: ago(2)}, status.Tool{Name: "grep", Since: ago(1)}),
		"🔧 task · 1m · ↳ 🤔 Thinking · 12.0s · 1,234 tokens":    tools(status.Tool{Name: "task", Since: ago(60), Subagent: &thinking}),
		"⚠️ Retrying · attempt 2 · in 1h (15:30) · Overloaded": doing(status.Activity{State: status.Retrying, Attempt: 2, Next: ago(-3600), Cause: "Overloaded"}),
		"✋ Needs you · Which one?":                             doing(status.Activity{State: status.NeedsYou, Cause: "Which one?"}),
		"✅ Done · 1m 30s · 14:30:22 · 2 recoveries":            done,
		"❌ Failed · bad key · F5 retry":                        doing(status.Activity{State: status.Failed, Resumable: true, Cause: "bad key", Detail: "Bad key"}),
		"■ Stopped · by you":                                   doing(status.Activity{State: status.Stopped}),
		"○ Connecting":                                         {},
	} {
		if got := squeezed(view); got != want {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}
}

func TestLeastUsefulGoesFirst(t *testing.T) {
	for width, want := range map[int]string{
		110: "🔄 Auto-recovering · 2/10 · in 4s · rate limit · Please slow down a gre… · F5 now · Esc Esc cancel  +2 running",
		86:  "🔄 Auto-recovering · 2/10 · in 4s · rate limit · F5 now · Esc Esc cancel    +2 running",
		67:  "🔄 Recovering · 2/10 · in 4s · rate limit · F5 now · Esc Esc cancel",
		50:  "🔄 Recovering · in 4s · F5 now · Esc Esc cancel",
		34:  "🔄 Recovering · in 4s · F5 now",
		9:   "🔄 Recove",
		1:   "",
	} {
		if got := inPane.text(recovering(), width); got != want {
			t.Errorf("at %d\ngot  %q\nwant %q", width, got, want)
		}
	}
}

func TestAnyTextFitsAndStaysText(t *testing.T) {
	hostile := rapid.Map(rapid.SliceOf(rapid.SampledFrom([]string{"\x1b[2J", "\x1b]0;x\a", "\u009b", "\x9b", "\r\n", "\u202e", "word ", "世界", "👩‍👩‍👧"})), func(s []string) string { return strings.Join(s, "") })
	rapid.Check(t, func(t *rapid.T) {
		view, text, width := recovering(), hostile.Draw(t, "text"), rapid.IntRange(-1, 200).Draw(t, "width")
		view.Session.State = rapid.SampledFrom([]status.State{status.Recovering, status.UsingTools, status.Failed}).Draw(t, "state")
		view.Session.Cause, view.Session.Model.ModelID, view.Warnings, view.Session.Tools = text, text, []string{text}, []status.Tool{{Name: text, Command: text}}
		view.Name, view.others[failed], view.Session.NextStep, view.Session.TookOver = text, []string{text}, text, text
		view.Session.Stalled, view.Session.Warning = true, text
		indented := Renderer{InPane: true, Indent: rapid.IntRange(0, 4).Draw(t, "indent")}
		plain, coloured := indented.text(view, width), indented.InColour(color.White).text(view, width)
		if ansi.StringWidth(plain) > max(width, 0) || strings.ContainsFunc(plain, unicode.IsControl) || strings.Contains(plain, "\u202e") || ansi.Strip(coloured) != plain {
			t.Fatalf("plain %q, coloured %q", plain, coloured)
		}
	})
}

func TestASCII(t *testing.T) {
	for state := range headings {
		view := recovering()
		view.Name, view.Session.Models = strings.Repeat("long ", 20), []api.Model{{ModelID: "a"}, {ModelID: "b"}}
		view.Session.State, view.Session.Tools = state, []status.Tool{{Name: "task", Subagent: &status.Activity{State: status.Working}}}
		if got := (Renderer{ASCII: true, InPane: true}).text(view, 120); strings.ContainsFunc(got, func(r rune) bool { return r > unicode.MaxASCII }) {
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
			view, again := settler.Settle(doing(status.Activity{State: state}), now.Add(time.Duration(i)*FrameInterval))
			if view.Session.State != c.shown[i] || (again == 0) != (c.shown[i] == d) {
				t.Errorf("%s: frame %d shows %s, and asks for the next in %s", name, i, view.Session.State, again)
			}
		}
	}
}

func TestEndings(t *testing.T) {
	main, spare := api.Model{ModelID: "main"}, api.Model{ModelID: "spare"}
	yesterday := func(s *status.Session) { s.Started, s.Ended = ago(86400+5), ago(86400) }
	done := doing(status.Activity{State: status.Done})
	for want, view := range map[string]View{
		"⚠️ Unfinished · empty reply · F5 continue":     doing(status.Activity{State: status.Unfinished, Cause: "empty reply", Resumable: true}),
		"■ Stopped · recovery cancelled · F5 continue":  doing(status.Activity{State: status.Stopped, Cause: "recovery cancelled", Resumable: true}),
		"❌ Failed · too long · F5 retry · try /compact": doing(status.Activity{State: status.Failed, Resumable: true, Cause: "too long", NextStep: "try /compact"}),
		"❌ Failed · bad key · Jan 6 14:30 · F5 retry":   with(doing(status.Activity{State: status.Failed, Resumable: true, Cause: "bad key"}), yesterday),
		"✅ Done · 5.0s · Jan 6 14:30":                   with(done, yesterday),
		"✅ Done · Jan 7 2029":                           with(done, func(s *status.Session) { s.Ended = now.AddDate(-1, 0, 0) }),
		"✅ Done · no final answer · 3 todos open":       with(done, func(s *status.Session) { s.Remarks = []string{"no final answer", "3 todos open"} }),
		"✅ Done  $0.42 · main → spare":                  with(done, func(s *status.Session) { s.Cost, s.Model, s.Models = 0.42, main, []api.Model{main, spare} }),
	} {
		if got := squeezed(view); got != want {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}
}

func TestTheJob(t *testing.T) {
	waiting := doing(status.Activity{State: status.Waiting, Since: ago(1), Heard: now})
	tools := func(tools ...status.Tool) View { return doing(status.Activity{State: status.UsingTools, Tools: tools}) }
	works := status.Tool{Name: "task", Since: ago(60), Subagent: &status.Activity{State: status.Waiting, Since: now, Heard: now}}
	waits := status.Tool{Name: "task", Since: ago(5), Subagent: &status.Activity{State: status.Retrying, Next: ago(-30), Cause: "slow down"}}
	behind := works
	behind.Background = true
	for want, view := range map[string]View{
		"⏳ Waiting · 1.0s  todos 3/7 · turn 2m 5s · $1.25": with(waiting, func(s *status.Session) { s.TodosDone, s.Todos, s.Started, s.Cost = 3, 7, ago(125), 1.25 }),
		"⏳ Waiting · 1.0s  spare took over: rate limit · main back at 15:30": with(waiting, func(s *status.Session) {
			s.Model.ModelID, s.TookOver, s.OwnModel.ModelID, s.OwnModelBack = "spare", "rate limit", "main", ago(-3600)
		}),
		"⏳ Waiting · 1.0s · silent for 10m · F5 retry":              with(waiting, func(s *status.Session) { s.Stalled, s.Warning, s.Resumable = true, "silent for 10m", true }),
		"⏳ Waiting · 1.0s · same calls again":                       with(waiting, func(s *status.Session) { s.Looping, s.Warning = true, "same calls again" }),
		"⚠️ Retrying · attempt 1 · in 30s · F5 now":                 doing(status.Activity{State: status.Retrying, Attempt: 1, Next: ago(-30), Resumable: true}),
		"🔧 bash · 2.0s · go test ./... && go vet ./... && static…":  tools(status.Tool{Name: "bash", Since: ago(2), Command: "go test ./... &&\n  go vet ./... && staticcheck ./..."}),
		"🔧 3 subagents · 1 waiting · 1m · retry in 30s · slow down": tools(works, waits, works),
		"🔧 2 subagents +1 · 1 in background · 1m · 🔧 grep 1.0s":     tools(status.Tool{Name: "grep", Since: ago(1)}, works, behind),
		"🔧 task in background · 1m · ↳ ⏳ Waiting · 0.0s":            tools(behind),
	} {
		if got := squeezed(view); got != want {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}
}

func TestAt80Columns(t *testing.T) {
	long := strings.Repeat("many words ", 10)
	countdown := with(recovering(), func(s *status.Session) { s.Attempt, s.Next, s.Cause, s.TookOver = 10, ago(-3599), long, long })
	named := countdown
	named.Name = long
	failure := doing(status.Activity{State: status.Failed, Resumable: true, Cause: long, Detail: long, NextStep: "run opencode auth login"})
	failure.Warnings = []string{long}
	for pattern, view := range map[string]View{
		`in 59m 59s · many words.* · F5 now · Esc Esc cancel$`:        countdown,
		`in 59m 59s · F5 now · Esc Esc cancel +in "many`:              named,
		`Failed · many words.* · F5 retry · run opencode auth login$`: failure,
	} {
		if got := (Renderer{InPane: true, Indent: 2}).text(view, 79); !regexp.MustCompile(pattern).MatchString(got) {
			t.Errorf("%q does not match %q", got, pattern)
		}
	}
}

func TestOtherSessions(t *testing.T) {
	in := func(state status.State, title string) status.Session {
		return status.Session{ID: title, Title: title, Activity: status.Activity{State: state}}
	}
	foreign, old, stalled, parent := in(status.Failed, "theirs"), in(status.Failed, "old"), in(status.Waiting, "Slow"), in(status.UsingTools, "parent")
	foreign.Foreign, old.Old, stalled.Stalled = true, true, true
	parent.Tools = []status.Tool{{Subagent: &status.Activity{State: status.Retrying}}}
	shown := in(status.Failed, "shown")
	shown.Resumable = true
	view := NewView(status.Snapshot{Link: status.Online, Sessions: []status.Session{
		shown, foreign, old, stalled, parent, in(status.Failed, "Parser"), in(status.Failed, "Docs"), in(status.Done, "done"),
		in(status.Recovering, "a"), in(status.Retrying, "b"), in(status.Thinking, "c"), in(status.Unfinished, "Tests"),
	}}, shown, "")
	for width, want := range map[int]string{
		200: "  +2 failed: Parser, Docs · +1 unfinished: Tests · +1 stuck: Slow · +3 waiting to retry · +1 running",
		100: "  +2 failed · +1 unfinished · +1 stuck · +3 waiting to retry · +1 running",
		35:  "  +2 failed",
	} {
		if got := inPane.text(view, width); !strings.HasSuffix(got, want) {
			t.Errorf("at %d\ngot  %q\nwant %q", width, got, want)
		}
	}
}

func TestAnEndGetsItsDateAfterMidnight(t *testing.T) {
	var settler Settler
	done := with(doing(status.Activity{State: status.Done}), func(s *status.Session) { s.Ended = now })
	_, today := settler.Settle(done, now)
	_, tomorrow := settler.Settle(done, now.AddDate(0, 0, 1))
	if today != dateInterval || tomorrow != 0 {
		t.Errorf("the next frame is in %s today, and in %s tomorrow", today, tomorrow)
	}
}

func TestTextCanBeReadOnAnyBackground(t *testing.T) {
	if got := contrast(color.Gray{0x77}, color.White); got < 4.47 || got > 4.49 {
		t.Errorf("#777777 on white has contrast %.2f; WCAG gives 4.48", got)
	}
	view := with(doing(status.Activity{State: status.Done}), func(s *status.Session) { s.Model.ModelID, s.Recoveries, s.Remarks = "main", 1, []string{"remark"} })
	rapid.Check(t, func(t *rapid.T) {
		var background color.Color = ansi.IndexedColor(rapid.Byte().Draw(t, "index"))
		if rapid.Bool().Draw(t, "direct") {
			background = color.RGBA{rapid.Byte().Draw(t, "r"), rapid.Byte().Draw(t, "g"), rapid.Byte().Draw(t, "b"), 255}
		}
		screen := vt.NewEmulator(60, 1)
		screen.WriteString(Renderer{Indent: 2}.InColour(background).text(view, 59))
		for x := range 60 {
			cell := screen.CellAt(x, 0)
			if cell.Width == 0 {
				continue // the second half of an emoji
			}
			if cell.Style.Bg == nil || contrast(cell.Style.Bg, background) != 1 {
				t.Fatalf("column %d has the background %v", x, cell.Style.Bg)
			}
			if cell.Content != " " && (cell.Style.Fg == nil || contrast(cell.Style.Fg, background) < 4.5) {
				t.Fatalf("%q in column %d has the colour %v", cell.Content, x, cell.Style.Fg)
			}
		}
		if got := strings.TrimRight(screen.String(), " "); !strings.HasPrefix(got, "  ✅") || ansi.StringWidth(got) != 58 {
			t.Fatalf("the margins of %q are not 2", got)
		}
	})
}

func BenchmarkFrame(b *testing.B) {
	display := Display{Renderer: inPane.InColour(color.Black)}
	display.Choice = Choice{SessionID: "a", OnScreen: true}
	snapshot := status.Snapshot{Link: status.Online, Sessions: []status.Session{{
		ID: "a", Title: "Fix the parser", Started: ago(100), Cost: 1, Model: api.Model{ModelID: "main"},
		Activity: status.Activity{State: status.Working, Since: ago(3), Heard: now, Tokens: 1234},
	}}}
	b.ReportAllocs()
	for b.Loop() {
		display.Draw(snapshot, now, 119)
	}
}
