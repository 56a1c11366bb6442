package journal

import (
	"os"
	"strings"
	"testing"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// night plays a turn with two equal failures, a fallback and a permission, lag seconds late.
func night(a *actor, lag float64) {
	a.is(lag, status.Waiting).step(0, 10+lag, "main", "/work/b.go", "/work/a.go")
	a.fails(12+lag, 12, "rate limit").is(12.001+lag, status.Working).fails(12.002+lag, 100, "rate limit")
	a.session.Model = model("spare")
	a.is(100+lag, status.Thinking).is(105+lag, status.NeedsYou).is(135+lag, status.UsingTools).step(100, 140+lag, "spare", "/work/a.go")
	a.session.Ended = at(140)
	a.is(140+lag, status.Done)
}

const wholeNight = "done, working 12s, waiting for a provider 1ms, working 1ms, waiting for a provider 1m27.998s, working 5s, waiting for you 30s, working 5s, " +
	"!rate limit, !rate limit, test/main 1 steps 10s, test/spare 1 steps 10s, 2 recoveries, $0.5"

func TestAStoryComesOutOnceAndWhole(t *testing.T) {
	for name, test := range map[string]struct {
		play func(t *testing.T, j Journal)
		want string
	}{
		"one wrapper": {func(t *testing.T, j Journal) { night(start(t, j, tui), 0) }, wholeNight},
		"a follower that sees everything later": {func(t *testing.T, j Journal) {
			night(start(t, j, serve), 0)
			follower := start(t, j, attach)
			follower.session.Following = true
			night(follower, 0.5)
		}, wholeNight},
		"two that act": {func(t *testing.T, j Journal) {
			night(start(t, j, serve), 0)
			night(start(t, j, attach), 0.5)
		}, wholeNight},
		"a countdown that passes to the detached process": {func(t *testing.T, j Journal) {
			start(t, j, tui2).is(0, status.Working).step(0, 10, "main").fails(12, 100, "rate limit").leaves(20)
			start(t, j, detached).is(21, status.Waiting).fails(21, 100, "rate limit").is(100, status.Working).fails(110, 120, "rate limit").is(120, status.Working).step(120, 130, "main").is(130, status.Done)
		}, "done, working 12s, waiting for a provider 1m28s, working 10s, waiting for a provider 10s, working 10s, !rate limit, !rate limit, test/main 2 steps 20s, 2 recoveries, $0.5"},
		"a running turn that passes on with a gap": {func(t *testing.T, j Journal) {
			start(t, j, tui2).is(0, status.Working).fails(5, 6, "cut").is(6, status.Working).leaves(20)
			start(t, j, detached).is(23, status.Working).fails(30, 32, "cut").is(32, status.Working).is(40, status.Done)
		}, "done, working 5s, waiting for a provider 1s, working 14s, not watched 3s, working 7s, waiting for a provider 2s, working 8s, !cut, !cut, test/main 0 steps 0s, 2 recoveries, $0"},
		"a follower that goes on after the leader is killed": {func(t *testing.T, j Journal) {
			start(t, j, attach).is(0, status.Working).step(0, 10, "main").kill()
			follower := start(t, j, attach)
			follower.session.Following = true
			follower.is(0.1, status.Working).step(0, 10.1, "main").step(10, 20, "main").is(20, status.Done)
		}, "done, working 20s, test/main 2 steps 20s, 0 recoveries, $0.5"},
		"subagents' steps with equal figures": {func(t *testing.T, j Journal) {
			for _, wrapper := range []Wrapper{serve, attach} {
				start(t, j, wrapper).is(0, status.Working).step(0, 10, "main").step(0, 10, "main").is(10, status.Done)
			}
		}, "done, working 10s, test/main 2 steps 10s, 0 recoveries, $0.5"},
		"F5 after a failure": {func(t *testing.T, j Journal) {
			start(t, j, tui).is(0, status.Working).is(10, status.Failed).is(70, status.Working).is(80, status.Done)
		}, "done, working 10s, waiting for you 1m0s, working 10s, 0 recoveries, $0"},
		"a turn that goes on": {func(t *testing.T, j Journal) { start(t, j, tui).is(0, status.Working).is(10, status.NeedsYou) },
			"needs you, working 10s, waiting for you 3m10s, 0 recoveries, $0"},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJournal(t)
			test.play(t, j)
			want(t, "story", outline(find(t, j).Story(at(200))), test.want)
		})
	}
}

func TestFilesAreListedOnce(t *testing.T) {
	j := newJournal(t)
	night(start(t, j, tui), 0)
	want(t, "files", strings.Join(find(t, j).Story(at(200)).Files, " "), "/work/a.go /work/b.go")
}

func TestANewPromptEndsTheStoryBeforeIt(t *testing.T) {
	j := newJournal(t)
	a := start(t, j, tui).is(0, status.Working).fails(10, 100, "outage")
	a.session.PromptID, a.session.Started, a.session.State = "msg_2", at(30), status.Ready
	a.is(30, status.Working).is(40, status.Done)
	stories := find(t, j).Stories(epoch, at(200))
	if len(stories) != 2 || stories[0].Newest || !stories[1].Newest {
		t.Fatalf("got %+v", stories)
	}
	want(t, "first", outline(stories[0]), "replaced, working 10s, waiting for a provider 20s, !outage, test/main 0 steps 0s, 0 recoveries, $0")
	want(t, "second", outline(stories[1]), "done, working 10s, 0 recoveries, $0")
}

func TestAPeriodReadsBackOnlyToTheStartOfItsTurns(t *testing.T) {
	const day = 24 * 3600
	j := newJournal(t)
	// inOwnFile plays part of a turn in a file that was last written when that part ended.
	inOwnFile := func(prompt string, started, second float64, state status.State) {
		a := start(t, j, tui2)
		a.session.PromptID, a.session.Started = prompt, at(started)
		a.is(second-1, status.Working).step(second-1, second, "main").is(second, state).kill()
		files, _ := j.files()
		for _, f := range files {
			if f.wrapperID == a.writer.id {
				os.Chtimes(f.path, at(second), at(second))
			}
		}
	}
	inOwnFile("old", -9*day, -8*day, status.Done)
	inOwnFile("long", -5*day, -4*day, status.Working)
	inOwnFile("long", -5*day, -day, status.Working)
	inOwnFile("long", -5*day, 10, status.Done)
	inOwnFile("new", 20, 30, status.Done)
	stories, _ := j.Stories(epoch, at(40))
	if len(stories) != 2 || stories[0].Prompt != "long" || stories[0].Cost != 0.75 {
		t.Errorf("got %+v", stories)
	}
	want(t, "lines read of the old turn", len(find(t, j).turnsSince(epoch)["old"]), 0)
}

func TestEachQueuedPromptHasAStoryWithItsFailure(t *testing.T) {
	j := newJournal(t)
	a := start(t, j, tui2).is(0, status.Working)
	a.emit(status.Event{At: at(4), Failure: &status.Failure{Cause: "usage limit"}}).is(4, status.Failed)
	first := a.session
	a.session.PromptID, a.session.Started = "msg_2", at(4)
	second := a.is(4, status.Working).is(30, status.Working).session
	a.session = first
	a.is(50, status.Done)
	a.session = second
	a.is(50, status.Done)
	stories := find(t, j).Stories(epoch, at(200))
	if len(stories) != 2 {
		t.Fatalf("got %+v", stories)
	}
	want(t, "first", outline(stories[0]), "done, working 4s, in the queue 46s, !usage limit, 0 recoveries, $0")
	want(t, "second", outline(stories[1]), "done, working 46s, 0 recoveries, $0")
}
