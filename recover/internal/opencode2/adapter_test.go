package opencode2

import (
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	v2 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v2"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

func TestLaterVersions(t *testing.T) {
	document := func(routes []v2.Route) string {
		byPath := map[string][]string{}
		for _, r := range routes {
			method, path, _ := strings.Cut(string(r), " ")
			byPath[path] = append(byPath[path], fmt.Sprintf(`%q: {}`, strings.ToLower(method)))
		}
		var paths []string
		for path, methods := range byPath {
			paths = append(paths, fmt.Sprintf(`%q: {%s}`, path, strings.Join(methods, ",")))
		}
		return `{"paths": {` + strings.Join(paths, ",") + `}}`
	}
	lacking := slices.DeleteFunc(slices.Clone(v2.NeededRoutes), func(r v2.Route) bool { return strings.HasSuffix(string(r), "/synthetic") })
	for _, c := range []struct {
		version, document string
		usable            bool
	}{
		{"2.2.9", "", true}, {"2.9.0", document(v2.NeededRoutes), true}, {"2.9.0", "<html>", true},
		{"2.10.0", document(lacking), false}, {"3.0.0", document(v2.NeededRoutes), false},
	} {
		inBubble(t, c.version, func(t *testing.T) {
			r := newRig(t, "failure")
			r.gap(func() {
				r.answers["/openapi.json"], r.answers["/api/info"] = c.document, `{"version": "`+c.version+`"}`
			})
			r.play(r.events...)
			r.do(fact.MarkCancel{})
			facts := r.take()
			if unusable := len(all[fact.Unusable](facts)) > 0; unusable == c.usable || (len(all[fact.TurnEnded](facts)) > 0) != c.usable || (len(r.writes) > 0) != c.usable {
				t.Errorf("it wrote %q after:\n%s", r.writes, transcript(facts))
			}
		})
	}
}

func TestWhatIsNotUnderstoodIsLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := played(t, "waiting")
		for range 2 {
			r.play([]byte("{broken"), r.event("future", `"title": 7`), r.event("renamed", `"title": "New", "agent": {}`))
		}
		r.send("execution.failed", `"error": "only text"`)
		facts := r.take()
		if len(all[fact.Described](facts)) != 1 || all[fact.Described](facts)[0].Title != "New" || all[fact.TurnEnded](facts)[0].Outcome != fact.Failed {
			t.Error(transcript(facts))
		}
		if logged := r.logged.String(); strings.Count(logged, "\n") != 3 || !strings.Contains(logged, "session.future") || !strings.Contains(logged, "data.agent") {
			t.Error(logged)
		}
	})
}

func TestAnAnswerOfAnotherShapeAllowsNoWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, position := played(t, "failure")
		r.answer("/api/session/active", `["`+r.id+`"]`)
		if err := r.do(fact.Continue{After: position}).Err; err == nil || len(r.writes) > 0 {
			t.Errorf("wrote %q: %v", r.writes, err)
		}
	})
}

func TestAnEmptyTurnHidesNoFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := played(t, "failure")
		r.play(r.event("execution.started", ""), r.event("execution.succeeded", ""))
		if facts := r.take(); len(facts) > 0 {
			t.Error(transcript(facts))
		}
	})
}

// The service gives up with such an error on a turn that it has resumed ten times.
func TestAFailureThatIsAnAbortIsAStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := played(t, "waiting")
		r.send("execution.failed", `"error": {"type": "aborted", "message": "Execution was interrupted"}`)
		if ends := all[fact.TurnEnded](r.take()); len(ends) != 1 || ends[0].Outcome != fact.Stopped {
			t.Errorf("%+v", ends)
		}
	})
}

// A prompt from another client may have come in the gap, so the end that follows is not that of the turn we knew.
func TestNoEndIsReportedAfterAGapBeforeARead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := played(t, "waiting")
		r.gap(func() {})
		r.take()
		r.play(r.event("step.failed", ""), r.event("execution.failed", ""))
		if got := transcript(r.take()); got != "ses1 Unread{Directory:/p}\n" {
			t.Error(got)
		}
	})
}

// endsAfter lets time pass, gives Load whenever the adapter asks for it, and returns the outcomes that it reports.
func (r *rig) endsAfter(length time.Duration) (outcomes string) {
	for range length / time.Second {
		r.pass(time.Second)
		facts := r.take()
		if len(all[fact.Unread](facts)) > 0 {
			r.do(fact.Load{})
		}
		for _, end := range all[fact.TurnEnded](append(facts, r.take()...)) {
			outcomes += describe(reflect.ValueOf(fact.TurnEnded{Outcome: end.Outcome, Old: end.Old}))
		}
	}
	return outcomes
}

