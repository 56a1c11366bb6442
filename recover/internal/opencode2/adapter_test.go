package opencode2

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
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
		r := newRig(t, "failure")
		r.answers["/openapi.json"] = c.document
		r.connected(t.Context(), opencode.Connected{Version: c.version})
		r.play(r.events...)
		r.do(fact.MarkCancel{})
		facts := r.take()
		if _, unusable := facts[0].Body.(fact.Unusable); unusable == c.usable || (len(facts) > 1) != c.usable || (len(r.writes) > 0) != c.usable {
			t.Errorf("%s wrote %q after:\n%s", c.version, r.writes, transcript(facts))
		}
	}
}

func TestWhatIsNotUnderstoodIsLoggedOnce(t *testing.T) {
	r, _ := played(t, "waiting")
	for range 2 {
		r.play([]byte("{broken"), r.event("future", `"title": 7`), r.event("renamed", `"title": "New", "agent": {}`))
	}
	r.play(r.event("execution.failed", `"error": "only text"`))
	facts := r.take()
	if len(all[fact.Described](facts)) != 1 || all[fact.Described](facts)[0].Title != "New" || all[fact.TurnEnded](facts)[0].Outcome != fact.Failed {
		t.Error(transcript(facts))
	}
	if logged := r.logged.String(); strings.Count(logged, "\n") != 3 || !strings.Contains(logged, "session.future") || !strings.Contains(logged, "data.agent") {
		t.Error(logged)
	}
}

func TestAnAnswerOfAnotherShapeAllowsNoWrite(t *testing.T) {
	r, position := played(t, "failure")
	r.answers["/api/session/active"] = `{"data": ["` + r.id + `"]}`
	if err := r.do(fact.Continue{After: position}).Err; err == nil || len(r.writes) > 0 {
		t.Errorf("wrote %q: %v", r.writes, err)
	}
}

func TestAnEmptyTurnHidesNoFailure(t *testing.T) {
	r, _ := played(t, "failure")
	r.play(r.event("execution.started", ""), r.event("execution.succeeded", ""))
	if facts := r.take(); len(facts) > 0 {
		t.Error(transcript(facts))
	}
}

// A prompt from another client may have come in the gap, so the end that follows is not that of the turn we knew.
func TestNoEndIsReportedAfterAGapBeforeARead(t *testing.T) {
	r, _ := played(t, "waiting")
	r.connected(t.Context(), opencode.Connected{Version: "2.2.5"})
	r.play(r.event("step.failed", ""), r.event("execution.failed", ""))
	if got := transcript(r.take()); got != " Connected{Version:2.2.5}\nses1 Unread{}\n" {
		t.Error(got)
	}
}

func TestATurnThatDoesNotRun(t *testing.T) {
	outcomes := func(r *rig) (got string) {
		if err := r.do(fact.Load{}).Err; err != nil {
			t.Fatal(err)
		}
		for _, end := range all[fact.TurnEnded](r.take()) {
			got += regexp.MustCompile(`Position:\w+ | Model:\w+`).ReplaceAllString(transcript([]fact.Fact{{Body: end}}), "")
		}
		return strings.TrimSpace(got)
	}
	idle := func(r *rig) *rig { r.answers["/api/session/active"] = `{"data": {}}`; return r }
	overdue := func(r *rig) {
		if r.tick(time.Now().Add(startTimeout)); len(all[fact.Unread](r.take())) != 1 {
			t.Error("no read was asked for at the deadline")
		}
		r.sessions[r.id].startBy = time.Now()
	}

	// Another process may be running it.
	if got := outcomes(idle(newRig(t, "waiting"))); got != "TurnEnded{Outcome:CutOff Old:true}" {
		t.Errorf("a turn that we never saw run: %s", got)
	}

	r, _ := played(t, "waiting")
	if got := outcomes(idle(r)); got != "" {
		t.Errorf("the service was given no time to resume it: %s", got)
	}
	if overdue(r); outcomes(r) != "TurnEnded{Outcome:CutOff}" {
		t.Error("a turn that nobody resumed is not cut off")
	}

	// A service that stops ends the turn just as a refusal does, but for the call's error.
	r, _ = played(t, "asking")
	step := r.sessions[r.id].step
	r.play(
		r.event("tool.failed", fmt.Sprintf(`"assistantMessageID": %q, "id": %q, "error": {"type": "aborted", "message": "Tool execution interrupted"}`, step.id, step.calls[0].id)),
		r.event("execution.interrupted", `"reason": "shutdown"`))
	if facts := r.take(); len(all[fact.TurnEnded](facts)) > 0 || len(all[fact.NeedsAnswer](facts)) != 1 {
		t.Errorf("at a shutdown: %s", transcript(facts))
	}

	r, _ = played(t, "failure")
	r.play(r.event("inbox.enqueued", `"inboxID": "msg_new", "item": {"type": "user"}`))
	r.edit("S/inbox", `"data":[`, fmt.Sprintf(`{"id": "msg_new", "type": "user", "time": {"created": %d}}`, r.sessions[r.id].end.At.UnixMilli()+1))
	if overdue(r); outcomes(r) != "TurnEnded{Outcome:NotStarted}" {
		t.Error("a prompt that started no turn is not reported")
	}
}

