package e2e

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// These cases are about subagents that their parent is told to resume, which takes OpenCode 2.

const finding = "the-needle-was-found"

var (
	found      = oc.Reply{Text: finding}
	shortLimit = oc.Failure(400, "Usage limit reached. It resets in 3 seconds.", 0)
	toldOf     = regexp.MustCompile(`call the subagent tool with agent "(\w+)", with sessionID (ses_\w+)`)
)

func inBackground(call oc.Call) oc.Call {
	call.Input = strings.TrimSuffix(call.Input, "}") + `, "background": true}`
	return call
}

// limitedOnMain scripts a subagent that meets a limit after its first step, and finishes only on another model.
// It may be sent back to the limited one first, if that has meanwhile answered another session.
func (p *play) limitedOnMain(script string, first oc.Reply) {
	p.bed.Model.Script(script, func(request oc.Request) oc.Reply {
		switch {
		case request.Number == 0:
			return first
		case request.Model == "main":
			return usageLimit
		}
		return found
	})
}

// delegates scripts a model that makes one call of a subagent, and resumes that each time that it is told to.
// It passes the finding on once it has read it.
func (p *play) delegates(script string, first oc.Call) {
	obeyed := 0
	p.bed.Model.Script(script, func(request oc.Request) oc.Reply {
		read := strings.Join(slices.Concat(request.User, request.Tool), "\n")
		switch told := toldOf.FindAllStringSubmatch(read, -1); {
		case request.Number == 0:
			return calls(first)
		case len(told) > obeyed:
			obeyed = len(told)
			call := oc.Subagent(told[obeyed-1][1], "Carry on.")
			call.Input = strings.TrimSuffix(call.Input, "}") + fmt.Sprintf(`, "sessionID": %q}`, told[obeyed-1][2])
			if strings.Contains(first.Input, "background") {
				call = inBackground(call)
			}
			return calls(call)
		case strings.Contains(read, finding):
			return found
		}
		return oc.Reply{Text: "Nothing yet."}
	})
}

// getsTheFinding checks that the job's first end is a plain Done, with the finding passed up from one subagent that kept its history.
// models is a pattern for those that the subagent asked.
func (p *play) getsTheFinding(child, models string) {
	p.Helper()
	p.endsAs(status.Done, "")
	requests, childs := p.requests(), p.bed.Model.Requests(child)
	last := requests[len(requests)-1]
	if !strings.Contains(strings.Join(slices.Concat(last.User, last.Tool), "\n"), finding) {
		p.Errorf("the parent never read the finding: %+v", last)
	}
	if asked := p.asked(child); !regexp.MustCompile("^"+models+"$").MatchString(asked) || childs[len(childs)-1].SessionID != childs[0].SessionID || len(childs[len(childs)-1].Tool) != 1 {
		p.Errorf("the subagent asked %q, want %q, and last with %+v", asked, models, childs[len(childs)-1].Tool)
	}
}