func TestATurnThatDoesNotRun(t *testing.T) {
	want := func(r *rig, after time.Duration, outcomes string) {
		r.t.Helper()
		if got := r.endsAfter(after); got != outcomes {
			r.t.Errorf("after %s it reported %q, want %q", after, got, outcomes)
		}
	}
	inBubble(t, "another process may be running it", func(t *testing.T) {
		r := unheard(t, "waiting")
		r.idles()
		r.do(fact.Load{})
		want(r, time.Second, "{Outcome:CutOff Old:true}")
	})
	inBubble(t, "a service that has started gets time to resume it", func(t *testing.T) {
		r, _ := played(t, "waiting")
		r.gap(r.idles)
		r.do(fact.CatchUp{})
		want(r, startTimeout-time.Second, "")
		want(r, 2*time.Second, "{Outcome:CutOff}")
	})
	inBubble(t, "it is dropped with no event", func(t *testing.T) {
		r, _ := played(t, "waiting")
		want(r, time.Minute, "")
		r.idles()
		want(r, 15*time.Second, "{Outcome:Dropped}")
	})
	inBubble(t, "it is missing for one look", func(t *testing.T) {
		r, _ := played(t, "waiting")
		for range 2 {
			r.idles()
			want(r, activeInterval, "")
			r.runs()
			want(r, activeInterval, "")
		}
	})
	inBubble(t, "it cannot be looked for", func(t *testing.T) {
		r, _ := played(t, "waiting")
		r.fail("GET active")
		if r.pass(time.Minute); len(r.take()) > 0 {
			t.Error("an error was taken for an answer")
		}
	})
	// A service that stops ends the turn just as a refusal does, but for the call's error.
	inBubble(t, "the service stops", func(t *testing.T) {
		r, step := played(t, "asking")
		call := regexp.MustCompile(`call_\w+`).Find(readRecording(t, "asking"))
		r.send("tool.failed", fmt.Sprintf(`"assistantMessageID": %q, "id": %q, "error": {"type": "aborted", "message": "Tool execution interrupted"}`, step, call))
		r.send("execution.interrupted", `"reason": "shutdown"`)
		if facts := r.take(); len(all[fact.TurnEnded](facts)) > 0 || len(all[fact.NeedsAnswer](facts)) != 1 {
			t.Error(transcript(facts))
		}
	})
	inBubble(t, "a prompt starts no turn", func(t *testing.T) {
		r, _ := played(t, "failure")
		r.store("S/inbox", "msg_new", "user", "")
		r.send("inbox.enqueued", `"inboxID": "msg_new", "item": {"type": "user"}`)
		want(r, startTimeout-time.Second, "")
		want(r, 2*time.Second, "{Outcome:NotStarted}")
	})
}

// An end that is not Old may be continued unasked, so a read must have a reason to think that it is new.
func TestWhichFailuresThatAReadFindsAreOld(t *testing.T) {
	caughtUp := func(r *rig) { r.do(fact.CatchUp{}); r.skipRecording(); r.pass(time.Second) }
	for name, c := range map[string]struct {
		before func(*rig)
		old    bool
	}{
		"no event told of it":   {caughtUp, true},
		"it was renamed later":  {func(r *rig) { caughtUp(r); r.send("renamed", "") }, true},
		"its own event told":    {func(r *rig) { caughtUp(r); r.play(r.events[len(r.events)-1]) }, false},
		"it may lie in the gap": {func(r *rig) { r.skipRecording(); r.send("renamed", "") }, false},
		"it ran before the gap": {func(r *rig) { r.do(fact.CatchUp{}); r.playRecording(2); r.gap(r.skipRecording) }, false},
	} {
		inBubble(t, name, func(t *testing.T) {
			r := newRig(t, "failure")
			c.before(r)
			r.do(fact.Load{})
			if ends := all[fact.TurnEnded](r.take()); len(ends) != 1 || ends[0].Old != c.old {
				t.Errorf("%+v", ends)
			}
		})
	}
}

func TestTodosImagesAndPatchedFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, step := played(t, "waiting")
		of := `"assistantMessageID": "` + step + `"`
		r.send("step.started", of)
		for name, input := range map[string]string{
			"todowrite": `{"todos": [{"status": "completed"}, {"status": "cancelled"}, {"status": "pending"}]}`,
			"patch":     `{"patchText": "*** Begin Patch\n*** Update File: a b.go\n*** End Patch"}`,
		} {
			call := of + `, "id": "` + name + `"`
			r.play(r.event("tool.input.started", call+`, "name": "`+name+`"`), r.event("tool.called", call+`, "input": `+input),
				r.event("tool.success", call+`, "content": [{"type": "file", "mime": "image/png"}]`))
		}
		r.send("step.ended", of)
		got := filepath.ToSlash(transcript(r.take()))
		for _, want := range []string{"Todos{Done:2 Total:3}", "HasImages{}", "Files:[/home/user/project/a b.go]"} {
			if strings.Count(got, want) != 1 {
				t.Errorf("want one %s in:\n%s", want, got)
			}
		}
	})
}

