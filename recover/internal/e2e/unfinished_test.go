package e2e

import (
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/config"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/opencode1"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/opencode2"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// These cases are about turns that end early, hang or loop with no error, and about errors that take more than a retry.

var (
	onlyThought = oc.Reply{Thought: "Let me think."}
	tooLong     = oc.Reply{Text: "Part of it ", Finish: "length"}
	printedCall = oc.Reply{Text: `<tool_call>{"name": "read", "arguments": {"filePath": "a.txt"}}</tool_call>`}
	filtered    = oc.Reply{Text: "Well ", Finish: "content_filter"}
	openTodo    = calls(oc.Call{Tool: "todowrite", Input: `{"todos": [{"content": "a", "status": "pending", "priority": "low"}]}`})
	// unknownOverflow is in words that neither generation knows.
	unknownOverflow = oc.Failure(400, "The conversation is too long", 0)
)

func withNudges(s *config.Settings) { s.Recover.Unfinished = true }

// endsAs waits for the turn's end, and checks its state and what is said about it.
func (p *play) endsAs(state status.State, words string) {
	p.Helper()
	var session status.Session
	p.await("the turn's end", func() bool {
		session = p.status()
		return !session.State.InTurn() && session.State != status.Ready
	})
	said := session.Cause + strings.Join(session.Remarks, ", ")
	if session.State != state || !strings.Contains(said, words) || words == "" && said != "" {
		p.Errorf("it ended as %s (%s), want %s (%s): %+v", session.State, said, state, words, session)
	}
}

// ending is a case in which the model's replies end the turn so, with no help from the wrapper.
func ending(name string, state status.State, words string, replies ...oc.Reply) testCase {
	return testCase{name: name, play: func(p *play) {
		p.start(replies...)
		p.endsAs(state, words)
		p.wantAsked(onMain(len(replies)), 0)
	}}
}

// onMain is what play.asked gives for that many requests to the user's own model.
func onMain(requests int) string { return strings.TrimSpace(strings.Repeat("main ", requests)) }

// on1 returns count on OpenCode 1, and 0 on OpenCode 2, which needs no such message of ours.
func (p *play) on1(count int) int { return map[oc.Generation]int{oc.V1: count}[p.bed.Generation] }

func (c testCase) with(settings func(*config.Settings)) testCase {
	c.settings = settings
	return c
}

var _ = add(
	ending("an-empty-reply", status.Unfinished, "empty", oc.Reply{}),
	ending("only-reasoning", status.Unfinished, "only reasoning", onlyThought),
	ending("a-printed-call", status.Unfinished, "printed as text", printedCall),
	ending("a-long-printed-call", status.Unfinished, "printed as text",
		oc.Reply{Text: "<function=read><parameter=filePath>" + strings.Repeat("x", 60_000) + "</parameter></function>"}),
	ending("a-call-in-a-fence", status.Done, "", oc.Reply{Text: "For example:\n```\n" + printedCall.Text + "\n```"}).with(withNudges),
	ending("a-filter-is-never-nudged", status.Unfinished, "content filter", filtered).with(withNudges),
	ending("no-final-answer", status.Done, "no final answer", calls(oc.Bash("true")), oc.Reply{}),
	testCase{name: "open-todos-are-never-nudged", only: oc.V1, settings: withNudges, play: func(p *play) {
		p.start(openTodo, fine)
		p.endsAs(status.Done, "1 todo open")
		p.wantAsked(onMain(2), 0)
	}},
	testCase{name: "a-new-list-with-the-same-counts", only: oc.V1, play: func(p *play) {
		p.start(openTodo, fine, openTodo, fine)
		p.endsAs(status.Done, "1 todo open")
		first := p.status().PromptID
		p.prompt()
		p.await("the second turn", func() bool { return p.status().PromptID != first })
		p.endsAs(status.Done, "1 todo open")
	}},
	testCase{name: "a-filtered-child-is-remarked", play: func(p *play) {
		p.bed.Model.Play("filtered-child", filtered)
		p.start(calls(oc.Subagent("general", "filtered-child")), fine)
		p.endsAs(status.Done, "1 subagent failed")
	}},
	testCase{name: "a-failed-child-is-remarked", play: func(p *play) {
		p.bed.Model.Play("failing-child", oc.GatewayFailure())
		p.start(calls(oc.Subagent("general", "failing-child")), fine)
		p.endsAs(status.Done, "1 subagent failed")
	}},
	testCase{name: "length-is-continued", play: func(p *play) {
		p.start(tooLong, fine)
		p.endsAs(status.Done, "")
		p.wantAsked(onMain(2), p.on1(1))
	}},
	testCase{name: "length-is-continued-only-twice", play: func(p *play) {
		p.start(tooLong)
		p.endsAs(status.Unfinished, "output limit")
		p.wantAsked(onMain(3), p.on1(2))
	}},
	testCase{name: "a-nudge-finishes-the-turn", settings: withNudges, play: func(p *play) {
		p.start(onlyThought, fine)
		p.endsAs(status.Done, "")
		p.wantAsked(onMain(2), 1)
	}},
	testCase{name: "calls-earn-no-third-nudge", settings: withNudges, play: func(p *play) {
		p.start(onlyThought, calls(oc.Bash("true")), printedCall, calls(oc.Bash("true")), onlyThought)
		p.endsAs(status.Unfinished, "nudged twice")
		p.wantAsked(onMain(5), 2)
	}},
	testCase{name: "a-shell-command-in-a-countdown", settings: withLongBackoff, play: func(p *play) {
		p.start(oc.GatewayFailure(), oc.GatewayFailure(), fine)
		countsDown := func() bool { now := p.status(); return now.State == status.Recovering && now.Attempt == 2 }
		p.await("the countdown", countsDown)
		path, body := "/session/"+p.session+"/shell", `{"agent": "build", "command": "echo by-hand"}`
		if p.bed.Generation == oc.V2 {
			path, body = "/api"+path, `{"command": "echo by-hand"}`
		}
		_, err := p.server.Call("POST", path, body)
		p.must(err)
		p.pause()
		if !countsDown() {
			p.Fatalf("after the command: %+v", p.status())
		}
		p.RetryNow(p.session)
		p.endsAs(status.Done, "")
		p.wantAsked(onMain(3), 2)
	}},
	testCase{name: "a-silent-model-is-interrupted", settings: func(s *config.Settings) { s.Recover.StallAfter = 8 * time.Second }, play: func(p *play) {
		// The tool is quiet for longer than the model may be, and must not be interrupted.
		p.start(calls(oc.Bash("sleep 10; echo slept-well")), oc.Reply{Text: "Half a ", Hold: oc.Forever}, fine)
		p.endsAs(status.Done, "")
		p.wantAsked(onMain(3), 1)
		if results := p.requests()[1].Tool; len(results) != 1 || !strings.Contains(results[0], "slept-well") {
			p.Errorf("the tool gave %q", results)
		}
	}},
	testCase{name: "a-loop-is-only-shown", play: func(p *play) {
		release := make(chan struct{})
		p.start(append(slices.Repeat([]oc.Reply{calls(oc.Bash("echo same"))}, 5), heldUntil(release, fine))...)
		p.await("the warning", func() bool { return p.status().Looping })
		close(release)
		p.endsAs(status.Done, "")
		p.wantAsked(onMain(6), 0)
	}},
	testCase{name: "a-loop-is-told-once-and-stopped", settings: func(s *config.Settings) { s.Recover.StopLoops = true }, play: func(p *play) {
		p.start(oc.Reply{Text: "Once more. ", Pace: 100 * time.Millisecond, Calls: []oc.Call{oc.Bash("echo same")}})
		p.endsAs(status.Unfinished, "loop")
		requests := p.requests()
		p.wantAsked(onMain(len(requests)), 1)
		if told := requests[len(requests)-1].LastUser(); !strings.Contains(told, "round in circles") {
			p.Errorf("the model was last told %q", told)
		}
	}},
	testCase{name: "a-loop-of-empty-replies-is-stopped", only: oc.V1, settings: func(s *config.Settings) { s.Recover.StopLoops = true }, play: func(p *play) {
		p.start(oc.Reply{Unfinished: true})
		p.endsAs(status.Unfinished, "empty replies")
	}},
	testCase{name: "spending-stops-at-the-limit", settings: func(s *config.Settings) { s.Recover.MaxCost = 1.5 }, play: func(p *play) {
		dollar := oc.Reply{Calls: []oc.Call{oc.Bash("true")}, InputTokens: 10_000}
		// The request after the limit may or may not be made before the stop.
		p.bed.Model.Script(p.name, func(r oc.Request) oc.Reply {
			switch {
			case r.Number < 2:
				return dollar
			case strings.Contains(r.LastUser(), "asked you to go on"):
				return fine
			}
			return oc.Reply{Hold: oc.Forever}
		})
		p.prompt()
		p.endsAs(status.Unfinished, "spent $2.00")
		p.RetryNow(p.session)
		p.reaches(status.Done)
	}},
	testCase{name: "an-outage-falls-back", settings: withFallback, play: func(p *play) {
		p.bed.Model.Script(p.name, func(r oc.Request) oc.Reply {
			if r.Model == "main" {
				return oc.Failure(503, "Service Unavailable", 0)
			}
			return fine
		})
		p.prompt()
		p.endsAs(status.Done, "")
		// OpenCode's own waits before a fourth request come to 14 s or more.
		requests := p.requests()
		if last := requests[len(requests)-1]; len(requests) > 4 || last.Model != "spare" {
			p.Errorf("asked %s", p.asked(p.name))
		}
		p.Logf("the fallback was asked after %s", requests[len(requests)-1].At.Sub(requests[0].At))
	}},
	testCase{name: "an-overflow-is-compacted", play: func(p *play) {
		p.overflows(fine)
		p.endsAs(status.Done, "")
	}},
	testCase{name: "an-overflow-is-compacted-only-once", play: func(p *play) {
		p.overflows(unknownOverflow)
		p.endsAs(status.Failed, "context too large")
	}},
	testCase{name: "a-model-that-takes-no-prefill", play: func(p *play) {
		noPrefill := oc.Failure(400, "This model does not support assistant message prefill. The conversation must end with a user message.", 0)
		p.start(oc.Reply{Text: "Half a sen", Unfinished: true}, noPrefill, fine)
		p.endsAs(status.Done, "")
		p.wantAsked(onMain(3), 1)
	}},
	testCase{name: "work-in-a-second-process-is-seen", play: workInASecondProcess},
)

// overflows plays a turn that overflows after a step, is compacted, and then gets that reply.
func (p *play) overflows(after oc.Reply) {
	p.start(calls(oc.Bash("true")), unknownOverflow, summary, after)
	p.await("the request after the compaction", func() bool { return len(p.requests()) >= 4 })
	p.Cleanup(func() {
		if got := p.asked(p.name); got != onMain(4) || p.status().Recoveries == 0 {
			p.Errorf("asked %q with %d recoveries", got, p.status().Recoveries)
		}
	})
}

// workInASecondProcess asks the adapter itself, since the engine does so only after half an hour.
func workInASecondProcess(p *play) {
	// The other cases' prompts are work too, so this one has a folder of its own.
	folder, err := filepath.EvalSymlinks(p.TempDir())
	p.must(err)
	here := *p.server
	here.Directory = folder
	waiting, err := here.NewSession("waiting")
	p.must(err)
	second, err := p.bed.Serve(p.bed.OpenCode)
	p.must(err)
	defer second.Close()
	second.Directory = folder
	other, err := second.NewSession("other")
	p.must(err)

	log, since := slog.New(slog.DiscardHandler), time.Now()
	adapter := opencode1.New(log, since, func(...fact.Fact) {}).Connect(p.client())
	if p.bed.Generation == oc.V2 {
		adapter = opencode2.New(log, since, func(...fact.Fact) {}).Connect(p.client())
	}
	seesWork := func() bool {
		answer := adapter.Perform(p.Context(), fact.Command{Directory: folder, SessionID: waiting, Do: fact.Check{OtherWorkSince: since.Add(-time.Minute)}})
		p.must(answer.Err)
		return answer.Reading.OtherWork
	}
	if seesWork() {
		p.Error("a session with no prompt counts as work")
	}
	field := map[oc.Generation]string{oc.V1: "filePath", oc.V2: "path"}[p.bed.Generation]
	p.script(calls(oc.Call{Tool: "write", Input: `{"` + field + `": "other.txt", "content": "x"}`}), fine)
	p.must(second.Prompt(other, p.name))
	p.await("the other prompt to write its file", func() bool { return len(p.requests()) > 1 })
	if !seesWork() {
		p.Error("the prompt was not seen")
	}
}
