package opencode2

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

func TestWhatAReadMustNotTakeForNew(t *testing.T) {
	inBubble(t, "a fork's copy of a failure", func(t *testing.T) {
		r := unheard(t, "failure")
		r.pass(time.Second)
		r.answer("S", fmt.Sprintf(`{"time": {"created": %d}}`, time.Now().UnixMilli()))
		r.do(fact.CatchUp{Sessions: []string{r.id}})
		if ends := all[fact.TurnEnded](r.take()); len(ends) != 1 || !ends[0].Old {
			t.Errorf("%+v", ends)
		}
	})
	inBubble(t, "a turn with no end that we never saw run, though it lies in a gap", func(t *testing.T) {
		r := unheard(t, "waiting")
		r.idles()
		r.do(fact.CatchUp{Sessions: []string{r.id}})
		if ends := all[fact.TurnEnded](r.take()); len(ends) != 1 || !ends[0].Old {
			t.Errorf("%+v", ends)
		}
	})
	inBubble(t, "a second read soon after the first gives a starting service no less time", func(t *testing.T) {
		r, _ := played(t, "waiting")
		r.gap(r.idles)
		r.do(fact.Load{})
		r.do(fact.Load{})
		if got := r.endsAfter(startTimeout - time.Second); got != "" {
			t.Error(got)
		}
	})
	inBubble(t, "nor does the time for which the service was down", func(t *testing.T) {
		r, _ := played(t, "waiting")
		r.send("execution.interrupted", `"reason": "shutdown"`)
		r.gap(func() { r.idles(); r.pass(time.Minute) })
		r.do(fact.Load{})
		if got := r.endsAfter(startTimeout - time.Second); got != "" {
			t.Error(got)
		}
	})
	inBubble(t, "a prompt that the server is about to take", func(t *testing.T) {
		r, _ := played(t, "failure")
		r.store("S/inbox", "msg_new", "user", "")
		r.send("inbox.enqueued", `"inboxID": "msg_new", "item": {"type": "user"}`)
		r.do(fact.Load{})
		r.runs()
		if got := r.endsAfter(3 * startTimeout); got != "" {
			t.Error(got)
		}
	})
}

func TestAFailureInAGapIsNew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "failure")
		r.do(fact.CatchUp{})
		r.gap(r.skipRecording)
		r.send("renamed", "")
		r.do(fact.Load{})
		if ends := all[fact.TurnEnded](r.take()); len(ends) != 1 || ends[0].Old {
			t.Errorf("%+v", ends)
		}
	})
}

func TestWhatBecomesOfASessionThatIsNotRead(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*rig)
		want   string
	}{
		"deleted":         {func(r *rig) { delete(r.answers, r.path("S")) }, "ses1 Deleted{}\n"},
		"its messages":    {func(r *rig) { r.fail("GET S/message") }, "ses1 Unread{Directory:/p}\n"},
		"its permissions": {func(r *rig) { r.fail("GET S/permission") }, "ses1 Unread{Directory:/p}\n"},
	} {
		inBubble(t, name, func(t *testing.T) {
			r, _ := played(t, "waiting")
			r.gap(func() { r.runs(); c.change(r) })
			if got := transcript(r.take()); !strings.HasPrefix(got, " Disconnected") {
				t.Error(got)
			}
			err := r.do(fact.CatchUp{}).Err
			if got := transcript(r.take()); err != nil || got != c.want {
				t.Errorf("got %s: %v", got, err)
			}
		})
	}
	for _, request := range []string{"GET active", "GET /api/session"} {
		inBubble(t, request, func(t *testing.T) {
			r := unheard(t, "waiting")
			if r.fail(request); r.do(fact.CatchUp{}).Err == nil {
				t.Error("the gap counts as read")
			}
		})
	}
}

func TestOurSessionsGetTheirEnvironmentAfterAGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, position := played(t, "waiting")
		r.state.SetEnvironment(map[string]string{"A": "b"})
		r.do(fact.CatchUp{Sessions: []string{r.id, "ses_theirs"}, Ours: []string{r.id}})
		r.wantWrites(position, `PUT S/environment {"variables":{"A":"b"}}`)
	})
}