// The shapes are those of @opencode/schema 2.5.1.
func TestBackgroundJobsOfOtherKinds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := played(t, "failure")
		job := func(kind, status string) string {
			return fmt.Sprintf(`{"id": "job_%s", "kind": %[1]q, "sessionID": %q, "status": %q, "title": "A film"}`, kind, r.id, status)
		}
		want := func(shells string) {
			t.Helper()
			if got := describe(reflect.ValueOf(all[fact.Shells](r.take()))); got != shells {
				t.Errorf("got %s, want %s", got, shells)
			}
		}
		const video = "[{Background:[{Name:video Background:true}]}]"
		for _, kind := range []string{"shell", "subagent", "video"} {
			r.send(" experimental.job.updated", `"info": `+job(kind, "running"))
		}
		want(video)
		r.send(" experimental.job.updated", `"info": `+job("video", "completed"))
		want("[]")
		r.pass(announceTimeout)
		want("[{}]")
		r.answer("/api/experimental/job", "["+job("video", "running")+","+job("image", "completed")+"]")
		r.do(fact.Load{})
		want(video)
	})
}

func TestOnlyAnMCPServerThatWasConnectedIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, step := played(t, "waiting")
		const servers = `[{"name": "dies", "status": {"status": %q}}, {"name": "broken", "status": {"status": %q}}, {"name": "fine", "status": {"status": "connected"}}]`
		r.answer("/api/mcp", fmt.Sprintf(servers, "connected", "pending"))
		r.send("step.started", `"assistantMessageID": "`+step+`"`)
		r.take()
		r.answer("/api/mcp", fmt.Sprintf(servers, "failed", "failed"))
		r.send(" mcp.status.changed", "")
		r.send(" mcp.status.changed", "")
		if got := transcript(r.take()); got != " ToolsLost{Directory:/p Server:dies}\n" {
			t.Error(got)
		}
	})
}

func TestDigest(t *testing.T) {
	digest := func(input, result string) uint64 {
		c := call{}
		c.Name = shellTool
		c.run([]byte(input), "/", time.Time{})
		c.end(v2.ToolState{Content: []v2.Content{{Text: result}}})
		return c.digest
	}
	first := digest(`{"command": "ls", "description": "One"}`, "a sh_2b2064c11001j6sk3ONq4DA7ZU")
	if digest(`{"description": "Two", "command": "ls"}`, "a sh_2b2064c0f002OCXW7myQG973f2") != first {
		t.Error("the description or an id counts")
	}
	if digest(`{"command": "ls -l"}`, "a ") == first || digest(`{"command": "ls"}`, "b ") == first {
		t.Error("the input or the result does not count")
	}
}

func TestACatchUpThatSkipsOthersReadsOnlyAnIdleSessionOnABorrowedModel(t *testing.T) {
	const lent = `, "metadata": {"opencodeTurboModel": {"version": 1}}`
	for name, c := range map[string]struct {
		listed        string
		running, read bool
	}{"running": {"", true, false}, "running on a borrowed model": {lent, true, false}, "idle on one": {lent, false, true}} {
		inBubble(t, name, func(t *testing.T) {
			r := unheard(t, "failure")
			if r.answer("/api/session", fmt.Sprintf(`[{"id": %q%s}]`, r.id, c.listed)); c.running {
				r.runs()
			}
			err := r.do(fact.CatchUp{SkipOthers: true}).Err
			if read := len(r.take()) > 0; read != c.read || err != nil {
				t.Errorf("read is %t: %v", read, err)
			}
		})
	}
}

func TestALoadCanBeForSubagentsOnly(t *testing.T) {
	for parent, read := range map[string]bool{"": false, "ses_parent": true} {
		inBubble(t, parent, func(t *testing.T) {
			r := unheard(t, "failure")
			r.edit("S", `"data":{`, fmt.Sprintf(`"parentID": %q`, parent))
			err := r.do(fact.Load{OnlyIfSubagent: true}).Err
			if facts := r.take(); len(facts) > 0 != read || err != nil {
				t.Errorf("got %v and %v", facts, err)
			}
		})
	}
}

func TestCatchUpCoversWhatMayHaveChanged(t *testing.T) {
	// These are a minute and an hour after the start of a bubble's clock.
	const soon, later = "946684860000", "946688400000"
	for name, c := range map[string]struct {
		listed string
		read   bool
	}{
		"prompted in the gap": {`"time": {"updated": ` + soon + `}, "location": {"directory": "/p"}`, true},
		"in another folder":   {`"time": {"updated": ` + soon + `}, "location": {"directory": "/q"}`, false},
		"unchanged":           {`"location": {"directory": "/p"}`, false},
		"counting down":       {`"metadata": {"opencodeTurboCountdown": {"due": ` + later + `}}`, true},
		"on a borrowed model": {`"metadata": {"opencodeTurboModel": {"version": 1}}`, true},
	} {
		inBubble(t, name, func(t *testing.T) {
			r := unheard(t, "failure")
			r.answer("/api/session", fmt.Sprintf(`[{"id": %q, %s}]`, r.id, c.listed))
			err := r.do(fact.CatchUp{Since: time.Now()}).Err
			if read := len(all[fact.TurnEnded](r.take())) == 1; read != c.read || err != nil {
				t.Errorf("read is %t: %v", read, err)
			}
		})
	}
}
