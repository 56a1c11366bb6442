package selftest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencodetest/job"
)

// quietDelay is how long a stopped turn is watched. A continuation would come after 200 ms.
const quietDelay = time.Second

// errNotInThisVersion skips a check.
var errNotInThisVersion = errors.New("this OpenCode has none")

// check is one line of the output.
type check struct {
	name, claim string
	play        func(*stage, context.Context) error
}

// checks returns the checks in order. The others need the first.
func checks() []check {
	return []check{
		{"start", "OpenCode starts, and the row follows it", (*stage).start},
		{"recovery", "a turn that a gateway error ended is resumed", (*stage).recovery},
		{"stop", "Esc Esc stops a turn and a countdown for good", (*stage).stop},
		{"fallback", "a turn moves to the fallback model at a limit", (*stage).fallback},
		{"goal", "a goal goes on through a limit, to its end", (*stage).goal},
		{"subagent", "a subagent goes on through a limit, and is heard", (*stage).subagent},
	}
}

func (s *stage) recovery(ctx context.Context) error {
	return s.finish(ctx, job.New(s.Home, "recovery-job", job.Prompt), func(request oc.Request) *oc.Reply {
		if request.Number == 1 {
			return new(oc.GatewayFailure())
		}
		return nil
	})
}

func (s *stage) fallback(ctx context.Context) error {
	// OpenCode would sleep on this limit, so the wrapper has to end its wait.
	return s.finish(ctx, job.New(s.Home, "fallback-job", job.Prompt), limitFrom(1, oc.Failure(429, "Rate limit exceeded", time.Hour)))
}

func (s *stage) goal(ctx context.Context) error {
	// Goals came with 2.2.
	if s.Generation == oc.V1 || strings.HasPrefix(s.version, "2.0.") || strings.HasPrefix(s.version, "2.1.") {
		return errNotInThisVersion
	}
	return s.finish(ctx, job.New(s.Home, "goal-job", job.Goal), limitFrom(1, oc.Failure(429, "You have reached your usage limit", 0)))
}

func (s *stage) subagent(ctx context.Context) error {
	kind := job.BackgroundSubagent
	if s.Generation == oc.V1 {
		kind = job.Subagent
	}
	// The first two requests are the parent's and the subagent's first.
	return s.finish(ctx, job.New(s.Home, "subagent-job", kind), limitFrom(2, oc.Failure(429, "Rate limit exceeded", time.Hour)))
}

// limitFrom refuses the user's model from that request on.
func limitFrom(number int, refusal oc.Reply) func(oc.Request) *oc.Reply {
	return func(request oc.Request) *oc.Reply {
		if request.Number >= number && request.Model == "main" {
			return &refusal
		}
		return nil
	}
}

// submit types a prompt into a new session, and waits until the model has it.
func (s *stage) submit(ctx context.Context, script, prompt string) error {
	if err := s.tui.NewSession(ctx); err != nil {
		return err
	}
	if err := s.tui.Submit(ctx, prompt); err != nil {
		return err
	}
	return s.tui.Await(ctx, "the model's first request", func() bool { return len(s.Model.Requests(script)) > 0 })
}

// finish plays a job through its trouble, and wants each command run once and Done on the row.
func (s *stage) finish(ctx context.Context, work *job.Job, trouble func(oc.Request) *oc.Reply) error {
	work.Script(s.Model, trouble)
	if err := s.submit(ctx, work.Name, work.Prompts()[0]); err != nil {
		return err
	}
	// For a moment the row may still be about the session before, so its Done counts only after the work.
	worked := func() bool { return work.Missing() == "" && len(s.Model.Requests(work.Name)) > work.Kind.Requests() }
	says := func(state string) bool { return strings.Contains(s.tui.Row(), state) }
	gaveUp := func() bool { return says("Failed") || says("Unfinished") }
	err := s.tui.Await(ctx, "the job's end", func() bool { return worked() && says("Done") || gaveUp() })
	switch {
	case err != nil:
		return err
	case gaveUp():
		return errors.New("the job did not finish")
	case len(work.Repeated()) > 0:
		return fmt.Errorf("these commands ran twice: %s", work.Repeated())
	}
	return nil
}

func (s *stage) stop(ctx context.Context) error {
	for _, turn := range []struct {
		name, row string
		reply     oc.Reply
	}{
		{"answering-turn", "Working", oc.Reply{Text: "Half of an ", Hold: oc.Forever}},
		{"waiting-turn", "Auto-recovering", oc.Failure(400, "The gateway had a hiccup. Retry after 600 seconds.", 10*time.Minute)},
	} {
		s.Model.Play(turn.name, turn.reply)
		if err := s.submit(ctx, turn.name, turn.name+" until stopped"); err != nil {
			return err
		}
		if err := s.tui.AwaitRow(ctx, turn.row); err != nil {
			return err
		}
		s.tui.EscEsc()
		if err := s.tui.AwaitRow(ctx, "Stopped"); err != nil {
			return err
		}
	}
	time.Sleep(quietDelay)
	if slices.ContainsFunc([]string{"answering-turn", "waiting-turn"}, func(name string) bool { return len(s.Model.Requests(name)) > 1 }) {
		return errors.New("the model was asked again after the stop")
	}
	return nil
}
