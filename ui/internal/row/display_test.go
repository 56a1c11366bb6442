package row

import (
	"regexp"
	"testing"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

func TestWhichSession(t *testing.T) {
	snapshot := status.Snapshot{Sessions: []status.Session{
		{ID: "theirs", Title: "Twin", Foreign: true},
		{ID: "old", Title: "Twin", Old: true},
		{ID: "newest", Title: "New session - 2030-01-07T14:30:22.000Z", PromptText: "Log in with DB_PASS=hunter22"},
		{ID: "parent", Title: "Twin", SubagentIDs: []string{"child"}},
		{ID: "blank"},
	}}
	for choice, want := range map[Choice][2]string{
		{"parent", true}:  {"parent", ""},
		{"child", true}:   {"parent", ""},
		{"theirs", true}:  {"theirs", ""},
		{"unknown", true}: {"", ""},
		{"", true}:        {"", ""},
		{"", false}:       {"newest", "Log in with DB_PASS=[hidden]"},
		{"old", false}:    {"old", "Twin"},
		{"blank", false}:  {"blank", "New session"},
	} {
		if session, name := choice.session(snapshot); [2]string{session.ID, name} != want {
			t.Errorf("%+v shows %q as %q, want %q", choice, session.ID, name, want)
		}
	}
}

func TestWhatTheUserShouldKnowBeforeLeaving(t *testing.T) {
	running := doing(status.Activity{State: status.Waiting, Since: ago(1), Heard: now, Resumable: true})
	home := doing(status.Activity{State: status.Ready})
	home.Limits = []status.Limit{
		{Model: api.Model{ModelID: "big"}, Until: ago(-3600), Stated: true},
		{Model: api.Model{ModelID: "past"}, Until: ago(1), Stated: true},
		{Model: api.Model{ModelID: "small"}, Until: ago(-300)},
	}
	for want, view := range map[string]View{
		"⏳ Waiting · 1.0s · not protected · F5 protect": with(running, func(s *status.Session) { s.Unprotected = true }),
		"⏳ Waiting · 1.0s  goal round 3/50": with(running, func(s *status.Session) {
			s.Goal, s.Resumable = status.Goal{Round: 3, MaxRounds: 50}, false
		}),
		"● Ready · big limited until 15:30 · small limited, next try at 14:35": home,
	} {
		if got := squeezed(view); got != want {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}
}

func TestF5ActsOnlyOnASessionThatIsShownOrNamed(t *testing.T) {
	failure := status.Activity{State: status.Failed, Cause: "bad key", Resumable: true}
	snapshot := status.Snapshot{Link: status.Online, Sessions: []status.Session{
		{ID: "a", Title: "Fix the parser in the first of two packages", Activity: failure},
		{ID: "b", Title: "Docs", Activity: failure, Foreign: true},
		{ID: "c", Title: "Tests", Activity: status.Activity{State: status.Done}},
	}}
	display := Display{Renderer: inPane}
	// No time passes, so each session must replace the last at once.
	for _, c := range []struct {
		choice      Choice
		width       int
		id, pattern string
		retry       bool
	}{
		{Choice{}, 100, "a", `F5 retry +in "Fix the parser in t… of two packages"$|F5 retry +in "Fix the .*….*two packages"$`, true},
		{Choice{}, 35, "a", `^❌ Failed +in "Fix the…packages"$`, true},
		{Choice{}, 25, "a", `^❌ Failed$`, false},
		{Choice{}, 0, "a", `^$`, false},
		{Choice{"b", true}, 0, "b", `^$`, true},
		{Choice{"b", true}, 60, "b", `^❌ Failed · bad key · F5 retry +\+1 failed$`, true},
		{Choice{"c", true}, 60, "c", `^✅ Done`, false},
		{Choice{"d", true}, 60, "", `^● Ready`, false},
	} {
		display.Choice = c.choice
		frame := display.Draw(snapshot, now, c.width)
		if frame.SessionID != c.id || frame.Retry != c.retry || !regexp.MustCompile(c.pattern).MatchString(frame.Text) {
			t.Errorf("%+v gives %+v", c, frame)
		}
	}
}
