package opencode2

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

var (
	mainModel  = api.Model{ProviderID: "test", ModelID: "main"}
	spareModel = api.Model{ProviderID: "test", ModelID: "spare"}
)

// played returns a rig that has had all the events of a recording, and the position at which they leave the turn.
func played(t *testing.T, recording string) (r *rig, position string) {
	r = newRig(t, recording)
	r.play(r.events...)
	r.take()
	return r, r.sessions[r.id].position
}

// edit puts text after the first mark in the answer of one of the session's routes.
func (r *rig) edit(route, mark, text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	path := strings.Replace(route, "S", "/api/session/"+r.id, 1)
	if !strings.Contains(r.answers[path], mark) {
		r.t.Fatalf("%s has no %s", route, mark)
	}
	r.answers[path] = strings.NewReplacer(",]", "]", ",}", "}").Replace(strings.Replace(r.answers[path], mark, mark+text+",", 1))
}

// store adds a newest message, or an inbox item, to the session.
func (r *rig) store(route, id, kind, fields string) {
	r.edit(route, `"data":[`, fmt.Sprintf(`{"id": %q, "type": %q, "time": {"created": %d}%s}`, id, kind, time.Now().UnixMilli(), fields))
}

func (r *rig) runs() { r.edit("/api/session/active", `"data":{`, `"`+r.id+`": {}`) }

const ourMetadata = `"metadata": {"opencodeTurbo": true}`

func TestNothingIsWrittenToASessionThatHasMovedOn(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"a newer prompt":        func(r *rig) { r.store("S/message", "msg_new", "user", "") },
		"a prompt in the inbox": func(r *rig) { r.store("S/inbox", "msg_new", "user", "") },
		"a stop":                func(r *rig) { r.store("S/message", "msg_new", "idle", `, "outcome": "interrupted"`) },
		"an undo":               func(r *rig) { r.edit("S", `"data":{`, `"revert": {}`) },
		"a running turn":        (*rig).runs,
		"an unheard prompt from before the end": func(r *rig) {
			r.edit("S/inbox", `"data":[`, `{"id": "msg_new", "type": "user", "time": {"created": 1}}`)
		},
		"a prompt that only an event shows": func(r *rig) {
			r.play(r.event("inbox.enqueued", `"inboxID": "msg_new", "item": {"type": "user"}`))
		},
		"another wrapper's continuation that only an event shows": func(r *rig) {
			r.play(r.event("inbox.enqueued", `"inboxID": "`+r.sessions[r.id].position+`turbo", "item": {"payload": {`+ourMetadata+`}}`))
		},
		"an undo that only an event shows": func(r *rig) { r.play(r.event("revert.staged", "")) },
		"a Withdraw during the read": func(r *rig) {
			r.onRequest = func(request string) {
				if request == "GET active" {
					r.locked(func() { r.sessions[r.id].withdrawals++ })
				}
			}
		},
	} {
		for _, kind := range []string{"Continue", "Compact"} {
			t.Run(kind+" after "+name, func(t *testing.T) {
				r, position := played(t, "failure")
				change(r)
				order := map[string]fact.Order{
					"Continue": fact.Continue{After: position, Model: spareModel}, "Compact": fact.Compact{After: position, Model: spareModel},
				}[kind]
				if err := r.do(order).Err; !errors.Is(err, fact.ErrMovedOn) || len(r.writes) > 0 {
					t.Errorf("wrote %q: %v", r.writes, err)
				}
			})
		}
	}
}

func TestAPromptDuringTheSwitchStopsTheContinuation(t *testing.T) {
	r, position := played(t, "failure")
	r.onRequest = func(request string) {
		if request == "POST S/model" {
			r.play(r.event("inbox.enqueued", `"inboxID": "msg_new", "item": {"type": "user"}`))
		}
	}
	if err := r.do(fact.Continue{After: position, Model: spareModel}).Err; !errors.Is(err, fact.ErrMovedOn) || strings.Contains(fmt.Sprint(r.writes), "synthetic") {
		t.Errorf("wrote %q: %v", r.writes, err)
	}
}

// A compaction would delete the undone messages.
func TestAnUndoBetweenTheTwoPostsStopsTheCompaction(t *testing.T) {
	r, position := played(t, "failure")
	r.onRequest = func(request string) {
		if request == "POST S/synthetic" {
			r.play(r.event("revert.staged", ""))
		}
	}
	if err := r.do(fact.Compact{After: position}).Err; !errors.Is(err, fact.ErrMovedOn) || strings.Contains(fmt.Sprint(r.writes), "S/compact") {
		t.Errorf("wrote %q: %v", r.writes, err)
	}
}

