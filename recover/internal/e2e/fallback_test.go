package e2e

import (
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

var _ = add(
	// This one comes first because it waits 15 s, as a wrapper does before it tidies up after another.
	testCase{name: "the-model-is-given-back-after-a-kill", only: oc.V2, settings: withFallback, play: func(p *play) {
		relay := oc.NewRelay(p.server)
		p.quit()
		p.supervisor = p.supervise(p.clientThrough(relay))
		release := p.fallBackAndHold()
		// With its way to the server gone it can do nothing more, as if it had been killed.
		relay.Close()
		p.quit()
		release()
		p.supervisor = p.supervise(p.client())
		p.getsModel("main#high")
	}},
	// It is played alone because a model that answers in any session is tried again in all.
	testCase{name: "fallback-at-once", alone: true, settings: withFallback, play: func(p *play) {
		p.script(usageLimit, usageLimit, fine)
		p.prompt(`"variant": "high"`)
		if done := p.reaches(status.Done); len(done.Models) != 3 || done.OwnModel.ModelID != "main" {
			p.Errorf("%+v", done)
		}
		p.wantAsked("main spare reserve", 2)
		p.getsModel("main#high")
	}},
	testCase{name: "fallback-in-a-long-wait", settings: withFallback, play: func(p *play) {
		p.start(longWait, fine)
		p.reaches(status.Done)
		p.wantAsked("main spare", 1)
		p.getsModel("main")
	}},
	testCase{name: "fallback-in-a-short-wait", settings: withFallback, play: func(p *play) {
		p.start(oc.Failure(429, "Rate limit reached", 6*time.Second), fine)
		p.reaches(status.Done)
		// OpenCode 2's next try can be switched. On OpenCode 1 a short wait is sat out.
		p.wantAsked(map[oc.Generation]string{oc.V1: "main main", oc.V2: "main spare"}[p.bed.Generation], 0)
		p.getsModel("main")
	}},
	testCase{name: "the-model-is-given-back-after-a-stop", settings: withFallback, play: func(p *play) {
		p.fallBackAndHold()
		p.must(p.server.Interrupt(p.session))
		p.reaches(status.Stopped)
		p.getsModel("main#high")
		p.wantAsked("main spare", 1)
	}},
	testCase{name: "the-model-is-given-back-at-its-reset", only: oc.V2, settings: func(s *config.Settings) {
		withFallback(s)
		s.Fallback.InterruptAfter = 0
	}, play: func(p *play) {
		release := make(chan struct{})
		p.script(oc.Failure(429, "Rate limit reached", 8*time.Second), heldUntil(release, oc.Reply{Text: "On it. ", Calls: []oc.Call{oc.Bash("true")}}), fine)
		p.prompt(`"variant": "high"`)
		p.await("the fallback", func() bool { return len(p.requests()) == 2 })
		p.getsModel("main#high")
		close(release)
		p.reaches(status.Done)
		if got := p.asked(p.name); got != "main spare main" || p.requests()[2].Effort != "high" {
			p.Errorf("asked %s", got)
		}
	}},
	testCase{name: "the-users-new-choice-is-kept", only: oc.V2, settings: withFallback, play: func(p *play) {
		release := p.fallBackAndHold()
		// The user tries another model, and then picks the very one that we had put there.
		for _, model := range []string{"reserve", "spare"} {
			_, err := p.server.Call("POST", "/api/session/"+p.session+"/model", `{"model": {"providerID": "test", "id": "`+model+`"}}`)
			p.must(err)
		}
		release()
		p.reaches(status.Done)
		p.pause()
		if model, _ := p.sessionModel(); model != "spare" {
			p.Errorf("the session is on %s", model)
		}
	}},
	// The service can die after it has stored our mark and before it has switched the model.
	testCase{name: "a-mark-with-no-switch-is-removed", only: oc.V2, play: func(p *play) {
		release := make(chan struct{})
		p.script(heldUntil(release, fine))
		p.prompt(`"variant": "high"`)
		p.await("the request", func() bool { return len(p.requests()) == 1 })
		_, err := p.server.Call("PATCH", "/api/session/"+p.session, `{"metadata": {"opencodeTurboModel": {"version": 1,
			"own": {"providerID": "test", "id": "main", "variant": "high"}, "lent": [{"providerID": "test", "id": "spare"}]}}}`)
		p.must(err)
		if _, marked := p.sessionModel(); !marked {
			p.Fatal("the mark was not stored")
		}
		close(release)
		p.getsModel("main#high")
	}},
	testCase{name: "children-in-long-waits-fall-back", settings: withFallback, play: func(p *play) {
		children := map[string]string{"general": "first-waiting-child", "pinned": "second-waiting-child"}
		for _, script := range children {
			p.bed.Model.Script(script, func(r oc.Request) oc.Reply {
				if r.Model == "main" {
					return longWait
				}
				return oc.Reply{Text: "found-by-" + script}
			})
		}
		p.bed.Model.Script(p.name, func(r oc.Request) oc.Reply {
			switch r.Number {
			case 0:
				return calls(oc.Subagent("general", children["general"]), oc.Subagent("pinned", children["pinned"]))
			case 1:
				return p.resumeChildren(children, r.LastUser())
			}
			return fine
		})
		p.prompt()
		p.reaches(status.Done)
		last := p.requests()[len(p.requests())-1]
		for _, script := range children {
			if read := strings.Join(append(last.Tool, last.User...), "\n"); p.asked(script) != "main spare" || !strings.Contains(read, "found-by-"+script) {
				p.Errorf("%s asked %q, and its parent read:\n%s", script, p.asked(script), read)
			}
		}
		if ids, _ := p.server.Children(p.session); len(ids) != 2 {
			p.Errorf("there are %d subagents", len(ids))
		}
	}},
	testCase{name: "a-child-in-a-short-wait-is-switched", only: oc.V2, settings: withFallback, play: func(p *play) {
		p.bed.Model.Play("switched-child", oc.Failure(429, "Rate limit reached", 6*time.Second), fine)
		p.start(calls(oc.Subagent("pinned", "switched-child")), fine)
		p.reaches(status.Done)
		p.wantAsked("main main", 0)
		if got := p.asked("switched-child"); got != "main spare" {
			p.Errorf("the subagent asked %s", got)
		}
	}},
)

// fallBackAndHold moves a turn from main#high to spare, which then answers until release.
func (p *play) fallBackAndHold() (release func()) {
	released := make(chan struct{})
	p.script(usageLimit, heldUntil(released, oc.Reply{Text: "On it. "}))
	p.prompt(`"variant": "high"`)
	p.await("the fallback to answer", func() bool { return len(p.requests()) == 2 && p.status().State == status.Working })
	return func() { close(released) }
}

// getsModel waits until an OpenCode 2 session is on a model and has no mark of a
// borrowed one. On OpenCode 1 each prompt names its model, so nothing is borrowed.
func (p *play) getsModel(want string) {
	p.Helper()
	p.await("the model "+want, func() bool {
		time.Sleep(100 * time.Millisecond)
		model, marked := p.sessionModel()
		return model == want && !marked
	})
}

// resumeChildren does as a model would with a continuation: it resumes each
// subagent that is named there and whose answer is not. children has their scripts by agent.
func (p *play) resumeChildren(children map[string]string, continuation string) (reply oc.Reply) {
	field := map[oc.Generation]string{oc.V1: "task_id", oc.V2: "sessionID"}[p.bed.Generation]
	for agent, script := range children {
		id := p.bed.Model.Requests(script)[0].SessionID
		if strings.Contains(continuation, id) && !strings.Contains(continuation, "found-by-"+script) {
			call := oc.Subagent(agent, "Carry on.")
			call.Input = strings.TrimSuffix(call.Input, "}") + `, "` + field + `": "` + id + `"}`
			reply.Calls = append(reply.Calls, call)
		}
	}
	if len(reply.Calls) == 0 {
		return fine
	}
	return reply
}
