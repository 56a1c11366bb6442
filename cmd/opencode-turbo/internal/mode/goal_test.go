//go:build unix

package mode_test

import (
	"encoding/json"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/slowtest"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencodetest/job"
)

// playGoal gives the replies to a goal's rounds in order. Its reviewer is content after the last.
func (b bed) playGoal(name string, rounds ...oc.Reply) {
	played := make(chan oc.Reply, len(rounds))
	for _, round := range rounds {
		played <- round
	}
	close(played)
	b.Model.Script(name, func(r oc.Request) oc.Reply {
		switch {
		case r.IsReview() && len(played) == 0:
			return oc.Verdict("done", "All is there.")
		case r.IsReview():
			return oc.Verdict("continue", "More is needed.")
		}
		return <-played
	})
}

func (b bed) goalBecomes(script, wanted string) {
	b.t.Helper()
	session := b.asked(script, 1).SessionID
	b.await("a goal that is "+wanted, func() bool {
		service, err := b.Service()
		if err != nil {
			return false
		}
		goal, _ := service.GoalStatus(session)
		return goal == wanted
	})
}

func TestGoals(t *testing.T) {
	slowtest.Skip(t)
	if before22() {
		t.Skip("this OpenCode has no goals")
	}
	b := newBed(t, `{}`)
	work := oc.Reply{Calls: []oc.Call{oc.Bash("true")}}
	s := b.open()
	s.shows(ready)

	// A limit in the second round.
	b.playGoal("limited", work, fine, hourLimit, work, fine)
	s.enter("/goal limited")
	s.row(counting + ".*goal round 1/50") // OpenCode numbers the first two rounds alike
	s.Type(f5)
	s.row("Done.*1 recovery")
	b.goalBecomes("limited", "complete")

	// A command that begins nothing does not make another client's next job ours.
	session := b.asked("limited", 1).SessionID
	s.enter("/goal resume")
	s.shows("No paused goal")
	s.Type("\x15")
	b.Model.Play("limited", oc.GatewayFailure(), fine)
	b.failsPlainly("limited", "-s", session)
	s.row("Failed.*F5 retry")
	b.wantRequests("limited", 1)

	// The user's two ways to stop a goal in its countdown. The server tells of neither.
	for name, stop := range map[string]func(){"escaped": func() { s.Type(esc + esc) }, "paused": func() { s.enter("/goal pause") }} {
		s.home()
		b.playGoal(name, oc.Failure(403, "quota exceeded, try again in 30 seconds", 0), fine)
		s.enter("/goal " + name)
		s.row("Auto-recovering")
		stop()
		s.row("Stopped")
		s.Type("\x15") // a command that fails is put back into the input box
	}

	// The terminal closes in the first round, and the goal then meets a failure.
	s.home()
	first, release := held(work)
	b.playGoal("night", first, fine, oc.GatewayFailure(), work, fine)
	s.enter("/goal night")
	s.row("goal round 1/50")
	check(t, s.Process.Signal(syscall.SIGHUP))
	s.exits()
	b.logged("msg=connected", 2)
	release()
	b.goalBecomes("night", "complete")
	b.logged("the detached process ends", 1)

	for _, name := range []string{"escaped", "paused"} {
		time.Sleep(time.Until(b.asked(name, 1).At.Add(40 * time.Second)))
		b.wantRequests(name, 1)
		b.goalBecomes(name, "paused")
	}
}