func TestWrites(t *testing.T) {
	const (
		posted   = `POST S/synthetic {"id":"Pturbo","text":"Go on.","description":"Resumed","metadata":{"opencodeTurbo":true},"delivery":"steer","resume":true}`
		own      = `"own":{"providerID":"test","id":"main","variant":"high"}`
		spare    = `{"providerID":"test","id":"spare"}`
		giveBack = `POST S/model {"model":{"providerID":"test","id":"main","variant":"high"}}`
		unmark   = `PATCH S {"metadata":{"theirs":1}}`
	)
	resume := func(model api.Model) func(string) fact.Order {
		return func(at string) fact.Order {
			return fact.Continue{After: at, Model: model, Line: "Resumed", Notice: "Go on."}
		}
	}
	always := func(order fact.Order) func(string) fact.Order { return func(string) fact.Order { return order } }
	compact := func(at string) fact.Order { return fact.Compact{After: at, Notice: "Go on."} }
	tell := func(at string) fact.Order { return fact.Tell{Position: at, Notice: "Stop that."} }
	// lend puts the session on a model, with a mark of that version, and with the id of the newest switch.
	lend := func(model string, version int, newestSwitch string) func(*rig, string) {
		return func(r *rig, _ string) {
			r.edit("S", `"data":{`, fmt.Sprintf(`"model": {"providerID": "test", "id": %q}, "metadata": {"theirs": 1, "opencodeTurboModel":
				{"version": %d, %s, "lent": [%s], "switch": "msg_ours"}}`, model, version, own, spare))
			r.answers["/api/session/"+r.id+"/message?model-switched"] = `{"data": [{"id": "` + newestSwitch + `"}]}`
		}
	}
	for name, c := range map[string]struct {
		recording string
		prepare   func(r *rig, position string)
		order     func(position string) fact.Order
		want      []string
		movedOn   bool
	}{
		"a continuation":                   {recording: "failure", order: resume(mainModel), want: []string{posted}},
		"a continuation after a ! command": {recording: "bang", order: resume(mainModel), want: []string{posted}},
		"a continuation after an empty turn": {"failure", func(r *rig, _ string) {
			r.store("S/message", "msg_new", "idle", `, "outcome": "succeeded"`)
		}, resume(mainModel), []string{posted}, false},
		"no id twice": {"failure", func(r *rig, at string) {
			r.store("S/message", at+"turbo", "synthetic", ", "+ourMetadata)
		}, resume(mainModel), nil, false},
		"no id twice while it starts": {"failure", func(r *rig, at string) {
			r.store("S/inbox", at+"turbo", "synthetic", `, "payload": {`+ourMetadata+`}`)
			r.runs()
		}, resume(mainModel), nil, false},
		"a stored continuation is started": {"failure", func(r *rig, at string) {
			r.store("S/inbox", at+"turbo", "synthetic", `, "payload": {`+ourMetadata+`}`)
		}, resume(mainModel), []string{posted}, false},
		"a stored continuation is not started after an undo": {"undo", func(r *rig, at string) {
			r.store("S/inbox", at+"turbo", "synthetic", `, "payload": {`+ourMetadata+`}`)
		}, resume(mainModel), nil, false},
		"a stored continuation is not started after a stop": {"failure", func(r *rig, at string) {
			r.store("S/inbox", at+"turbo", "synthetic", `, "payload": {`+ourMetadata+`}`)
			r.store("S/message", "msg_new", "idle", `, "outcome": "interrupted"`)
		}, resume(mainModel), nil, false},
		"the mark comes before the switch": {"failure", func(r *rig, _ string) {
			r.edit("S", `"data":{`, `"model": {"providerID": "test", "id": "main", "variant": "high"}, "metadata": {"theirs": 1}`)
			r.answers["/api/session/"+r.id+"/message?model-switched"] = `{"data": [{"id": "msg_ours", "model": ` + spare + `}]}`
		}, resume(spareModel), []string{
			`PATCH S {"metadata":{"opencodeTurboModel":{"version":1,` + own + `,"lent":[` + spare + `]},"theirs":1}}`,
			`POST S/model {"model":` + spare + `}`,
			`PATCH S {"metadata":{"opencodeTurboModel":{"version":1,` + own + `,"lent":[` + spare + `],"switch":"msg_ours"},"theirs":1}}`,
			posted,
		}, false},
		"a return to the own model has its variant": {"failure", lend("spare", 1, "msg_ours"), resume(mainModel), []string{giveBack, unmark, posted}, false},
		"giving back":                   {"failure", lend("spare", 1, "msg_ours"), always(fact.GiveBack{}), []string{giveBack, unmark}, false},
		"the user picked another":       {"failure", lend("reserve", 1, "msg_ours"), always(fact.GiveBack{}), []string{unmark}, false},
		"the user picked the same":      {"failure", lend("spare", 1, "msg_theirs"), always(fact.GiveBack{}), []string{unmark}, false},
		"a mark of a later version":     {"failure", lend("spare", 2, "msg_ours"), always(fact.GiveBack{}), nil, false},
		"no switch after the turn":      {"failure", nil, always(fact.Switch{From: mainModel, To: spareModel}), nil, true},
		"no switch from another model":  {"waiting", lend("reserve", 1, "msg_theirs"), always(fact.Switch{From: mainModel, To: spareModel}), nil, true},
		"nothing is told after the end": {"failure", nil, tell, nil, true},
		"telling starts no turn": {"waiting", nil, tell, []string{
			`POST S/synthetic {"id":"PturboTell","text":"Stop that.","description":"","metadata":{"opencodeTurbo":true},"delivery":"steer","resume":false}`,
		}, false},
		"a compaction": {"failure", nil, compact, []string{
			`POST S/synthetic {"id":"PturboResume","text":"Go on.","description":"","metadata":{"opencodeTurbo":true},"delivery":"queue","resume":false}`,
			`POST S/compact {"id":"PturboCompact"}`,
		}, false},
		"the user's compaction has no work after it": {"compactfail", nil, compact, []string{`POST S/compact {"id":"PturboCompact"}`}, false},
		"only our messages are withdrawn": {"bang", func(r *rig, at string) {
			r.store("S/inbox", at+"turbo", "synthetic", `, "payload": {`+ourMetadata+`}`)
			r.store("S/inbox", "msg_new", "user", "")
		}, always(fact.Withdraw{}), []string{"DELETE S/inbox/Pturbo"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			r, position := played(t, c.recording)
			if c.prepare != nil {
				c.prepare(r, position)
			}
			if err := r.do(c.order(position)).Err; errors.Is(err, fact.ErrMovedOn) != c.movedOn || err != nil && !c.movedOn {
				t.Errorf("the answer is %v", err)
			}
			for i, write := range r.writes {
				r.writes[i] = strings.ReplaceAll(write, position, "P")
			}
			if difference := cmp.Diff(c.want, r.writes); difference != "" {
				t.Error(difference)
			}
		})
	}
}

