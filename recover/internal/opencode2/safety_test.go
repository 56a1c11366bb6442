package opencode2

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// These tests are about the checks that keep a write from doing harm, and an end from being taken for another.

// withMark gives the session a loan of the model "spare", as it is stored before the switch is recorded.
func (r *rig) withMark(model string) {
	r.edit("S", `"data":{`, `"model": {"providerID": "test", "id": "`+model+`"}, "metadata": {"opencodeTurboModel":
		{"version": 1, "own": {"providerID": "test", "id": "main"}, "lent": [{"providerID": "test", "id": "spare"}]}}`)
	r.answer("S/message?model-switched", "[]")
}

// Each command is given once for each of its requests, which then fails.
func TestACommandEndsAtARequestThatFails(t *testing.T) {
	withOthers := func(r *rig) {
		r.copySession("ses_other")
		r.answer("/api/session", fmt.Sprintf(`[{"id": "ses_other", "time": {"updated": %d}}]`, time.Now().UnixMilli()))
	}
	for name, c := range map[string]struct {
		recording string
		prepare   func(*rig)
		order     func(position string) fact.Order
	}{
		"Continue": {"failure", func(r *rig) { r.withMark("spare") }, func(at string) fact.Order { return fact.Continue{After: at, Model: mainModel} }},
		"Continue on a pick": {"failure", func(r *rig) { r.withMark("spare") }, func(at string) fact.Order {
			return fact.Continue{After: at, Model: spareModel, Chosen: true}
		}},
		"Continue with a subagent": {"failure", func(r *rig) { r.copySession("ses_child"); r.copySession("ses_below") }, func(at string) fact.Order {
			return fact.Continue{After: at, Subagents: []fact.Subagent{{SessionID: "ses_child", Below: []fact.Subagent{{SessionID: "ses_below"}}}}}
		}},
		"Compact":   {"failure", func(*rig) {}, func(at string) fact.Order { return fact.Compact{After: at} }},
		"Tell":      {"waiting", func(*rig) {}, func(at string) fact.Order { return fact.Tell{Position: at} }},
		"Switch":    {"waiting", func(r *rig) { r.withMark("spare") }, func(string) fact.Order { return fact.Switch{From: spareModel, To: mainModel} }},
		"GiveBack":  {"failure", func(r *rig) { r.withMark("spare") }, func(string) fact.Order { return fact.GiveBack{} }},
		"Interrupt": {"waiting", func(*rig) {}, func(string) fact.Order { return fact.Interrupt{} }},
		"Check": {"failure", withOthers, func(at string) fact.Order {
			return fact.Check{Position: at, Running: []string{"ses_other"}, OtherWorkSince: time.Now().Add(-time.Hour), Goal: true}
		}},
	} {
		for failing, reached := 0, true; reached; failing++ {
			inBubble(t, fmt.Sprint(name, " ", failing), func(t *testing.T) {
				r, position := played(t, c.recording)
				r.state.SetEnvironment(map[string]string{})
				c.prepare(r)
				var requests []string
				r.onRequest = func(request string) {
					clear(r.failing)
					r.failing[request], requests = len(requests) == failing, append(requests, request)
				}
				err := r.do(c.order(position)).Err
				if reached = len(requests) > failing; (err != nil) != reached || errors.Is(err, fact.ErrMovedOn) {
					t.Errorf("after %q the answer is %v", requests, err)
				}
				if reached && slices.ContainsFunc(requests[failing+1:], func(request string) bool { return !strings.HasPrefix(request, "GET") }) {
					t.Errorf("%s failed, and was followed by %q", requests[failing], requests[failing+1:])
				}
			})
		}
	}
}

