package opencode2

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

var (
	mainModel  = api.Model{ProviderID: "test", ModelID: "main"}
	spareModel = api.Model{ProviderID: "test", ModelID: "spare"}
)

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
			r.send("inbox.enqueued", `"inboxID": "msg_new", "item": {"type": "user"}`)
		},
		"another wrapper's continuation that only an event shows": func(r *rig) {
			r.send("inbox.enqueued", `"inboxID": "`+r.state.sessions[r.id].position+`turbo", "item": {"payload": {`+ourMetadata+`}}`)
		},
		"an undo that only an event shows": func(r *rig) { r.send("revert.staged", "") },
		"a turn that ran during the read": func(r *rig) {
			r.on("GET active", func() { r.replace("S", `"idle":9`, `"idle":19`) })
		},
		"a Withdraw during the read": func(r *rig) {
			r.on("GET active", func() { close(r.calledOff) })
		},
	} {
		for _, kind := range []string{"Continue", "Compact"} {
			inBubble(t, kind+" after "+name, func(t *testing.T) {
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
	synctest.Test(t, func(t *testing.T) {
		r, position := played(t, "failure")
		r.on("POST S/model", func() { r.send("inbox.enqueued", `"inboxID": "msg_new", "item": {"type": "user"}`) })
		if err := r.do(fact.Continue{After: position, Model: spareModel}).Err; !errors.Is(err, fact.ErrMovedOn) || strings.Contains(fmt.Sprint(r.writes), "synthetic") {
			t.Errorf("wrote %q: %v", r.writes, err)
		}
	})
}

// A compaction would delete the undone messages.
func TestAnUndoBetweenTheTwoPostsStopsTheCompaction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, position := played(t, "failure")
		r.on("POST S/synthetic", func() { r.send("revert.staged", "") })
		if err := r.do(fact.Compact{After: position}).Err; !errors.Is(err, fact.ErrMovedOn) || strings.Contains(fmt.Sprint(r.writes), "S/compact") {
			t.Errorf("wrote %q: %v", r.writes, err)
		}
	})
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
			r.answer("S/message?model-switched", `[{"id": "`+newestSwitch+`"}]`)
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
			r.store("S/inbox", at+"turbo", "synthetic", ourItem)
			r.runs()
		}, resume(mainModel), nil, false},
		"a stored continuation is started": {"failure", func(r *rig, at string) {
			r.store("S/inbox", at+"turbo", "synthetic", ourItem)
		}, resume(mainModel), []string{posted}, false},
		"a stored continuation is not started after an undo": {"undo", func(r *rig, at string) {
			r.store("S/inbox", at+"turbo", "synthetic", ourItem)
		}, resume(mainModel), nil, false},
		"a stored continuation is not started after a stop": {"failure", func(r *rig, at string) {
			r.store("S/inbox", at+"turbo", "synthetic", ourItem)
			r.store("S/message", "msg_new", "idle", `, "outcome": "interrupted"`)
		}, resume(mainModel), nil, false},
		"the mark comes before the switch": {"failure", func(r *rig, _ string) {
			r.edit("S", `"data":{`, `"model": {"providerID": "test", "id": "main", "variant": "high"}, "metadata": {"theirs": 1}`)
			r.answer("S/message?model-switched", `[{"id": "msg_ours", "model": `+spare+`}]`)
		}, resume(spareModel), []string{
			`PATCH S {"metadata":{"opencodeTurboModel":{"version":1,` + own + `,"lent":[` + spare + `]},"theirs":1}}`,
			`POST S/model {"model":` + spare + `}`,
			`PATCH S {"metadata":{"opencodeTurboModel":{"version":1,` + own + `,"lent":[` + spare + `],"switch":"msg_ours"},"theirs":1}}`,
			posted,
		}, false},
		"a return to the own model has its variant": {"failure", lend("spare", 1, "msg_ours"), resume(mainModel), []string{giveBack, unmark, posted}, false},
		"a fallback that is given back during the read is not the user's pick": {"failure", func(r *rig, at string) {
			lend("spare", 1, "")(r, at)
			r.answer("S/message?model-switched", `[{"id": "msg_back", "model": {"providerID": "test", "id": "main", "variant": "high"}}]`)
		}, resume(mainModel), []string{posted}, false},
		"a model that the user picks is not lent": {"failure", lend("spare", 1, "msg_ours"), func(at string) fact.Order {
			return fact.Continue{After: at, Model: spareModel, Chosen: true, Line: "Resumed", Notice: "Go on."}
		}, []string{`POST S/model {"model":` + spare + `}`, unmark, posted}, false},
		"the own model has the variant that the user picks": {"failure", lend("spare", 1, "msg_ours"), func(at string) fact.Order {
			return fact.Continue{After: at, Model: mainModel, Variant: "low", Chosen: true, Line: "Resumed", Notice: "Go on."}
		}, []string{`POST S/model {"model":{"providerID":"test","id":"main","variant":"low"}}`, unmark, posted}, false},
		"a continuation after /cd": {recording: "moved", order: resume(mainModel), want: []string{posted}},
		"the environment comes first": {"failure", func(r *rig, _ string) { r.state.SetEnvironment(map[string]string{"A": "b"}) },
			resume(mainModel), []string{`PUT S/environment {"variables":{"A":"b"}}`, posted}, false},
		"giving back":                      {"failure", lend("spare", 1, "msg_ours"), always(fact.GiveBack{}), []string{giveBack, unmark}, false},
		"giving back at the same position": {"failure", lend("spare", 1, "msg_ours"), func(at string) fact.Order { return fact.GiveBack{Position: at} }, []string{giveBack, unmark}, false},
		"not if the job has gone on":       {"failure", lend("spare", 1, "msg_ours"), always(fact.GiveBack{Position: "msg_earlier"}), nil, true},
		"the user picked another":          {"failure", lend("reserve", 1, "msg_ours"), always(fact.GiveBack{}), []string{unmark}, false},
		"the user picked the same":         {"failure", lend("spare", 1, "msg_theirs"), always(fact.GiveBack{}), []string{unmark}, false},
		"a mark of a later version":        {"failure", lend("spare", 2, "msg_ours"), always(fact.GiveBack{}), nil, false},
		"no switch after the turn":         {"failure", nil, always(fact.Switch{From: mainModel, To: spareModel}), nil, true},
		"no switch from another model":     {"waiting", lend("reserve", 1, "msg_theirs"), always(fact.Switch{From: mainModel, To: spareModel}), nil, true},
		"nothing is told after the end":    {"failure", nil, tell, nil, true},
		"telling starts no turn": {"waiting", nil, tell, []string{
			`POST S/synthetic {"id":"PturboTell","text":"Stop that.","description":"","metadata":{"opencodeTurbo":true},"delivery":"steer","resume":false}`,
		}, false},
		"a compaction": {"failure", nil, compact, []string{
			`POST S/synthetic {"id":"PturboResume","text":"Go on.","description":"","metadata":{"opencodeTurbo":true},"delivery":"queue","resume":false}`,
			`POST S/compact {"id":"PturboCompact"}`,
		}, false},
		"the user's compaction has no work after it": {"compactfail", nil, compact, []string{`POST S/compact {"id":"PturboCompact"}`}, false},
		"only our messages are withdrawn": {"bang", func(r *rig, at string) {
			r.store("S/inbox", at+"turbo", "synthetic", ourItem)
			r.store("S/inbox", "msg_new", "user", "")
		}, always(fact.Withdraw{}), []string{"DELETE S/inbox/Pturbo"}, false},
	} {
		inBubble(t, name, func(t *testing.T) {
			r, position := played(t, c.recording)
			if c.prepare != nil {
				c.prepare(r, position)
			}
			if err := r.do(c.order(position)).Err; errors.Is(err, fact.ErrMovedOn) != c.movedOn || err != nil && !c.movedOn {
				t.Errorf("the answer is %v", err)
			}
			r.wantWrites(position, c.want...)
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
		"a continuation": {func(r *rig, at string) { r.store("S/inbox", at+"turbo", "synthetic", ourItem) }, fact.Reading{Newest: fact.Continuation}},
		"an undo and a cancel": {func(r *rig, _ string) {
			r.edit("S", `"data":{`, `"revert": {}, "metadata": {"opencodeTurboCancel": {"messageID": "m"}}`)
		}, fact.Reading{Newest: fact.Same, Undone: true, Cancel: api.Cancel{MessageID: "m"}}},
	} {
		inBubble(t, name, func(t *testing.T) {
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
	inBubble(t, "a subagent's tool", func(t *testing.T) {
		r, position := played(t, "failure")
		r.copySession("ses_child")
		tool := `{"id": "msg_new", "type": "assistant", "content": [{"type": "tool", "name": "shell", "state": {"status": "running"}}]}`
		r.edit("/api/session/ses_child/message", `"data":[`, tool)
		r.edit("/api/session/active", `"data":{`, `"ses_child": {}`)
		if answer := r.do(fact.Check{Position: position, Running: []string{"ses_child"}}); !answer.Reading.ToolRunning {
			t.Errorf("%+v", answer)
		}
	})
	inBubble(t, "a deleted session", func(t *testing.T) {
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
		inBubble(t, fmt.Sprint(c), func(t *testing.T) {
			r, _ := played(t, "waiting")
			r.answers[r.path("S/interrupt")] = fmt.Sprintf(`{"interrupted": %t}`, c.interrupted)
			end := r.event("execution."+c.end, `"reason": "user"`)
			r.on("POST S/interrupt", func() { time.AfterFunc(time.Second, func() { r.stream <- end }) })
			answer := r.do(fact.Interrupt{})
			if reported := len(all[fact.TurnEnded](r.take())) == 1; answer.Ours != c.ours || answer.Err != nil || reported != c.interrupted {
				t.Errorf("%+v, with the end reported: %t", answer, reported)
			}
			r.pass(time.Second)
		})
	}
}

// The TUI's Esc Esc asks OpenCode to go on with what is in the inbox.
func TestOurMessageDoesNotUndoAStop(t *testing.T) {
	const withdrawal, interrupt, usersPrompt = "DELETE S/inbox/PturboTell", "POST S/interrupt", `"inboxID": "msg_new", "item": {"type": "user"}`
	for name, c := range map[string]struct {
		// theirs means that another wrapper posted the message.
		theirs, promptBefore, promptAfter bool
		end                               string
		want                              []string
	}{
		"alone":                     {end: "interrupted", want: []string{withdrawal, interrupt}},
		"beside the user's steer":   {end: "interrupted", promptBefore: true, want: []string{withdrawal}},
		"before the user's prompt":  {end: "interrupted", promptAfter: true, want: []string{withdrawal}},
		"after a turn that failed":  {end: "failed", want: []string{withdrawal}},
		"that of another wrapper's": {end: "interrupted", theirs: true},
	} {
		inBubble(t, name, func(t *testing.T) {
			r, position := played(t, "waiting")
			if !c.theirs {
				r.do(fact.Tell{Position: position})
				r.written()
			}
			ours := `"inboxID": "` + position + `turboTell"`
			r.store("S/inbox", position+"turboTell", "synthetic", ourItem)
			r.send("inbox.enqueued", ours+`, "item": {"type": "synthetic"`+ourItem+`}`)
			if c.promptBefore {
				r.send("inbox.enqueued", usersPrompt)
			}
			r.send("execution."+c.end, `"reason": "user"`)
			if c.promptAfter {
				r.send("inbox.enqueued", usersPrompt)
			}
			r.send("inbox.delivered", ours)
			r.wantWrites(position, c.want...)
			if delivered := all[fact.TellDelivered](r.take()); len(delivered) != 1 {
				t.Errorf("its delivery was reported %d times", len(delivered))
			}
		})
	}
}

// wantWrites checks the writes so far, in which P stands for position.
func (r *rig) wantWrites(position string, want ...string) {
	r.t.Helper()
	writes := r.written()
	for i, write := range writes {
		writes[i] = strings.ReplaceAll(write, position, "P")
	}
	if difference := cmp.Diff(want, writes); difference != "" {
		r.t.Error(difference)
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
		inBubble(t, name, func(t *testing.T) {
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