var _ = add(
	testCase{name: "a-limited-child-is-resumed", only: oc.V2, settings: withFallback, play: func(p *play) {
		p.limitedOnMain("limited-pinned", progress)
		p.delegates(p.name, oc.Subagent("pinned", "limited-pinned"))
		p.prompt()
		p.getsTheFinding("limited-pinned", "main (main )+spare")
	}},
	testCase{name: "a-limited-background-child-is-resumed", only: oc.V2, settings: withFallback, play: func(p *play) {
		p.limitedOnMain("limited-behind", costlyStep)
		p.delegates(p.name, inBackground(oc.Subagent("general", "limited-behind")))
		p.prompt()
		p.getsTheFinding("limited-behind", "main (main )+spare")
	}},
	testCase{name: "a-sleeping-background-child-is-moved", only: oc.V2, settings: withFallback, play: func(p *play) {
		p.bed.Model.Play("sleeping-behind", costlyStep, longWait, found)
		p.delegates(p.name, inBackground(oc.Subagent("general", "sleeping-behind")))
		p.prompt()
		p.getsTheFinding("sleeping-behind", "main main spare")
	}},
	testCase{name: "a-background-child-waits-for-the-reset", only: oc.V2, play: func(p *play) {
		p.bed.Model.Play("resetting-behind", costlyStep, shortLimit, found)
		p.delegates(p.name, inBackground(oc.Subagent("general", "resetting-behind")))
		p.prompt()
		p.getsTheFinding("resetting-behind", "main main main")
	}},
	testCase{name: "a-nested-child-waits-for-the-reset", only: oc.V2, play: func(p *play) {
		p.bed.Model.Play("resetting-below", progress, shortLimit, found)
		p.delegates("between-two", oc.Subagent("general", "resetting-below"))
		p.delegates(p.name, oc.Subagent("delegating", "between-two"))
		p.prompt()
		p.getsTheFinding("resetting-below", "main main main")
	}},
	testCase{name: "a-nested-child-is-moved", only: oc.V2, settings: withFallback, play: func(p *play) {
		p.bed.Model.Play("sleeping-below", progress, longWait, found)
		p.delegates("between-others", oc.Subagent("general", "sleeping-below"))
		p.delegates(p.name, oc.Subagent("delegating", "between-others"))
		p.prompt()
		p.getsTheFinding("sleeping-below", "main main spare")
	}},
	testCase{name: "a-childs-countdown-is-handed-over", only: oc.V2, play: func(p *play) {
		p.bed.Model.Play("handed-over", progress, oc.Failure(400, "Usage limit reached. It resets in 8 seconds.", 0), found)
		p.delegates(p.name, oc.Subagent("general", "handed-over"))
		p.prompt()
		turn := p.reaches(status.Recovering).Handover()
		p.quit()
		p.supervisor = p.supervise(p.client())
		p.TakeOver(turn)
		p.await("the subagent to go on", func() bool { return len(p.bed.Model.Requests("handed-over")) == 3 })
		p.getsTheFinding("handed-over", "main main main")
	}},
	testCase{name: "a-child-fails-between-two-wrappers", only: oc.V2, play: func(p *play) {
		left := make(chan struct{})
		failure := oc.GatewayFailure()
		failure.Before = func(context.Context) { <-left }
		p.bed.Model.Play("between-wrappers", progress, failure, found)
		p.delegates(p.name, oc.Subagent("general", "between-wrappers"))
		p.prompt()
		p.await("the subagent's second step", func() bool { return len(p.bed.Model.Requests("between-wrappers")) == 2 })
		turn := p.reaches(status.UsingTools).Handover()
		p.quit()
		close(left)
		p.await("the parent's answer", func() bool { busy, err := p.server.Busy(p.session); return err == nil && !busy })
		p.supervisor = p.supervise(p.client())
		p.TakeOver(turn)
		p.await("the subagent to go on", func() bool { return len(p.bed.Model.Requests("between-wrappers")) == 3 })
		p.getsTheFinding("between-wrappers", "main main main")
	}},
	testCase{name: "a-childs-countdown-is-cancelled", only: oc.V2, play: func(p *play) {
		p.bed.Model.Play("cancelled-child", longCountdown, found)
		p.delegates(p.name, oc.Subagent("general", "cancelled-child"))
		p.prompt()
		p.reaches(status.Recovering)
		p.Cancel(p.session)
		p.reaches(status.Stopped)
		p.staysStopped(p.name)
	}},
	testCase{name: "a-replaced-child-is-left", only: oc.V2, play: func(p *play) {
		p.bed.Model.Play("replaced-child", longCountdown, found)
		call := calls(oc.Subagent("general", "replaced-child"))
		p.start(call, call, fine)
		p.endsAs(status.Done, "1 subagent failed")
		p.wantAsked(onMain(3), 0)
	}},
)