func TestSwitchingAModel(t *testing.T) {
	reserve := api.Model{ProviderID: "test", ModelID: "reserve"}
	const own, spare = `"own":{"providerID":"test","id":"main"}`, `{"providerID":"test","id":"spare"}`
	for name, c := range map[string]struct {
		prepare func(*rig)
		order   fact.Switch
		// want has the routes that are written to, and holds is part of the first write.
		want, holds string
		fails       bool
	}{
		"in a wait": {func(*rig) {}, fact.Switch{From: mainModel, To: spareModel}, "PATCH S, POST S/model", own, false},
		"to the next fallback, with both in the mark": {
			func(r *rig) { r.withMark("spare") }, fact.Switch{From: spareModel, To: reserve}, "PATCH S, POST S/model", own + `,"lent":[{"providerID":"test","id":"reserve"},` + spare, false,
		},
		"that another wrapper has made": {func(r *rig) { r.withMark("spare") }, fact.Switch{From: mainModel, To: spareModel}, "", "", false},
		"not without its mark":          {func(r *rig) { r.fail("PATCH S") }, fact.Switch{From: mainModel, To: spareModel}, "", "", true},
		"the user's pick is not marked ours": {func(r *rig) {
			r.answer("S/message?model-switched", `[{"id": "msg_theirs", "model": {"providerID": "test", "id": "reserve"}}]`)
		}, fact.Switch{From: mainModel, To: spareModel}, "PATCH S, POST S/model", own, false},
	} {
		inBubble(t, name, func(t *testing.T) {
			r, _ := played(t, "waiting")
			c.prepare(r)
			err := r.do(c.order).Err
			if writes := r.written(); routes(writes) != c.want || (err != nil) != c.fails || !strings.Contains(fmt.Sprint(writes), c.holds) {
				t.Errorf("wrote %q: %v", writes, err)
			}
		})
	}
}

// A session that has never had a step names no model, so the default is what it gets back.
func TestTheDefaultModelIsTheOwnOne(t *testing.T) {
	for usual, want := range map[string]string{"main": "PATCH S, POST S/model, POST S/synthetic", "spare": "POST S/synthetic", "unread": ""} {
		inBubble(t, usual, func(t *testing.T) {
			r := unheard(t, "failure")
			r.answer("S/message", `[{"id": "msg_2", "type": "idle", "outcome": "failed"}, {"id": "msg_1", "type": "user"}]`)
			r.answer("/api/agent", "[]")
			if usual != "unread" {
				r.answer("/api/model/default", `{"providerID": "test", "id": "`+usual+`"}`)
			}
			r.do(fact.Continue{After: "msg_2", Model: spareModel})
			if writes := r.written(); routes(writes) != want || usual == "main" && !strings.Contains(writes[0], `"own":{"providerID":"test","id":"main"}`) {
				t.Errorf("wrote %q", writes)
			}
		})
	}
}

func TestWhatIsBorrowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := played(t, "waiting")
		mark := func(version int) string {
			return fmt.Sprintf(`"metadata": {"opencodeTurboCancel": {"messageID": "m"}, "opencodeTurboModel":
				{"version": %d, "own": {"providerID": "test", "id": "main"}, "lent": [{"providerID": "test", "id": "spare"}]}}`, version)
		}
		for _, c := range []struct {
			kind, fields string
			want         fact.ModelSet
		}{
			{"metadata.updated", mark(1), fact.ModelSet{Model: mainModel, Own: mainModel, StrayMark: true}},
			{"model.selected", `"model": {"providerID": "test", "id": "spare"}`, fact.ModelSet{Model: spareModel, Own: mainModel, Borrowed: true}},
			{"metadata.updated", mark(2), fact.ModelSet{Model: spareModel, Own: spareModel}},
		} {
			r.send(c.kind, strings.ReplaceAll(c.fields, "\n", ""))
			if got := all[fact.ModelSet](r.take()); !slices.Equal(got, []fact.ModelSet{c.want}) {
				t.Errorf("after %s: %+v", c.kind, got)
			}
		}
	})
}

