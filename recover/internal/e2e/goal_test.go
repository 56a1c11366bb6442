package e2e

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// These cases are about /goal, which only OpenCode 2 has.

var (
	goOn     = oc.Verdict("continue", "More is left.")
	complete = oc.Verdict("done", "It is all there.")
	// progress is a step with a tool, without which OpenCode takes a round for no progress.
	progress = calls(oc.Bash("true"))
)

// startGoal sets a goal as a wrapped client does. Its rounds get the work in order, and its reviewer gets the reviews. The last of each is repeated.
func (p *play) startGoal(work, reviews []oc.Reply) {
	p.Helper()
	var mu sync.Mutex
	p.bed.Model.Script(p.name, func(request oc.Request) oc.Reply {
		mu.Lock()
		defer mu.Unlock()
		replies := &work
		if request.IsReview() {
			replies = &reviews
		}
		reply := (*replies)[0]
		if len(*replies) > 1 {
			*replies = (*replies)[1:]
		}
		return reply
	})
	p.Claim(p.session, "")
	p.goalCommand(p.name)
}

func (p *play) goalCommand(text string) {
	p.Helper()
	_, err := p.server.Call("POST", "/api/session/"+p.session+"/command", fmt.Sprintf(`{"name": "goal", "text": %q}`, text))
	if err != nil && strings.Contains(err.Error(), "CommandNotFoundError") {
		p.Skip("OpenCode 2.1 has no goals")
	}
	p.must(err)
}

// goalEndsAs checks the job's first end, and OpenCode's own word for the goal then.
func (p *play) goalEndsAs(state status.State, words, goal string) {
	p.Helper()
	p.endsAs(state, words)
	got, err := p.server.GoalStatus(p.session)
	if p.must(err); got != goal {
		p.Errorf("the goal is %q, want %q", got, goal)
	}
}

func (p *play) wantModels(models string) {
	p.Helper()
	if got := p.asked(p.name); got != models {
		p.Errorf("asked %q, want %q", got, models)
	}
}

var _ = add(
	testCase{name: "a-goal-outlives-a-limit", only: oc.V2, settings: withFallback, play: func(p *play) {
		p.startGoal([]oc.Reply{progress, fine, usageLimit, progress, fine}, []oc.Reply{goOn, goOn, complete})
		p.goalEndsAs(status.Done, "", "complete")
		p.wantModels("main main main main spare spare spare spare spare")
		if goal := p.status().Goal; goal.Round != 3 || goal.MaxRounds != 50 {
			p.Errorf("it ended in %+v", goal)
		}
		p.await("the model to be given back", func() bool { model, marked := p.sessionModel(); return model == "main" && !marked })
	}},
	testCase{name: "a-goal-outlives-our-interrupt", only: oc.V2, settings: withFallback, play: func(p *play) {
		p.startGoal([]oc.Reply{longWait, progress, fine}, []oc.Reply{complete})
		p.goalEndsAs(status.Done, "", "complete")
		p.wantModels("main spare spare spare")
	}},
	testCase{name: "a-goal-outlives-its-reviewer", only: oc.V2, play: func(p *play) {
		p.startGoal([]oc.Reply{progress, fine}, []oc.Reply{oc.GatewayFailure(), complete})
		p.goalEndsAs(status.Done, "", "complete")
	}},
	testCase{name: "a-blocked-goal-waits-for-F5", only: oc.V2, play: func(p *play) {
		p.startGoal([]oc.Reply{progress, fine}, []oc.Reply{oc.Verdict("blocked", "It needs a login."), complete})
		p.goalEndsAs(status.Unfinished, "It needs a login.", "paused")
		p.staysStopped(p.name)
		p.RetryNow(p.session)
		p.reaches(status.Done)
		p.goalEndsAs(status.Done, "", "complete")
	}},
	testCase{name: "a-stopped-goal-stays-paused", only: oc.V2, play: func(p *play) {
		p.startGoal([]oc.Reply{{Text: "Half of ", Hold: oc.Forever}}, []oc.Reply{complete})
		p.reaches(status.Working)
		p.must(p.server.Interrupt(p.session))
		p.reaches(status.Stopped)
		p.staysStopped(p.name)
	}},
	testCase{name: "a-cleared-goal-ends-the-countdown", only: oc.V2, play: func(p *play) {
		p.startGoal([]oc.Reply{longCountdown}, []oc.Reply{complete})
		p.reaches(status.Recovering)
		p.goalCommand("clear")
		p.reaches(status.Stopped)
	}},
	testCase{name: "two-supervisors-resume-a-goal-once", only: oc.V2, play: func(p *play) {
		p.supervise(p.client()).Claim(p.session, "")
		p.startGoal([]oc.Reply{{Text: "Starting. ", Pace: 300 * time.Millisecond, Calls: progress.Calls}, oc.GatewayFailure(), progress, fine}, []oc.Reply{complete})
		p.goalEndsAs(status.Done, "", "complete")
		p.pause()
		last := p.requests()[3]
		if resumes := strings.Count(strings.Join(last.User, "\n"), "The user resumed the goal"); resumes != 1 || len(p.requests()) != 5 {
			p.Errorf("it was resumed %d times, with %d requests", resumes, len(p.requests()))
		}
	}},
	testCase{name: "a-goal-goes-on-after-a-hand-over", only: oc.V2, play: func(p *play) {
		p.startGoal([]oc.Reply{progress, fine, oc.Failure(400, "Usage limit reached. It resets in 5 seconds.", 0), progress, fine}, []oc.Reply{goOn, complete})
		turn := p.reaches(status.Recovering).Handover()
		p.quit()
		p.supervisor = p.supervise(p.client())
		p.TakeOver(turn)
		p.reaches(status.Done)
		p.goalEndsAs(status.Done, "", "complete")
	}},
	testCase{name: "a-goal-is-held-to-the-tokens", only: oc.V2, settings: func(s *config.Settings) { s.Recover.MaxTokens = 25_000 }, play: func(p *play) {
		round := []oc.Reply{costlyStep, fine}
		p.startGoal(append(append(round, round...), costlyStep), []oc.Reply{goOn})
		p.goalEndsAs(status.Unfinished, "the limit is 25000", "paused")
		p.staysStopped(p.name)
	}},
	testCase{name: "a-goal-outlives-a-restart", only: oc.V2, alone: true, play: func(p *play) {
		p.startGoal([]oc.Reply{progress, {Text: "Half of ", Hold: oc.Forever}, fine, progress, fine}, []oc.Reply{complete})
		p.await("the second request", func() bool { return len(p.requests()) == 2 && p.status().State == status.Working })
		p.must(p.bed.StopService())
		var err error
		p.server, err = p.bed.StartService()
		p.must(err)
		p.goalEndsAs(status.Done, "", "complete")
	}},
)