func TestASubagentsCountdown(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, `{}`)
	start := oc.Subagent("general", "child")
	start.Input = strings.TrimSuffix(start.Input, "}") + `, "background": true}`
	b.Model.Play("child", hourLimit)
	b.Model.Play("parent", oc.Reply{Calls: []oc.Call{start}}, oc.Reply{Text: "Nothing yet."})
	s := b.open("--prompt", "parent")
	s.row(`in (59m|1h).*F5 now · Esc Esc cancel`)

	// The subagent's own view stands for the whole job.
	child := b.open("-s", b.asked("child", 1).SessionID)
	child.shows("You are a subagent")
	child.row(counting)
	s.Type(esc + esc)
	s.row("Stopped · recovery cancelled")
	child.row("Stopped")
	s.Type(f5)
	b.await("the word to resume the subagent", func() bool {
		requests := b.Model.Requests("parent")
		return strings.Contains(requests[len(requests)-1].LastUser(), b.asked("child", 1).SessionID)
	})
	s.row("Done.*1 subagent failed") // this parent does not obey
}

func TestTheDetachedProcessStartsAKilledService(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, `{}`)
	b.Model.Play("killed", oc.Reply{Text: "For ever", Hold: oc.Forever}, oc.GatewayFailure(), fine)
	s := b.open("--prompt", "killed")
	s.row("Working")
	s.Type(quit)
	s.exits()
	b.await("the detached process to have read the job", func() bool {
		status, _ := b.Command(b.Wrapper, "turbo", "status", "--json").Output()
		return strings.Contains(string(status), "detached")
	})

	check(t, syscall.Kill(b.servicePID(), syscall.SIGKILL))
	b.asked("killed", 3)
	b.logged("the detached process ends", 1)
}

func TestASubagentThatARestartCutOffIsResumed(t *testing.T) {
	slowtest.Skip(t)
	for name, leaves := range map[string]bool{"under the TUI": false, "as the terminal closes": true} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t, `{}`)
			work := job.New(b.Home, "restarted", job.Subagent)
			work.Script(b.Model, func(request oc.Request) *oc.Reply {
				if request.Number == 2 { // the subagent's second step
					return &oc.Reply{Text: "For ever", Hold: oc.Forever}
				}
				return nil
			})
			s := b.open("--prompt", work.Prompts()[0])
			b.asked("restarted", 3)
			s.row("(?i)subagent|task|general")
			check(t, syscall.Kill(b.servicePID(), syscall.SIGKILL))
			b.logged("msg=connected", 2)
			if leaves {
				b.asked("restarted", 4) // the service has resumed the parent
				check(t, s.Process.Signal(syscall.SIGHUP))
			}
			service, err := b.Service()
			check(t, err)
			b.await("the job's end", func() bool { finished, _ := work.Finished(service); return finished })
			if repeated := work.Repeated(); len(repeated) > 0 {
				t.Errorf("these ran twice: %v", repeated)
			}
		})
	}
}

func (b bed) servicePID() int {
	b.t.Helper()
	var service struct{ PID int }
	content, err := os.ReadFile(b.ServiceFile())
	check(b.t, err)
	check(b.t, json.Unmarshal(content, &service))
	return service.PID
}

func TestAServiceThatIsKilledDuringTheHandOver(t *testing.T) {
	slowtest.Skip(t)
	// handOver freezes the service first, so that the detached process cannot read the job.
	handOver := func(b bed) {
		b.Model.Play("killed", oc.Reply{Text: "For ever", Hold: oc.Forever}, oc.GatewayFailure(), fine)
		s := b.open("--prompt", "killed")
		s.row("Working")
		b.asked("killed", 1)
		service := b.servicePID()
		check(b.t, syscall.Kill(service, syscall.SIGSTOP))
		defer syscall.Kill(service, syscall.SIGKILL)
		check(b.t, s.Process.Signal(syscall.SIGHUP))
		b.logged("mode=detached", 1)
	}
	t.Run("is started again", func(t *testing.T) {
		b := newBed(t, `{}`)
		handOver(b)
		b.asked("killed", 3)
		b.logged("the detached process ends", 1)
	})
	t.Run("is reported", func(t *testing.T) {
		b := newBed(t, `{"recover": {"restartOnCrash": false}, `+withNotices+`}`)
		handOver(b)
		b.notified("server is gone")
		b.logged("the detached process ends", 1)
	})
}