func TestWhatASessionEndsIn(t *testing.T) {
	queued := func(r *rig) {
		r.store("S/inbox", "msg_new", "user", `, "delivery": "queue"`)
		r.send("inbox.enqueued", `"inboxID": "msg_new", "item": {"type": "user", "delivery": "queue"}`)
	}
	for name, c := range map[string]struct {
		recording string
		change    func(r *rig, position string) (asked string)
		want      fact.Newest
	}{
		"a queued prompt that events have shown":                  {"waiting", func(r *rig, at string) string { queued(r); return at }, fact.Same},
		"a prompt that events have shown, and that starts a turn": {"failure", func(r *rig, at string) string { queued(r); return at }, fact.NewerPrompt},
		"the prompt that is the position":                         {"failure", func(r *rig, _ string) string { queued(r); return "msg_new" }, fact.Same},
		"a position that is out of reach": {"failure", func(r *rig, _ string) string {
			r.answer("S/message", `[{"id": "msg_9", "type": "assistant"}]`)
			return "msg_gone"
		}, fact.NewerPrompt},
		"the user's compaction": {"failure", func(r *rig, at string) string {
			r.store("S/message", "msg_new", "compaction", `, "reason": "manual"`)
			return at
		}, fact.NewerPrompt},
		"OpenCode's compaction": {"failure", func(r *rig, at string) string {
			r.store("S/message", "msg_new", "compaction", `, "reason": "auto"`)
			return at
		}, fact.NewerStep},
		"a continuation behind an empty turn and a note": {"failure", func(r *rig, at string) string {
			r.store("S/message", "msg_new", "idle", `, "outcome": "succeeded"`)
			r.store("S/message", "msg_switch", "model-switched", "")
			r.store("S/inbox", at+"turbo", "synthetic", ourItem)
			return at
		}, fact.Continuation},
		"a continuation that was stored after a stop": {"failure", func(r *rig, at string) string {
			r.store("S/message", "msg_new", "idle", `, "outcome": "interrupted"`)
			r.store("S/inbox", at+"turbo", "synthetic", ourItem)
			return at
		}, fact.NewerStep},
		"our continuation that has been delivered": {"failure", func(r *rig, at string) string {
			r.do(fact.Continue{After: at})
			r.store("S/message", at+"turbo", "synthetic", ", "+ourMetadata)
			return at
		}, fact.Continuation},
	} {
		inBubble(t, name, func(t *testing.T) {
			r, position := played(t, c.recording)
			if answer := r.do(fact.Check{Position: c.change(r, position)}); answer.Reading.Newest != c.want || answer.Err != nil {
				t.Errorf("got %+v, want %v", answer, c.want)
			}
		})
	}
}

// An interrupt is safe only inside a retry wait, and while no tool runs.
func TestACheckReadsWaitsAndTools(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, position := played(t, "waiting")
		for _, id := range []string{"ses_child", "ses_busy"} {
			r.copySession(id)
		}
		r.answer("/api/session/active", `{"`+r.id+`": {}, "ses_child": {}, "ses_busy": {}}`)
		r.answer("/api/session/ses_busy/message", `[{"id": "1", "type": "assistant", "content": [{"type": "tool", "name": "shell", "state": {"status": "running"}}]}]`)
		for _, c := range []struct {
			running, waiting []string
			tool             bool
		}{
			{nil, nil, false},
			{[]string{r.id, "ses_child", "ses_deleted"}, []string{"ses_child", r.id}, false},
			{[]string{"ses_busy", "ses_child"}, []string{"ses_child"}, true},
		} {
			answer := r.do(fact.Check{Position: position, Running: c.running})
			if got := slices.Sorted(maps.Keys(answer.Reading.NextTry)); !slices.Equal(got, c.waiting) || answer.Reading.ToolRunning != c.tool || answer.Err != nil {
				t.Errorf("for %q: %+v", c.running, answer)
			}
		}
	})
}