func TestALongTurnIsReadWithItsPrompt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := unheard(t, "failure")
		for page := range wholeTurn + 1 {
			var steps []string
			for i := range pageSize {
				steps = append(steps, fmt.Sprintf(`{"id": "msg_%d_%d", "type": "assistant", "finish": "stop", "time": {"created": 9}}`, page, i))
			}
			path := strings.TrimSuffix(fmt.Sprint(r.path("S/message?"), page), "?0")
			r.answers[path] = fmt.Sprintf(`{"cursor": {"next": "%d"}, "data": [%s]}`, page+1, strings.Join(steps, ","))
		}
		r.answer("S/message?user", `[{"id": "msg_prompt", "type": "user", "time": {"created": 1}, "files": [{"mime": "image/png"}]}]`)
		r.do(fact.Load{})
		facts := r.take()
		if len(all[fact.Prompted](facts)) != 1 || len(all[fact.StepEnded](facts)) != wholeTurn*pageSize || len(all[fact.HasImages](facts)) != 1 {
			t.Errorf("%d facts", len(facts))
		}
	})
}

// An interrupt of the parent would end a subagent in the foreground, and not one in the background.
func TestAnOpenCallIsLinkedToItsSubagentAfterAGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := unheard(t, "waiting")
		ids := []string{"ses_ended", "ses_elsewhere", "ses_another", "ses_child"}
		for _, id := range ids {
			r.copySession(id)
			parent, title := cmp.Or(map[string]string{"ses_elsewhere": "ses_far"}[id], r.id), cmp.Or(map[string]string{"ses_another": "Other"}[id], "Look")
			r.answer("/api/session/"+id, fmt.Sprintf(`{"parentID": %q, "title": %q}`, parent, title))
		}
		r.answer("/api/session/active", `{"`+r.id+`": {}, "ses_child": {}, "ses_elsewhere": {}, "ses_another": {}}`)
		r.store("S/message", "msg_new", "assistant", `, "content": [{"type": "tool", "name": "subagent", "state": {"status": "running", "input": {"description": "Look"}}}]`)
		r.do(fact.Load{})
		for _, id := range ids {
			r.Perform(t.Context(), fact.Command{SessionID: id, Do: fact.Load{}})
		}
		if got := transcript(r.take()); strings.Count(got, "SessionID:") != 1 || !strings.Contains(got, "SessionID:ses6") {
			t.Error(got)
		}
	})
}

// A TUI shows a new session, which has it read, just as it sends the first prompt. An Old prompt could not be claimed.
func TestAPromptThatWaitsToStartIsNotOld(t *testing.T) {
	for age, old := range map[time.Duration]bool{time.Second: false, time.Minute: true} {
		synctest.Test(t, func(t *testing.T) {
			r, _ := played(t, "failure")
			r.store("S/inbox", "msg_new", "user", "")
			time.Sleep(age)
			r.do(fact.Load{})
			if prompts := all[fact.Prompted](r.take()); len(prompts) != 1 || prompts[0].Old != old {
				t.Errorf("after %s: %+v", age, prompts)
			}
		})
	}
}

func TestOnTheServiceATurnThatIsAheadOfItsEventsIsNotOld(t *testing.T) {
	for name, old := range map[string]bool{v2.ServiceName: false, "another": true} {
		synctest.Test(t, func(t *testing.T) {
			r, _ := played(t, "failure")
			r.Adapter.(*adapter).client = opencode.NewClientOver(name, r, nil)
			r.store("S/message", "msg_new", "user", "")
			r.store("S/message", "msg_end", "idle", `, "outcome": "failed"`)
			time.Sleep(time.Second)
			r.do(fact.Load{})
			if ends := all[fact.TurnEnded](r.take()); len(ends) != 1 || ends[0].Old != old {
				t.Errorf("on %s: %+v", name, ends)
			}
		})
	}
}