func TestCheck(t *testing.T) {
	for name, c := range map[string]struct {
		change func(r *rig, position string)
		want   fact.Reading
	}{
		"nothing new":  {func(*rig, string) {}, fact.Reading{Newest: fact.Same}},
		"a prompt":     {func(r *rig, _ string) { r.store("S/message", "msg_new", "user", "") }, fact.Reading{Newest: fact.NewerPrompt}},
		"another step": {func(r *rig, _ string) { r.store("S/message", "msg_new", "assistant", ""); r.runs() }, fact.Reading{Newest: fact.NewerStep, Running: true}},
		"a tool": {func(r *rig, _ string) {
			r.store("S/message", "msg_new", "assistant", `, "content": [{"type": "tool", "name": "shell", "state": {"status": "running"}}]`)
			r.runs()
		}, fact.Reading{Newest: fact.NewerStep, Running: true, ToolRunning: true}},
		"a continuation": {func(r *rig, at string) { r.store("S/inbox", at+"turbo", "synthetic", `, "payload": {`+ourMetadata+`}`) }, fact.Reading{Newest: fact.Continuation}},
		"an undo and a cancel": {func(r *rig, _ string) {
			r.edit("S", `"data":{`, `"revert": {}, "metadata": {"opencodeTurboCancel": {"messageID": "m"}}`)
		}, fact.Reading{Newest: fact.Same, Undone: true, Cancel: api.Cancel{MessageID: "m"}}},
		"work elsewhere": {func(r *rig, _ string) {
			now := time.Now().UnixMilli()
			r.answers["/api/session"] = fmt.Sprintf(`{"data": [{"id": "ses_other", "time": {"updated": %d}}]}`, now)
			r.answers["/api/session/ses_other/message?user"] = fmt.Sprintf(`{"data": [{"time": {"created": %d}}]}`, now)
		}, fact.Reading{Newest: fact.Same, OtherWork: true}},
	} {
		t.Run(name, func(t *testing.T) {
			r, position := played(t, "failure")
			r.answers["/api/session"] = `{"data": []}`
			c.change(r, position)
			answer := r.do(fact.Check{Position: position, OtherWorkSince: time.Now().Add(-time.Hour)})
			answer.Reading.NextTry = nil
			if difference := cmp.Diff(c.want, answer.Reading); difference != "" || answer.Err != nil || len(r.take()) > 0 {
				t.Errorf("%s%v", difference, answer.Err)
			}
		})
	}
	t.Run("a subagent's tool", func(t *testing.T) {
		r, position := played(t, "failure")
		for path, answer := range maps.Clone(r.answers) {
			r.answers[strings.Replace(path, r.id, "ses_child", 1)] = answer
		}
		tool := `{"id": "msg_new", "type": "assistant", "content": [{"type": "tool", "name": "shell", "state": {"status": "running"}}]}`
		r.edit("/api/session/ses_child/message", `"data":[`, tool)
		r.edit("/api/session/active", `"data":{`, `"ses_child": {}`)
		if answer := r.do(fact.Check{Position: position, Running: []string{"ses_child"}}); !answer.Reading.ToolRunning {
			t.Errorf("%+v", answer)
		}
	})
	t.Run("a deleted session", func(t *testing.T) {
		r, position := played(t, "failure")
		clear(r.answers)
		if err := r.do(fact.Check{Position: position}).Err; !errors.Is(err, fact.ErrGone) {
			t.Error(err)
		}
	})
}

