package journal

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

func TestHowASessionStands(t *testing.T) {
	online := func(session status.Session) status.Snapshot {
		return status.Snapshot{Link: status.Online, Sessions: []status.Session{session}}
	}
	for wanted, play := range map[string]func(*testing.T, Journal){
		"working since 0s in tui, live: ": func(t *testing.T, j Journal) {
			start(t, j, tui).is(0, status.Waiting).step(0, 5, "main").is(6, status.UsingTools)
		},
		"cut off since 5s in tui: its wrapper was killed in the middle of the turn": func(t *testing.T, j Journal) {
			start(t, j, tui).is(0, status.Working).step(0, 5, "main").kill()
		},
		"cut off since 50s in tui: its wrapper ended during a countdown": func(t *testing.T, j Journal) {
			start(t, j, tui2).fails(10, 100, "outage").leaves(50)
		},
		"unwatched since 0s in tui: its wrapper was killed; OpenCode may have gone on": func(t *testing.T, j Journal) {
			start(t, j, tui2).is(0, status.Working).kill()
		},
		"unwatched since 9s in attach: its wrapper lost the server; OpenCode may have gone on": func(t *testing.T, j Journal) {
			a := start(t, j, attach).is(0, status.Working)
			a.reconcile(status.Snapshot{Link: status.Offline, Sessions: []status.Session{a.session}}, at(9))
		},
		"recovering since 0s in attach, live: outage": func(t *testing.T, j Journal) {
			start(t, j, attach).fails(0, 100, "outage").reconcile(status.Snapshot{Link: status.Offline}, at(9))
		},
		"working since 0s in attach, live: ": func(t *testing.T, j Journal) {
			a := start(t, j, attach).is(0, status.Working)
			a.reconcile(status.Snapshot{Link: status.Offline}, at(9))
			a.reconcile(online(a.session), at(14))
		},
		"replaced since 9s in tui, live: a newer prompt followed": func(t *testing.T, j Journal) {
			a := start(t, j, tui2).is(0, status.Working)
			a.session.PromptID = "msg_of_another_client"
			a.reconcile(online(a.session), at(9))
		},
		"working since 20s in detached, live: ": func(t *testing.T, j Journal) {
			first := start(t, j, tui2).is(0, status.Working)
			start(t, j, detached).is(20, status.Working)
			first.step(0, 21, "main").leaves(22)
		},
		"done since 30s in detached: ": func(t *testing.T, j Journal) {
			first := start(t, j, tui2).is(0, status.Working)
			start(t, j, detached).is(30, status.Done).leaves(30)
			first.leaves(31)
		},
		"recovering since 11s in serve, live: outage": func(t *testing.T, j Journal) {
			start(t, j, serve).fails(10, 100, "outage")
			follower := start(t, j, attach)
			follower.session.Following = true
			follower.fails(11, 100, "outage")
		},
	} {
		t.Run(wanted, func(t *testing.T) {
			j := newJournal(t)
			play(t, j)
			s := find(t, j)
			live := map[bool]string{true: ", live"}[s.Live]
			want(t, "session", fmt.Sprintf("%s since %v in %s%s: %s", s.State, s.Since.Sub(epoch), s.Wrapper.Mode, live, s.Cause), wanted)
		})
	}
}