func TestOtherWork(t *testing.T) {
	const (
		prompt = `"type": "user"`
		edit   = `"type": "assistant", "content": [{"name": "edit", "state": {"status": "completed"}}]`
	)
	for name, c := range map[string]struct {
		listed string
		// messages are oldest first. One that begins with "-" is from before the wait.
		messages []string
		want     bool
	}{
		"a prompt and an edit":       {"", []string{prompt, edit}, true},
		"after an earlier answer":    {"", []string{prompt, `"type": "idle", "outcome": "succeeded"`, edit}, true},
		"a prompt from before":       {"", []string{"-" + prompt, edit}, false},
		"only a command":             {"", []string{prompt, strings.Replace(edit, "edit", "shell", 1)}, false},
		"an edit that failed":        {"", []string{prompt, strings.Replace(edit, "completed", "error", 1)}, false},
		"an edit after a failure":    {"", []string{prompt, `"type": "idle", "outcome": "failed"`, edit}, false},
		"an edit after a retry wait": {"", []string{prompt, `"type": "assistant", "retry": {}`, edit}, false},
		"a subagent's edit":          {`, "parentID": "ses_any"`, []string{prompt, edit}, false},
		"the session's own":          {`, "id": "OWN"`, []string{prompt, edit}, false},
	} {
		inBubble(t, name, func(t *testing.T) {
			r, position := played(t, "failure")
			now := time.Now().UnixMilli()
			r.answer("/api/session", strings.Replace(fmt.Sprintf(`[{"id": "ses_other", "time": {"updated": %d}%s}]`, now, c.listed), "OWN", r.id, 1))
			var stored []string
			for _, message := range slices.Backward(c.messages) {
				fields, earlier := strings.CutPrefix(message, "-")
				stored = append(stored, fmt.Sprintf(`{"time": {"created": %d}, %s}`, map[bool]int64{false: now, true: 1}[earlier], fields))
			}
			r.answer("/api/session/ses_other/message", "["+strings.Join(stored, ",")+"]")
			r.answer("S/message", "["+strings.Join(stored, ",")+"]")
			if answer := r.do(fact.Check{Position: position, OtherWorkSince: time.Now().Add(-time.Hour)}); answer.Reading.OtherWork != c.want || answer.Err != nil {
				t.Errorf("%+v", answer)
			}
			if answer := r.do(fact.Check{Position: position}); answer.Reading.OtherWork {
				t.Error("it was looked for unasked")
			}
		})
	}
}

func TestWritesThatMustNotBeRepeatedOrLate(t *testing.T) {
	inBubble(t, "a compaction that another wrapper has asked for", func(t *testing.T) {
		r, position := played(t, "failure")
		r.store("S/inbox", position+compactSuffix, "compaction", "")
		if err := r.do(fact.Compact{After: position}).Err; err != nil {
			t.Error(err)
		}
		r.wantWrites(position)
	})
	inBubble(t, "a warning after a newer prompt", func(t *testing.T) {
		r, position := played(t, "waiting")
		r.store("S/message", "msg_new", "user", "")
		r.do(fact.Tell{Position: position})
		r.wantWrites(position)
	})
	inBubble(t, "our compaction and its note are withdrawn", func(t *testing.T) {
		r, position := played(t, "failure")
		r.store("S/inbox", position+resumeSuffix, "synthetic", ourItem)
		r.store("S/inbox", position+compactSuffix, "compaction", "")
		r.do(fact.Withdraw{})
		r.wantWrites(position, "DELETE S/inbox/PturboCompact", "DELETE S/inbox/PturboResume")
	})
	inBubble(t, "an undo that has been taken back is no obstacle", func(t *testing.T) {
		r, position := played(t, "failure")
		r.send("revert.staged", "")
		r.send("revert.cleared", "")
		if err := r.do(fact.Continue{After: position}).Err; err != nil {
			t.Error(err)
		}
	})
	inBubble(t, "a withdrawn continuation leaves the failure, and may come again", func(t *testing.T) {
		r, position := played(t, "failure")
		ours := `"inboxID": "` + position + `turbo"`
		for range 2 {
			r.send("inbox.enqueued", ours+`, "item": {"type": "synthetic"`+ourItem+`}`)
			r.send("inbox.cancelled", ours)
			if facts := r.take(); len(all[fact.Prompted](facts)) != 1 || len(all[fact.TurnEnded](facts)) != 1 || all[fact.TurnEnded](facts)[0].Position != position {
				t.Error(transcript(facts))
			}
		}
	})
}