// A process that takes a job over must not find its parent finished, and only later a subagent at work.
func TestARunningSubagentIsReportedBeforeItsParent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := unheard(t, "failure")
		var listed []string
		for _, id := range []string{"ses_ended", "ses_child"} {
			r.copySession(id)
			listed = append(listed, fmt.Sprintf(`{"id": %q, "parentID": %q}`, id, r.id))
			r.answer("/api/session/"+id, listed[len(listed)-1])
		}
		r.answer("/api/session", "["+strings.Join(listed, ",")+"]")
		r.answer("/api/session/active", `{"ses_child": {}}`)
		r.do(fact.Load{})
		var parents []string
		for _, described := range all[fact.Described](r.take()) {
			parents = append(parents, described.ParentID)
		}
		if len(parents) != 2 || parents[0] != r.id || parents[1] != "" {
			t.Errorf("the sessions that were read have the parents %q", parents)
		}
	})
}

func TestBackgroundWorkThatHasGoneIsAwaitedBriefly(t *testing.T) {
	shell := func(t *testing.T) string {
		return string(regexp.MustCompile(`sh_\w+`).Find(readRecording(t, "bgrunning")))
	}
	for name, goes := range map[string]func(*rig){
		"it exits": func(r *rig) { r.send(" shell.exited", `"id": "`+shell(r.t)+`"`) },
		"in a gap": func(r *rig) { r.gap(func() { r.answer("/api/shell", "[]") }); r.do(fact.CatchUp{}) },
	} {
		inBubble(t, name, func(t *testing.T) {
			r, _ := played(t, "bgrunning")
			goes(r)
			if r.pass(announceTimeout - time.Millisecond); len(all[fact.Shells](r.take())) > 0 {
				t.Error("the job could show as Done before the model is told")
			}
			if r.pass(time.Millisecond); len(all[fact.Shells](r.take())) != 1 {
				t.Error("it is awaited for ever")
			}
		})
	}
}

func TestAQueueAfterAFailure(t *testing.T) {
	fail := func(t *testing.T) *rig {
		r, _ := played(t, "waiting")
		r.store("S/inbox", "msg_next", "user", `, "delivery": "queue"`)
		r.send("inbox.enqueued", `"inboxID": "msg_next", "item": {"type": "user", "delivery": "queue"}`)
		r.store("S/message", "msg_end", "idle", `, "outcome": "failed", "error": {"type": "provider.quota"}`)
		r.idles()
		return r
	}
	inBubble(t, "OpenCode leaves it waiting", func(t *testing.T) {
		r := fail(t)
		r.send("execution.failed", "")
		r.pass(queueTimeout)
		r.do(fact.Load{})
		if facts := r.take(); len(all[fact.Unread](facts)) != 1 || len(all[fact.Prompted](facts)) > 0 || !all[fact.TurnEnded](facts)[0].QueueWaits {
			t.Error(transcript(facts))
		}
	})
	inBubble(t, "OpenCode is about to take it", func(t *testing.T) {
		r := fail(t)
		r.gap(r.runs)
		if r.do(fact.Load{}); len(all[fact.TurnEnded](r.take())) > 0 {
			t.Error("the failure was reported as the end")
		}
	})
	inBubble(t, "OpenCode takes it in a gap", func(t *testing.T) {
		r := fail(t)
		r.gap(func() { r.runs(); r.answer("S/inbox", "[]"); r.store("S/message", "msg_next", "user", "") })
		r.do(fact.Load{})
		if got := all[fact.Prompted](r.take()); len(got) != 1 || !got[0].Dequeued || got[0].Failure == nil {
			t.Errorf("%+v", got)
		}
	})
	inBubble(t, "OpenCode takes it in a gap, and the one after it", func(t *testing.T) {
		r := fail(t)
		r.send("inbox.enqueued", `"inboxID": "msg_last", "item": {"type": "user", "delivery": "queue"}`)
		r.gap(func() {
			r.runs()
			r.answer("S/inbox", "[]")
			r.store("S/message", "msg_next", "user", "")
			r.store("S/message", "msg_end2", "idle", `, "outcome": "failed", "error": {"type": "provider.quota"}`)
			r.store("S/message", "msg_last", "user", "")
		})
		r.do(fact.Load{})
		var got []string
		for _, prompt := range all[fact.Prompted](r.take()) {
			got = append(got, prompt.ID+" after "+cmp.Or(prompt.Failure, new(fact.TurnEnded)).Position)
		}
		if want := []string{"msg_next after msg_end", "msg_last after msg_end2"}; !slices.Equal(got, want) {
			t.Errorf("%q, want %q", got, want)
		}
	})
	inBubble(t, "the failure is on an earlier page than the prompt", func(t *testing.T) {
		r := fail(t)
		r.gap(func() {
			r.runs()
			r.answer("S/inbox", "[]")
			steps := slices.Repeat([]string{`{"id": "msg_step", "type": "assistant", "time": {"created": 2}}`}, pageSize-1)
			r.locked(func() {
				r.answers[r.path("S/message?older")] = r.answers[r.path("S/message")]
				r.answers[r.path("S/message")] = `{"cursor": {"next": "older"}, "data": [` + strings.Join(steps, ",") + `, {"id": "msg_next", "type": "user", "time": {"created": 1}}]}`
			})
		})
		r.do(fact.Load{})
		if got := all[fact.Prompted](r.take()); len(got) != 1 || got[0].Failure == nil {
			t.Errorf("%+v", got)
		}
	})
	inBubble(t, "the user withdraws it in a gap", func(t *testing.T) {
		r := fail(t)
		r.gap(func() { r.answer("S/inbox", "[]") })
		r.do(fact.Load{})
		if ends := all[fact.TurnEnded](r.take()); len(ends) != 1 || ends[0].QueueWaits {
			t.Errorf("%+v", ends)
		}
	})
}

