package journal

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// restart is a `serve` that starts.
type restart struct {
	wrapper   Wrapper
	settings  config.Recover
	second    float64
	elsewhere bool
}

func newRestart() restart {
	return restart{wrapper: serve, settings: config.Default().Recover, second: 60}
}

func (r restart) run(t *testing.T, j Journal) (*actor, []recovery.Turn) {
	a := start(t, j, r.wrapper)
	taken, err := a.TakeOvers(t.Context(), r.settings, at(r.second), func(Turn) bool { return r.elsewhere })
	want(t, "error", err, nil)
	return a, taken
}

func TestWhatARestartTakes(t *testing.T) {
	const day = 24 * 3600
	running := func(t *testing.T, j Journal) { start(t, j, serve).is(0, status.Working).kill() }
	counting := func(t *testing.T, j Journal) { start(t, j, serve).fails(0, day, "usage limit").leaves(1) }
	then := func(wrapper Wrapper, play func(*actor)) func(*testing.T, Journal) {
		return func(t *testing.T, j Journal) {
			running(t, j)
			play(start(t, j, wrapper))
		}
	}
	for name, test := range map[string]struct {
		play   func(*testing.T, Journal)
		change func(*restart)
		taken  bool
	}{
		"a turn that was cut off":              {running, nil, true},
		"a countdown":                          {counting, nil, true},
		"a countdown that was lately due":      {counting, func(r *restart) { r.second = day + 3600 }, true},
		"a countdown with no restartOnCrash":   {counting, func(r *restart) { r.settings.RestartOnCrash = false }, true},
		"on another port":                      {running, func(r *restart) { r.wrapper.Server.URL = "http://127.0.0.1:1" }, true},
		"from another folder":                  {running, func(r *restart) { r.wrapper.Folder = "/else" }, true},
		"one that an attached TUI saw too":     {then(attach, func(a *actor) { a.is(1, status.Working).leaves(9) }), nil, true},
		"one that an attached TUI still shows": {then(attach, func(a *actor) { a.is(1, status.Working) }), nil, true},

		"another serve's":                     {running, func(r *restart) { r.wrapper.Folder, r.wrapper.Server.URL = "/else", "http://127.0.0.1:1" }, false},
		"the other generation's":              {running, func(r *restart) { r.wrapper.Server.Generation = 2 }, false},
		"an old turn":                         {running, func(r *restart) { r.second = day + 1 }, false},
		"an old countdown":                    {counting, func(r *restart) { r.second = 2*day + 1 }, false},
		"with recovery off":                   {counting, func(r *restart) { r.settings.Enabled = false }, false},
		"with no restartOnCrash":              {running, func(r *restart) { r.settings.RestartOnCrash = false }, false},
		"one the service may run":             {running, func(r *restart) { r.elsewhere = true }, false},
		"a live serve's":                      {func(t *testing.T, j Journal) { start(t, j, serve).is(0, status.Working) }, nil, false},
		"one that is watched on the old port": {then(attach, func(a *actor) { a.is(1, status.Working) }), func(r *restart) { r.wrapper.Server.URL = "http://127.0.0.1:1" }, false},
		"one that an attached TUI stopped":    {then(attach, func(a *actor) { a.is(1, status.Stopped) }), nil, false},
		"a live serve's that is offline": {func(t *testing.T, j Journal) {
			start(t, j, serve).is(0, status.Working).reconcile(status.Snapshot{Link: status.Offline}, at(5))
		}, nil, false},
		"a TUI's":                   {func(t *testing.T, j Journal) { start(t, j, tui).is(0, status.Working).kill() }, nil, false},
		"one that failed":           {func(t *testing.T, j Journal) { start(t, j, serve).is(0, status.Failed).kill() }, nil, false},
		"one that a live TUI took":  {then(tui, func(a *actor) { a.is(9, status.Working) }), nil, false},
		"one that a dead TUI took":  {then(tui, func(a *actor) { a.is(9, status.Working).kill() }), nil, false},
		"one that a TUI finished":   {then(tui, func(a *actor) { a.is(9, status.Done).kill() }), nil, false},
		"one with a prompt since":   {then(tui, func(a *actor) { a.session.PromptID = "msg_2"; a.is(9, status.Working).kill() }), nil, false},
		"one that Ctrl+C has ended": {then(serve, func(a *actor) { a.is(9, status.Working).StopRunningTurns("Ctrl+C", at(10)); a.kill() }), nil, false},
		"one that turbo stop has cancelled": {func(t *testing.T, j Journal) {
			counting(t, j)
			_, err := j.Stop(t.Context(), find(t, j))
			want(t, "error", err, nil)
		}, nil, false},
	} {
		t.Run(name, func(t *testing.T) {
			j, r := newJournal(t), newRestart()
			test.play(t, j)
			if test.change != nil {
				test.change(&r)
			}
			_, taken := r.run(t, j)
			want(t, "taken", len(taken) == 1, test.taken)
			if test.taken {
				want(t, "state", find(t, j).State, Recovering)
			}
		})
	}
}

func TestOnlyOneOfSeveralRestartsTakesATurn(t *testing.T) {
	j := newJournal(t)
	start(t, j, serve).is(0, status.Working).kill()
	var takers atomic.Int32
	var restarts sync.WaitGroup
	for range 4 {
		a := start(t, j, serve)
		restarts.Go(func() {
			taken, _ := a.TakeOvers(t.Context(), config.Default().Recover, at(60), func(Turn) bool {
				time.Sleep(20 * time.Millisecond) // between the reading and the writing
				return false
			})
			takers.Add(int32(len(taken)))
		})
	}
	restarts.Wait()
	want(t, "takers", takers.Load(), 1)
}

func TestACrashLoopEnds(t *testing.T) {
	for wanted, afterRestart := range map[string]func(a *actor, second float64){
		"3 takes, failed: 3 restarts brought no progress": func(*actor, float64) {},
		"7 takes, failed: 7 recoveries for one prompt":    func(a *actor, second float64) { a.is(second+1, status.Working).step(second, second+2, "main") },
		"20 takes, cut off: its wrapper was killed during a countdown": func(a *actor, second float64) {
			a.fails(second+1, 9000, "usage limit") // restarts during a wait use up nothing
		},
	} {
		j, r, takes := newJournal(t), newRestart(), 0
		r.settings.MaxPerPrompt = 7
		start(t, j, serve).is(0, status.Working).kill()
		for range 20 {
			r.second += 10
			a, taken := r.run(t, j)
			if takes += len(taken); len(taken) > 0 {
				afterRestart(a, r.second)
			}
			a.kill()
		}
		session := find(t, j)
		want(t, "end", fmt.Sprintf("%d takes, %s: %s", takes, session.State, session.Cause), wanted)
	}
}

func TestTheBudgetCarriesOver(t *testing.T) {
	j := newJournal(t)
	start(t, j, serve).fails(0, 1, "outage").is(1, status.Working).fails(2, 3, "outage").is(3, status.Working).kill()
	_, taken := newRestart().run(t, j)
	want(t, "taken", fmt.Sprint(taken), fmt.Sprint([]recovery.Turn{{Directory: "/work", SessionID: "ses_a", PromptID: "msg_1", Used: status.Used{Attempts: 2, Recoveries: 2}}}))
}