func TestOnlyAStopIsUpheld(t *testing.T) {
	for name, c := range map[string]struct {
		end, next string
		want      []string
	}{
		"a stop":                        {"interrupted", "inbox.delivered", []string{"DELETE S/inbox/Pturbo", "POST S/interrupt"}},
		"a stop, and it is withdrawn":   {"interrupted", "inbox.cancelled", []string{"DELETE S/inbox/Pturbo"}},
		"a failure, which it is to end": {"failed", "inbox.delivered", nil},
	} {
		inBubble(t, name, func(t *testing.T) {
			r, position := played(t, "failure")
			r.do(fact.Continue{After: position})
			r.written()
			r.send("step.started", `"assistantMessageID": "msg_step"`)
			ours := `"inboxID": "` + position + `turbo"`
			r.store("S/inbox", position+"turbo", "synthetic", ourItem)
			r.send("inbox.enqueued", ours+`, "item": {"type": "synthetic"`+ourItem+`}`)
			r.send("execution."+c.end, `"reason": "user"`)
			r.send(c.next, ours)
			r.wantWrites(position, c.want...)
		})
	}
}

// An earlier stop must not be taken for the end that our interrupt has brought.
func TestAnInterruptWaitsForItsOwnEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := played(t, "stop")
		r.send("step.started", `"assistantMessageID": "msg_step"`)
		r.answers[r.path("S/interrupt")] = `{"interrupted": true}`
		end := r.event("execution.failed", "")
		time.AfterFunc(time.Second, func() { r.stream <- end })
		if r.do(fact.Interrupt{}).Ours {
			t.Error("a failure was taken for our stop")
		}
	})
}

// Only a shutdown is resumed, so one refusal among a step's calls must decide.
func TestARefusalIsToldFromAShutdown(t *testing.T) {
	const refused, interrupted, closed = "The user declined this tool call", "Tool execution interrupted", "Interaction cancelled because the location shut down"
	for _, c := range [][]string{{refused, interrupted}, {interrupted, "in words of a later version"}, {closed, interrupted}} {
		inBubble(t, c[0], func(t *testing.T) {
			r, step := played(t, "asking")
			calls := slices.Compact(slices.Sorted(slices.Values(regexp.MustCompile(`call_\w+`).FindAllString(string(readRecording(t, "asking")), -1))))
			for i, message := range c {
				r.send("tool.failed", fmt.Sprintf(`"assistantMessageID": %q, "id": %q, "error": {"type": "aborted", "message": %q}`, step, calls[i], message))
			}
			r.send("execution.interrupted", `"reason": "shutdown"`)
			if ends := all[fact.TurnEnded](r.take()); (len(ends) == 1 && ends[0].Outcome == fact.Refused) != (c[0] != closed) {
				t.Errorf("%+v", ends)
			}
		})
	}
}

// A prompt that is reported with the failure before it makes the engine send the model back to earlier work.
func TestOnlyAQueuedPromptCarriesTheFailureBeforeIt(t *testing.T) {
	for name, c := range map[string]struct {
		delivery string
		// events come between the prompt and its delivery. "|" stands for the prompt, where it is not the first.
		events []string
		want   string
	}{
		"after a failure":              {"queue", []string{"|", "execution.failed"}, "Dequeued with a failure"},
		"after a stop":                 {"queue", []string{"|", "execution.interrupted"}, "Dequeued"},
		"after a failure was got over": {"queue", []string{"|", "execution.failed", "step.started"}, "Dequeued"},
		"a steer":                      {"steer", []string{"|", "execution.failed"}, ""},
		"into an idle session":         {"queue", []string{"execution.failed", "|"}, ""},
	} {
		inBubble(t, name, func(t *testing.T) {
			r, _ := played(t, "waiting")
			for _, kind := range c.events {
				if kind == "|" {
					r.send("inbox.enqueued", `"inboxID": "msg_next", "item": {"type": "user", "delivery": "`+c.delivery+`"}`)
				} else {
					r.send(kind, `"assistantMessageID": "msg_step"`)
				}
			}
			r.send("inbox.delivered", `"inboxID": "msg_next"`)
			prompts, got := all[fact.Prompted](r.take()), ""
			if prompts[0].Dequeued {
				got = "Dequeued"
			}
			if prompts[0].Failure != nil {
				got += " with a failure"
			}
			if len(prompts) != 1 || got != c.want {
				t.Errorf("%+v", prompts)
			}
		})
	}
}