func TestStatusListsWhatNeedsTheUserFirst(t *testing.T) {
	j := newJournal(t)
	live, dead := start(t, j, serve), start(t, j, tui)
	play := func(a *actor, id string, second float64, state status.State) {
		a.session.ID = id
		a.is(second, state)
	}
	const twoDaysAgo = -48 * 3600
	play(live, "live-done", twoDaysAgo, status.Done)
	play(live, "live-working", 1, status.Working)
	play(live, "live-asks", 2, status.NeedsYou)
	play(live, "live-recovers", 3, status.Recovering)
	live.session.Warning = "silent for 10m"
	play(live, "live-stalled", 4, status.Working)
	play(dead, "dead-done", 5, status.Done)
	play(dead, "dead-stopped", 5, status.Stopped)
	play(dead, "dead-failed-long-ago", twoDaysAgo, status.Failed)
	play(dead, "dead-failed", 6, status.Failed)
	play(dead, "dead-working", 7, status.Working)
	dead.kill()
	background := start(t, j, detached)
	play(background, "background-done", 8, status.Done)
	play(background, "background-done-long-ago", twoDaysAgo, status.Done)
	background.leaves(9)
	done, _ := j.Find("live-done")
	os.Chtimes(done.files[0].path, time.Time{}, at(twoDaysAgo))

	listed, err := j.Status(at(10))
	var ids []string
	for _, session := range listed.Sessions {
		ids = append(ids, session.Session)
	}
	want(t, "error", err, nil)
	want(t, "order", strings.Join(ids, " "), "live-asks dead-failed dead-working live-stalled live-recovers live-working background-done live-done")

	for id, wanted := range map[string]string{"-asks": "live-asks", "dead-failed": "dead-failed", "live-r": "live-recovers", "live": "fits 5", "": "no session", "x": "no session"} {
		if session, err := j.Find(id); session.Session != wanted && !strings.Contains(fmt.Sprint(err), wanted) {
			t.Errorf("Find(%q) = %q, %v; want %s", id, session.Session, err, wanted)
		}
	}
}

func TestOpenCommand(t *testing.T) {
	const url = "http://127.0.0.1:4096"
	for _, test := range []struct {
		server Server
		live   bool
		want   string
	}{
		{Server{1, Private, ""}, true, ""},
		{Server{1, Hosted, url}, true, "attach " + url + " --dir "},
		{Server{1, Hosted, url}, false, ""},
		{Server{1, Joined, url}, false, "attach " + url + " --dir "},
		{Server{2, Service, ""}, false, ""},
		{Server{2, Private, ""}, false, "--standalone "},
		{Server{2, Hosted, url}, true, "--server " + url + " "},
		{Server{2, Hosted, url}, false, "--standalone "},
		{Server{2, Joined, url}, false, "--server " + url + " "},
	} {
		session := Session{Turn: Turn{Session: "ses_a", Folder: "/work"}, Wrapper: Wrapper{Server: test.server}, Live: test.live}
		want(t, fmt.Sprint(test.server, test.live), session.OpenCommand("/wo"), "opencode-turbo "+test.want+"/work -s ses_a")
	}
}

func TestAShellReadsTheFolderBack(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("runs Unix shells")
	}
	names := []string{"two  spaces", "it's", `back\slash\\'`, "$(echo x) `echo y`; z", "*", "!!", "a=b,{c,d}", "%s#", "日本語", "line\nbreak", "\x1b[31mred'\\", "-\t", "\u202eright", "last\n"}
	for _, shell := range []string{"sh", "bash", "zsh", "fish"} {
		if _, err := exec.LookPath(shell); err != nil {
			continue
		}
		home := t.TempDir()
		for _, name := range names {
			command := Session{Turn: Turn{Session: "ses a", Folder: home + "/" + name}}.OpenCommand(home)
			if strings.ContainsFunc(command, func(r rune) bool { return !unicode.IsPrint(r) }) {
				t.Errorf("%q cannot be shown", command)
			}
			run := exec.Command(shell, "-c", strings.Replace(command, "opencode-turbo", "printf '[%s]'", 1))
			run.Env = append(os.Environ(), "HOME="+home)
			output, _ := run.Output()
			want(t, shell+": "+command, strings.Replace(string(output), "\n/]", "\n]", 1), "["+home+"/"+name+"][-s][ses a]")
		}
	}
}

// BenchmarkStatus reads a journal that is at both its bounds, with a session in each file.
func BenchmarkStatus(b *testing.B) {
	j := newJournal(b)
	var size int64
	for wrapper := range 20 {
		a := start(b, j, serve)
		for session := range maxFileCount / 20 {
			a.session.ID = fmt.Sprint("ses_", wrapper, "_", session)
			a.is(0, status.Working)
			for step := range 140 {
				a.step(float64(step), float64(step+1), "main", "/work/parser.go")
			}
		}
	}
	files, _ := j.files()
	for _, f := range files {
		info, _ := os.Stat(f.path)
		size += info.Size()
	}
	for b.Loop() {
		if listed, _ := j.Status(time.Now()); len(listed.Sessions) != maxFileCount {
			b.Fatalf("%d sessions", len(listed.Sessions))
		}
	}
	b.ReportMetric(float64(size)/(1<<20), "MiB")
}
