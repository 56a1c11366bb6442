//go:build unix

package mode_test

import (
	"context"
	"strings"
	"syscall"
	"testing"

	"github.com/opencode-turbo/opencode-turbo/cmd/opencode-turbo/internal/slowtest"
	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// A service that restarts gives a session the environment of whoever started it. Here another client does that.
func TestAContinuationHasItsOwnTerminalsEnvironment(t *testing.T) {
	slowtest.Skip(t)
	b := newBed(t, "")
	b.Env = append(b.Env, "MINE=mine")
	release := make(chan struct{})
	failure := oc.GatewayFailure()
	failure.Before = func(ctx context.Context) {
		select {
		case <-release:
		case <-ctx.Done():
		}
	}
	echo := oc.Reply{Calls: []oc.Call{oc.Bash("echo is-$MINE")}}
	b.Model.Play("surroundings", failure, echo, failure, echo, oc.Reply{Text: "All done."})
	request := func(number int) oc.Request {
		b.await("the model's request", func() bool { return len(b.Model.Requests("surroundings")) > number })
		return b.Model.Requests("surroundings")[number]
	}
	// failWithAnother lets a request fail, and checks the command that the continuation runs.
	failWithAnother := func(number int) {
		session := request(number).SessionID
		service, err := b.Service()
		check(t, err)
		_, err = service.Call("PUT", "/api/session/"+session+"/environment", `{"variables": {"MINE": "theirs"}}`)
		check(t, err)
		release <- struct{}{}
		if results := request(number + 2).Tool; !strings.Contains(results[len(results)-1], "is-mine") {
			t.Errorf("the commands gave %q", results)
		}
	}
	s := b.open()
	s.shows(ready)
	s.row("Ready")
	s.enter("surroundings")
	request(0)
	// The TUI itself looks after the session on its screen.
	s.enter("/new")
	s.shows(ready)
	failWithAnother(0)

	check(t, s.Process.Signal(syscall.SIGHUP))
	b.logged("msg=connected", 2)
	failWithAnother(2)
	b.logged("the detached process ends", 1)
}