// An end that is not Old may be continued unasked, so a read must have a reason to think that it is new.
func TestWhichFailuresThatAReadFindsAreOld(t *testing.T) {
	caughtUp := func(r *rig) {
		r.answers["/api/session/active"], r.answers["/api/session"] = `{"data": {}}`, `{"data": []}`
		r.do(fact.CatchUp{})
	}
	for name, c := range map[string]struct {
		before func(*rig)
		old    bool
	}{
		"no event told of it":   {caughtUp, true},
		"it was renamed later":  {func(r *rig) { caughtUp(r); r.play(r.event("renamed", "")) }, true},
		"its own event told":    {func(r *rig) { caughtUp(r); r.play(r.events[len(r.events)-1]) }, false},
		"it may lie in the gap": {func(r *rig) { r.play(r.event("renamed", "")) }, false},
		"it ran before the gap": {func(r *rig) { caughtUp(r); r.play(r.events[:2]...); r.locked(r.lose) }, false},
	} {
		r := newRig(t, "failure")
		c.before(r)
		r.do(fact.Load{})
		if ends := all[fact.TurnEnded](r.take()); len(ends) != 1 || ends[0].Old != c.old {
			t.Errorf("%s: %+v", name, ends)
		}
	}
}

func TestTodosImagesAndPatchedFiles(t *testing.T) {
	r, step := played(t, "waiting")
	of := `"assistantMessageID": "` + step + `"`
	r.play(r.event("step.started", of))
	for name, input := range map[string]string{
		"todowrite": `{"todos": [{"status": "completed"}, {"status": "cancelled"}, {"status": "pending"}]}`,
		"patch":     `{"patchText": "*** Begin Patch\n*** Update File: a b.go\n*** End Patch"}`,
	} {
		call := of + `, "id": "` + name + `"`
		r.play(r.event("tool.input.started", call+`, "name": "`+name+`"`), r.event("tool.called", call+`, "input": `+input),
			r.event("tool.success", call+`, "content": [{"type": "file", "mime": "image/png"}]`))
	}
	r.play(r.event("step.ended", of))
	got := filepath.ToSlash(transcript(r.take()))
	for _, want := range []string{"Todos{Done:2 Total:3}", "HasImages{}", "Files:[/home/user/project/a b.go]"} {
		if strings.Count(got, want) != 1 {
			t.Errorf("want one %s in:\n%s", want, got)
		}
	}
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

func TestCatchUpCoversWhatMayHaveChanged(t *testing.T) {
	now := time.Now().UnixMilli()
	for name, c := range map[string]struct {
		listed string
		read   bool
	}{
		"prompted in the gap": {fmt.Sprintf(`"time": {"updated": %d}, "location": {"directory": "/p"}`, now), true},
		"in another folder":   {fmt.Sprintf(`"time": {"updated": %d}, "location": {"directory": "/q"}`, now), false},
		"unchanged":           {`"location": {"directory": "/p"}`, false},
		"counting down":       {fmt.Sprintf(`"metadata": {"opencodeTurboCountdown": {"due": %d}}`, now+3600_000), true},
		"on a borrowed model": {`"metadata": {"opencodeTurboModel": {"version": 1}}`, true},
	} {
		r := newRig(t, "failure")
		r.answers["/api/session/active"] = `{"data": {}}`
		r.answers["/api/session"] = fmt.Sprintf(`{"data": [{"id": %q, %s}]}`, r.id, c.listed)
		err := r.Perform(t.Context(), fact.Command{Directory: "/p", Do: fact.CatchUp{Since: time.UnixMilli(now - 1)}}).Err
		if read := len(all[fact.TurnEnded](r.take())) == 1; read != c.read || err != nil {
			t.Errorf("%s: read is %t: %v", name, read, err)
		}
	}
}
