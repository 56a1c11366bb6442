package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

var (
	overflow = oc.Reply{Status: 400, Error: `{"code": "context_length_exceeded", "message": "maximum context length is 200000 tokens"}`}
	summary  = oc.Reply{Text: "## Objective\nFinish the test."}
)

var _ = add(
	testCase{name: "errors-that-opencode-gives-up-on", play: func(p *play) {
		p.start(calls(oc.Bash("echo once >> "+p.name)), oc.GatewayFailure(), oc.Failure(403, "Rate limit exceeded", 0), fine)
		if done := p.reaches(status.Done); done.Recoveries == 0 || done.Cost == 0 {
			p.Errorf("%+v", done)
		}
		if effects, _ := os.ReadFile(filepath.Join(p.bed.Project, p.name)); string(effects) != "once\n" || p.asked(p.name) != "main main main main" {
			p.Errorf("the command wrote %q in the requests %s", effects, p.asked(p.name))
		}
	}},
	testCase{name: "a-bad-key-is-not-resumed", play: func(p *play) {
		p.start(oc.Failure(401, "Incorrect API key provided", 0), fine)
		p.reaches(status.Failed)
		p.pause()
		p.wantAsked("main", 0)
		p.RetryNow(p.session)
		p.reaches(status.Done)
		p.wantAsked("main main", 1)
	}},
	testCase{name: "plan-mode-and-variant-are-kept", play: func(p *play) {
		p.script(oc.GatewayFailure(), fine)
		p.prompt(`"agent": "plan"`, `"variant": "high"`)
		done := p.reaches(status.Done)
		p.wantAsked("main main", 1)
		history, _ := p.server.History(p.session)
		if agent, effort := history[len(history)-1].Agent, p.requests()[1].Effort; agent != "plan" || done.Agent != "plan" || effort != "high" {
			p.Errorf("continued by the agent %q, shown as %q, with the effort %q", agent, done.Agent, effort)
		}
	}},
	testCase{name: "a-stop-stays-stopped", play: func(p *play) {
		p.start(oc.Reply{Text: "Half of ", Hold: oc.Forever}, fine)
		p.reaches(status.Working)
		p.must(p.server.Interrupt(p.session))
		p.reaches(status.Stopped)
		p.pause()
		p.wantAsked("main", 0)
	}},
	testCase{name: "a-stop-in-a-retry-wait-stays-stopped", play: func(p *play) {
		p.start(longWait, fine)
		p.reaches(status.Retrying)
		p.must(p.server.Interrupt(p.session))
		p.reaches(status.Stopped)
		p.pause()
		p.wantAsked("main", 0)
	}},
	testCase{name: "an-undo-ends-the-countdown", play: func(p *play) {
		p.start(longCountdown, fine)
		p.reaches(status.Recovering)
		p.must(p.server.Undo(p.session))
		p.await("the countdown to end", func() bool { return !p.status().State.InTurn() })
		p.RetryNow(p.session)
		p.pause()
		p.wantAsked("main", 0)
	}},
	testCase{name: "a-refusal-stays-refused", play: func(p *play) {
		p.start(calls(oc.Bash("echo ask me")), fine)
		if asking := p.reaches(status.NeedsYou); !strings.Contains(asking.Cause, "echo ask me") {
			p.Errorf("it needs you for %q", asking.Cause)
		}
		p.must(p.server.AnswerPermission(p.session, false))
		if !p.reaches(status.Stopped).Refused {
			p.Error("the stop is not shown as a refusal")
		}
		p.pause()
		p.wantAsked("main", 0)
	}},
	testCase{name: "a-question-is-shown", play: func(p *play) {
		p.start(calls(oc.Question("Shall I go on?")), fine)
		if asking := p.reaches(status.NeedsYou); !strings.Contains(asking.Cause, "Shall I go on?") {
			p.Errorf("it needs you for %q", asking.Cause)
		}
		late := p.supervise(p.client())
		p.await("a later supervisor to show it", func() bool { return late.Snapshot().Session(p.session).State == status.NeedsYou })
		p.must(p.server.AnswerQuestion(p.session, true))
		p.reaches(status.Done)
		p.wantAsked("main main", 0)
	}},
	testCase{name: "a-cancel-reaches-the-wrapper-that-acts", play: func(p *play) {
		other := p.supervise(p.client())
		p.start(longCountdown, fine)
		p.reaches(status.Recovering)
		p.await("the other to show the countdown", func() bool { return other.Snapshot().Session(p.session).State == status.Recovering })
		other.Cancel(p.session)
		p.await("the countdown to end", func() bool { return !p.status().State.InTurn() })
		p.wantAsked("main", 0)
		p.RetryNow(p.session)
		p.reaches(status.Done)
		p.wantAsked("main main", 1)
	}},
	testCase{name: "an-unclaimed-turn-is-untouched", settings: withFallback, play: func(p *play) {
		p.script(usageLimit, fine)
		p.must(p.server.Prompt(p.session, p.name))
		if failed := p.reaches(status.Failed); !failed.Foreign || !failed.Resumable {
			p.Errorf("%+v", failed)
		}
		p.pause()
		p.wantAsked("main", 0)
	}},
	testCase{name: "two-supervisors-send-one-continuation", play: func(p *play) {
		other := p.supervise(p.client())
		other.Claim(p.session, "")
		p.start(oc.GatewayFailure(), oc.Failure(401, "Incorrect API key provided", 0))
		p.await("the second failure", func() bool { return len(p.requests()) > 1 && p.status().State == status.Failed })
		p.pause()
		p.wantAsked("main main", 1)
		if first, second := p.status().State, other.Snapshot().Session(p.session).State; first != status.Failed || second != status.Failed {
			p.Errorf("the second failure is shown as %q and %q", first, second)
		}
	}},
	// Another case's longer limit on the same model would move the countdown's end.
	testCase{name: "a-countdown-is-taken-over", alone: true, play: func(p *play) {
		p.start(longCountdown, fine)
		before := p.reaches(status.Recovering)
		p.pause()
		p.quit()
		p.supervisor = p.supervise(p.client())
		p.TakeOver(recovery.Turn{Directory: p.bed.Project, SessionID: p.session})
		if after := p.reaches(status.Recovering); after.Next.Sub(before.Next).Abs() > time.Second {
			p.Errorf("it was due at %s, and now at %s", before.Next, after.Next)
		}
		p.RetryNow(p.session)
		p.reaches(status.Done)
		p.wantAsked("main main", 1)
	}},
	testCase{name: "an-old-failure-is-found", play: func(p *play) {
		p.start(oc.Failure(401, "Incorrect API key provided", 0), fine)
		p.reaches(status.Failed)
		p.quit()
		p.supervisor = p.supervise(p.client())
		p.Show(p.session)
		if !p.reaches(status.Failed).Old {
			p.Error("it is not shown as old")
		}
		p.RetryNow(p.session)
		p.reaches(status.Done)
		p.wantAsked("main main", 1)
	}},
	testCase{name: "a-failure-in-a-gap-is-recovered", play: func(p *play) {
		relay := oc.NewRelay(p.server)
		p.Cleanup(relay.Close)
		p.quit()
		p.supervisor = p.supervise(p.clientThrough(relay))
		release := make(chan struct{})
		p.start(heldUntil(release, calls(oc.Bash("true"))), oc.GatewayFailure(), fine)
		p.await("the first request", func() bool { return len(p.requests()) == 1 && p.status().State.InTurn() })
		relay.Cut()
		close(release)
		p.await("the failure", func() bool { busy, _ := p.server.Busy(p.session); return !busy })
		relay.Mend()
		p.reaches(status.Done)
		p.wantAsked("main main main", 1)
	}},
	testCase{name: "a-failed-compaction-is-resumed", play: func(p *play) {
		failures := 0
		p.bed.Model.Script(p.name, func(r oc.Request) oc.Reply {
			compacting := isCompaction(r)
			switch {
			case r.Number == 0:
				return calls(oc.Bash("true"))
			case compacting && failures == 0:
				failures++
				return oc.GatewayFailure()
			case compacting:
				failures++
				return summary
			case failures < 2:
				return overflow
			}
			return fine
		})
		p.prompt()
		p.reaches(status.Done)
		history, _ := p.server.History(p.session)
		if last := history[len(history)-1]; last.Text != fine.Text {
			p.Errorf("the turn ends in %+v", last)
		}
	}},
	testCase{name: "a-background-shell-is-not-done", only: oc.V2, play: func(p *play) {
		wait := oc.Call{Tool: "shell", Input: `{"command": "until [ -e ` + p.name + ` ]; do sleep 0.2; done", "background": true}`}
		p.backgroundWork(wait, func() { p.must(os.WriteFile(filepath.Join(p.bed.Project, p.name), nil, 0o644)) })
	}},
	testCase{name: "a-background-child-is-not-done", only: oc.V2, play: func(p *play) {
		release := make(chan struct{})
		p.bed.Model.Play("background-child", heldUntil(release, fine))
		wait := oc.Call{Tool: "subagent", Input: `{"agent": "general", "description": "Look", "prompt": "background-child", "background": true}`}
		p.backgroundWork(wait, func() { close(release) })
	}},
	testCase{name: "the-service-restarts", only: oc.V2, alone: true, play: func(p *play) {
		// One session counts down, and the other is running, which the service resumes by itself.
		running, err := p.server.NewSession("running")
		p.must(err)
		p.bed.Model.Play("resumed-by-the-service", oc.Reply{Text: "Half of ", Hold: oc.Forever}, fine)
		p.Claim(running, "")
		p.must(p.server.Prompt(running, "resumed-by-the-service"))
		p.start(longCountdown, fine)
		p.reaches(status.Recovering)
		p.await("the other turn to run", func() bool { return p.Snapshot().Session(running).State == status.Working })

		p.must(p.bed.StopService())
		p.await("the link to be down", func() bool { return p.Snapshot().Link == status.Offline })
		if _, err := os.Stat(p.bed.ServiceFile()); err == nil {
			p.Error("the service runs, though nobody has started it")
		}
		p.server, err = p.bed.StartService()
		p.must(err)
		p.await("the other turn to finish", func() bool { return p.Snapshot().Session(running).State == status.Done })
		if done := p.Snapshot().Session(running); done.Recoveries != 0 || p.asked("resumed-by-the-service") != "main main" {
			p.Errorf("the turn that the service resumed: %+v", done)
		}
		p.reaches(status.Recovering)
		p.RetryNow(p.session)
		p.reaches(status.Done)
		p.wantAsked("main main", 1)
	}},
)

// backgroundWork checks that a turn is not Done before the work that call leaves
// running has ended, and the model has been told. That last step fails once.
func (p *play) backgroundWork(call oc.Call, end func()) {
	p.start(calls(call), fine, oc.GatewayFailure(), fine)
	p.await("the first execution's end", func() bool { busy, _ := p.server.Busy(p.session); return len(p.requests()) == 2 && !busy })
	p.pause()
	late := p.supervise(p.client())
	if first, second := p.status().State, late.Snapshot().Session(p.session).State; !first.InTurn() || second == status.Done {
		p.Errorf("with work in the background the states are %q and %q", first, second)
	}
	end()
	p.reaches(status.Done)
	p.wantAsked("main main main main", 1)
}