func TestWhoseInterrupt(t *testing.T) {
	for _, c := range []struct {
		interrupted bool
		end         string
		ours        bool
	}{{true, "interrupted", true}, {false, "interrupted", false}, {true, "failed", false}} {
		r, _ := played(t, "waiting")
		r.answers["/api/session/"+r.id+"/interrupt"] = fmt.Sprintf(`{"interrupted": %t}`, c.interrupted)
		r.onRequest = func(string) { r.play(r.event("execution."+c.end, `"reason": "user"`)) }
		if answer := r.do(fact.Interrupt{}); answer.Ours != c.ours || answer.Err != nil || len(all[fact.TurnEnded](r.take())) != 1 {
			t.Errorf("%+v: %+v", c, answer)
		}
	}
}

// The TUI's Esc Esc asks OpenCode to go on with what is in the inbox.
func TestOurMessageDoesNotUndoAStop(t *testing.T) {
	for name, c := range map[string]struct {
		usersPrompt bool
		want        []fact.Order
	}{
		"alone":                   {false, []fact.Order{fact.Withdraw{}, fact.Interrupt{}}},
		"beside the user's steer": {true, []fact.Order{fact.Withdraw{}}},
	} {
		r, position := played(t, "waiting")
		r.do(fact.Tell{Position: position})
		ours := `"inboxID": "` + position + `turboTell"`
		r.play(r.event("inbox.enqueued", ours+`, "item": {"type": "synthetic", "payload": {`+ourMetadata+`}}`))
		if c.usersPrompt {
			r.play(r.event("inbox.enqueued", `"inboxID": "msg_new", "item": {"type": "user"}`))
		}
		if got := r.play(r.event("execution.interrupted", `"reason": "user"`), r.event("inbox.delivered", ours)); !slices.Equal(got, c.want) {
			t.Errorf("%s: %#v", name, got)
		}
	}
}

// A service that dies just after it has stored a continuation does not run it at its next start.
func TestOurContinuationThatNeverStartedIsStillToBeSent(t *testing.T) {
	for name, c := range map[string]struct {
		ours, stopped, runs bool
		want                fact.Newest
	}{
		"ours":              {ours: true, want: fact.Same},
		"ours, starting":    {ours: true, runs: true, want: fact.Continuation},
		"ours, then a stop": {ours: true, stopped: true, want: fact.NewerStep},
		"another wrapper's": {want: fact.Continuation},
	} {
		t.Run(name, func(t *testing.T) {
			r, position := played(t, "failure")
			if c.ours {
				r.do(fact.Continue{After: position})
			}
			r.edit("S/inbox", `"data":[`, fmt.Sprintf(`{"id": "%sturbo", "type": "synthetic", "time": {"created": %d}, "payload": {%s}}`,
				position, time.Now().Add(-time.Second).UnixMilli(), ourMetadata))
			if c.stopped {
				r.store("S/message", "msg_new", "idle", `, "outcome": "interrupted"`)
			}
			if c.runs {
				r.runs()
			}
			if answer := r.do(fact.Check{Position: position}); answer.Err != nil || answer.Reading.Newest != c.want {
				t.Errorf("got %v (%v), want %v", answer.Reading.Newest, answer.Err, c.want)
			}
		})
	}
}