func TestAQueuedPromptStaysInLineWhileAServiceIsAboutToResumeTheTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := played(t, "waiting")
		r.store("S/inbox", "msg_next", "user", `, "delivery": "queue"`)
		r.send("inbox.enqueued", `"inboxID": "msg_next", "item": {"type": "user", "delivery": "queue"}`)
		r.gap(r.idles)
		r.do(fact.Load{})
		if got := all[fact.Prompted](r.take()); len(got) > 0 {
			t.Errorf("it was reported before OpenCode took it: %+v", got)
		}
	})
}

// After a restart many sessions are read in a row. A job that begins meanwhile must not wait for all of them,
// or its read would find only its newest prompt.
func TestEventsThatComeDuringAReadAreHandledAfterItAndBeforeTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := played(t, "failure")
		r.on("GET S/inbox", func() {
			for _, title := range []string{"first", "second", "third"} {
				r.stream <- r.event("renamed", `"title": "`+title+`"`)
			}
			time.Sleep(time.Millisecond)
		})
		r.do(fact.Load{})
		var titles []string
		for _, described := range all[fact.Described](r.take()) {
			titles = append(titles, described.Title)
		}
		if want := []string{"first", "second", "third"}; !slices.Equal(titles, want) {
			t.Errorf("when the read ended, the titles were %q", titles)
		}
	})
}

func TestEventsThatNoRecordingHas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, step := played(t, "waiting")
		of := `"assistantMessageID": "` + step + `"`
		r.send("step.started", of)
		for _, c := range []struct{ kind, fields, want string }{
			{"text.delta", `"delta": "eight by"`, "Wrote{Tokens:2}"},
			{"tool.input.started", of + `, "id": "c", "name": "draw"`, "Name:draw"},
			{"tool.success", of + `, "id": "c", "metadata": {"jobID": "image_1"}`, "Background:[{Name:image"},
			{"step.ended", of + `, "finish": "error"`, "StepEnded"},
			{"execution.succeeded", "", "Finish:Error"},
			{"inbox.enqueued", `"inboxID": "msg_new", "item": {"payload": {"metadata": {"jobID": "image_1"}}}`, "Shells{}"},
			{" config.updated", "", "Reloaded{Directory:/p}"},
			{"deleted", "", "Deleted{}"},
			{"text.delta", "", "Unread"},
		} {
			if r.send(c.kind, c.fields); !strings.Contains(transcript(r.take()), c.want) {
				t.Errorf("%s gave no %s", c.kind, c.want)
			}
		}
	})
}
