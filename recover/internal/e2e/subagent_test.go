package e2e

import (
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// These cases are about subagents that run while their parent does not.

// costlyStep costs a dollar, and is followed by another.
var costlyStep = oc.Reply{Text: "Once more. ", Pace: 200 * time.Millisecond, Calls: []oc.Call{oc.Bash("true")}, InputTokens: 10_000}

func withTwoDollars(s *config.Settings) {
	withFallback(s)
	s.Recover.MaxCost = 2
}

// staysStopped checks that a script gets no more requests.
func (p *play) staysStopped(script string) {
	p.Helper()
	asked := p.asked(script)
	p.pause()
	if now := p.asked(script); now != asked {
		p.Errorf("%s went on from %q to %q", script, asked, now)
	}
}

var _ = add(
	testCase{name: "a-continued-child-is-held-to-the-cost", only: oc.V1, settings: withTwoDollars, play: func(p *play) {
		p.bed.Model.Play("spending-child", longWait, costlyStep)
		p.start(calls(oc.Subagent("pinned", "spending-child")), fine)
		p.endsAs(status.Unfinished, "the limit is $2.00")
		p.staysStopped("spending-child")
		p.wantAsked(onMain(1), 0)
	}},
	testCase{name: "a-continued-child-moves-again", only: oc.V1, settings: withFallback, play: func(p *play) {
		p.bed.Model.Play("twice-limited-child", longWait, longWait, oc.Reply{Text: "found-at-last"})
		p.start(calls(oc.Subagent("pinned", "twice-limited-child")), fine)
		p.endsAs(status.Done, "")
		if asked, read := p.asked("twice-limited-child"), p.requests()[1].LastUser(); asked != "main spare reserve" || !strings.Contains(read, "found-at-last") {
			p.Errorf("the subagent asked %q, and its parent read:\n%s", asked, read)
		}
		if models := p.status().Models; len(models) != 3 {
			p.Errorf("the turn is said to have been on %v", models)
		}
	}},
	testCase{name: "a-background-child-is-held-to-the-cost-in-a-countdown", only: oc.V2, settings: func(s *config.Settings) { s.Recover.MaxCost = 2 }, play: func(p *play) {
		p.bed.Model.Play("spending-background-child", costlyStep)
		call := oc.Subagent("general", "spending-background-child")
		call.Input = strings.TrimSuffix(call.Input, "}") + `, "background": true}`
		p.start(calls(call), longCountdown)
		p.await("the stop", func() bool { return strings.Contains(p.status().Cause, "the limit is $2.00") })
		p.pause() // the subagent's end starts its parent once more
		p.staysStopped("spending-background-child")
		p.endsAs(status.Unfinished, "the limit is $2.00")
	}},
)