func TestOurInterruptEndsOnlyATurnOfOurMessage(t *testing.T) {
	const usersRound = `"inboxID": "msg_round", "item": {"payload": {"text": "\nThe user resumed the goal.\n", "metadata": {"source": "goal"}}}`
	inBubble(t, "a result from the background", func(t *testing.T) {
		r, position := played(t, "waiting")
		r.do(fact.Tell{Position: position})
		r.send("inbox.enqueued", `"inboxID": "msg_result", "item": {"payload": {"metadata": {"childID": "ses_child"}}}`)
		r.send("inbox.enqueued", `"inboxID": "`+position+`turboTell", "item": {"type": "synthetic"`+ourItem+`}`)
		r.send("execution.interrupted", `"reason": "user"`)
		r.written()
		r.send("inbox.delivered", `"inboxID": "msg_result"`)
		r.wantWrites(position)
	})
	inBubble(t, "a round that the user has resumed", func(t *testing.T) {
		r, position := played(t, "waiting")
		r.store("S/inbox", position+"turboTell", "synthetic", ourItem)
		r.send("inbox.enqueued", usersRound)
		r.send("execution.interrupted", `"reason": "user"`)
		r.send("inbox.delivered", `"inboxID": "msg_round"`)
		r.wantWrites(position)
	})
}

func TestWhatHasBeenAskedForIsNotWithdrawn(t *testing.T) {
	inBubble(t, "a compaction", func(t *testing.T) {
		r, position := played(t, "failure")
		r.on("POST S/synthetic", func() {
			r.store("S/inbox", position+resumeSuffix, "synthetic", ourItem)
			r.send("inbox.enqueued", `"inboxID": "`+position+resumeSuffix+`", "item": {"type": "synthetic"`+ourItem+`}`)
		})
		if err := r.do(fact.Compact{After: position}).Err; err != nil || routes(r.written()) != "POST S/synthetic, POST S/compact" {
			t.Error(err)
		}
	})
	inBubble(t, "a goal's note", func(t *testing.T) {
		r, order := pausedGoal(t)
		r.on("POST S/synthetic", func() { r.store("S/inbox", order.After+goalSuffix, "synthetic", ourItem) })
		if err := r.do(order).Err; err != nil || routes(r.written()) != "POST S/synthetic, POST S/command" {
			t.Error(err)
		}
	})
}

// Setting a model again would drop its variant.
func TestAPickOfTheOwnModelChangesNothing(t *testing.T) {
	for model, want := range map[api.Model]string{mainModel: "POST S/synthetic", spareModel: "POST S/model, POST S/synthetic"} {
		inBubble(t, model.ModelID, func(t *testing.T) {
			r, position := played(t, "failure")
			r.do(fact.Continue{After: position, Model: model, Chosen: true})
			if got := routes(r.written()); got != want {
				t.Error(got)
			}
		})
	}
}

func TestOnlyAWaitThatTheProviderAskedForIsStated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, step := played(t, "waiting")
		for asked, stated := range map[int]bool{0: false, 1000: false, 60_000: true} {
			next := time.Now().Add(500*time.Millisecond + min(time.Duration(asked), 1)*30*time.Second)
			r.send("retry.scheduled", fmt.Sprintf(`"assistantMessageID": %q, "at": %d, "error": {"type": "provider.internal", "retryAfterMs": %d}`, step, next.UnixMilli(), asked))
			if waits := all[fact.WaitingToRetry](r.take()); len(waits) != 1 || waits[0].Stated != stated {
				t.Errorf("asked for %d ms: %+v", asked, waits)
			}
		}
	})
}

// The parent would seem to be Done until its subagent has been read.
func TestSubagentsAreReadBeforeTheirParents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := unheard(t, "failure")
		r.copySession("ses_0newer")
		r.do(fact.CatchUp{Sessions: []string{r.id, "ses_0newer"}})
		if facts := r.take(); !slices.ContainsFunc(facts[:slices.IndexFunc(facts, func(f fact.Fact) bool { return f.SessionID == r.id })],
			func(f fact.Fact) bool { return f.SessionID == "ses_0newer" }) {
			t.Error(transcript(facts))
		}
	})
}

func TestNothingIsSaidOfAParentThatHasNotBeenRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := unheard(t, "failure")
		r.edit("S", `"data":{`, `"parentID": "ses_parent"`)
		r.play([]byte(`{"type": "session.renamed", "data": {"sessionID": "ses_parent"}}`))
		r.take()
		r.do(fact.Load{})
		if facts := r.take(); slices.ContainsFunc(facts, func(f fact.Fact) bool { return f.SessionID != r.id }) {
			t.Error(transcript(facts))
		}
	})
}

// An item may be in both answers of a read, and /cd is no prompt.
func TestWhatAReadLeavesOutOfTheInbox(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := unheard(t, "waiting")
		r.store("S/inbox", "msg_new", "user", "")
		r.store("S/message", "msg_new", "user", "")
		r.store("S/message", "msg_end", "idle", `, "outcome": "failed"`)
		r.store("S/inbox", "msg_move", "move", "")
		r.idles()
		r.do(fact.Load{})
		r.send("inbox.delivered", `"inboxID": "msg_move"`)
		r.send("execution.succeeded", "")
		if facts := r.take(); len(all[fact.TurnEnded](facts)) != 1 || len(all[fact.Working](facts)) > 0 {
			t.Error(transcript(facts))
		}
		if newest := r.do(fact.Check{Position: "msg_end"}).Reading.Newest; newest != fact.Same {
			t.Errorf("a check gives %v", newest)
		}
	})
}

func TestAQueuedPromptAfterAnAnswerInAGapCarriesNoFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := played(t, "waiting")
		r.send("inbox.enqueued", `"inboxID": "msg_next", "item": {"type": "user", "delivery": "queue"}`)
		r.gap(func() { r.store("S/message", "msg_next", "user", "") })
		r.do(fact.Load{})
		if got := all[fact.Prompted](r.take()); len(got) != 1 || !got[0].Dequeued || got[0].Failure != nil {
			t.Errorf("%+v", got)
		}
	})
}

func TestAQueuedPromptThatComesWithARestartPassesOverTheOneBefore(t *testing.T) {
	const notice = `"metadata": {"notice": "restart"}`
	for name, c := range map[string]struct {
		// stored are the messages of a gap, each as its type and its other fields. With none the events are heard.
		stored     [][2]string
		passedOver bool
	}{
		"heard":                  {nil, true},
		"read":                   {[][2]string{{"synthetic", ", " + notice}}, true},
		"after an answer":        {[][2]string{{"assistant", `, "finish": "stop"`}, {"synthetic", ", " + notice}}, false},
		"with a step in between": {[][2]string{{"synthetic", ", " + notice}, {"assistant", `, "finish": "stop"`}}, false},
	} {
		inBubble(t, name, func(t *testing.T) {
			r, _ := played(t, "waiting")
			r.send("inbox.enqueued", `"inboxID": "msg_next", "item": {"type": "user", "delivery": "queue"}`)
			if c.stored == nil {
				r.send("synthetic", notice)
				r.send("inbox.delivered", `"inboxID": "msg_next"`)
			} else {
				r.gap(func() {
					for i, m := range c.stored {
						r.store("S/message", fmt.Sprint("msg_gap", i), m[0], m[1])
					}
					r.store("S/message", "msg_next", "user", "")
				})
				r.do(fact.Load{})
			}
			got := all[fact.Prompted](r.take())
			if len(got) != 1 || (got[0].Failure != nil && got[0].Failure.Outcome == fact.CutOff) != c.passedOver {
				t.Errorf("%+v", got)
			}
		})
	}
}
