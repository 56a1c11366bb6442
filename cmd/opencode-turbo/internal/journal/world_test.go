package journal

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/api"
	recovery "github.com/opencode-turbo/opencode-turbo/recover"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// epoch is second 0 of every test's turns.
var epoch = time.Now().Add(-time.Hour).Truncate(time.Second).UTC()

func at(seconds float64) time.Time { return epoch.Add(time.Duration(seconds * float64(time.Second))) }

func model(name string) api.Model { return api.Model{ProviderID: "test", ModelID: name} }

func newJournal(t testing.TB) Journal { return Journal(filepath.Join(t.TempDir(), "journal")) }

var (
	tui      = Wrapper{Mode: "tui", PID: 10, Server: Server{1, Private, ""}}
	serve    = Wrapper{Mode: "serve", PID: 20, Folder: "/srv", Server: Server{1, Hosted, "http://127.0.0.1:4096"}}
	attach   = Wrapper{Mode: "attach", PID: 30, Server: Server{1, Joined, "http://127.0.0.1:4096"}}
	tui2     = Wrapper{Mode: "tui", PID: 40, Server: Server{2, Service, ""}}
	detached = Wrapper{Mode: Detached, PID: 50, Server: Server{2, Service, ""}}
)

// actor is a wrapper whose supervisor is the test.
type actor struct {
	*Recorder
	// session is what its next event says.
	session status.Session
}

func start(t testing.TB, j Journal, wrapper Wrapper) *actor {
	a := &actor{Recorder: j.NewRecorder(func() Wrapper { return wrapper }, slog.New(slog.DiscardHandler))}
	a.session = status.Session{ID: "ses_a", PromptID: "msg_1", Directory: "/work", Title: "Parser", Model: model("main"), Started: epoch}
	t.Cleanup(a.kill)
	return a
}

// kill frees the lock and writes nothing more, as the system does for a killed process.
func (a *actor) kill() { a.writer.lock.Close() }

func (a *actor) emit(event status.Event) *actor {
	event.Session = a.session
	a.Record(event)
	a.flush()
	return a
}

func (a *actor) is(second float64, state status.State) *actor {
	if a.session.State == status.Recovering && state != status.Stopped {
		a.session.Recoveries++
	}
	a.session.Activity = status.Activity{State: state}
	return a.emit(status.Event{At: at(second)})
}

func (a *actor) step(began, ended float64, name string, files ...string) *actor {
	return a.emit(status.Event{At: at(ended), Step: &status.Step{Model: model(name), Began: at(began), Input: 100, Output: 10, Cost: 0.25, Files: files}})
}

// fails records a failure, and the countdown to its recovery.
func (a *actor) fails(second, due float64, cause string) *actor {
	a.session.LastMessage = fmt.Sprint("msg_due_", due)
	a.session.Activity = status.Activity{State: status.Recovering, SafeCause: cause, Next: at(due), Attempt: a.session.Recoveries + 1, MaxAttempts: 10}
	return a.emit(status.Event{At: at(second), Failure: &status.Failure{Model: a.session.Model, Cause: cause, Response: "continued"}})
}

// leaves ends the wrapper in good order.
func (a *actor) leaves(second float64) {
	for _, entry := range a.open() {
		a.leave(entry, at(second))
	}
	a.close()
}

// run starts the Recorder's loop, with a supervisor that calls stop for `turbo stop`.
func (a *actor) run(t *testing.T, stop stopper) {
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		a.Run(ctx, stop)
		close(ended)
	}()
	a.wakeUp()
	t.Cleanup(func() {
		cancel()
		<-ended
	})
}

type stopper func(method string)

func (s stopper) Cancel(string)               { s("Cancel") }
func (s stopper) Stop(string)                 { s("Stop") }
func (s stopper) RetryNow(string)             { s("RetryNow") }
func (s stopper) TakeOver(turn recovery.Turn) { s(fmt.Sprint("TakeOver ", turn.PromptID)) }
func (stopper) Snapshot() status.Snapshot     { return status.Snapshot{} }

func find(t testing.TB, j Journal) Session {
	t.Helper()
	session, err := j.Find("ses_a")
	if err != nil {
		t.Fatal(err)
	}
	return session
}

// outline writes a story in one line.
func outline(story Story) string {
	parts := []string{string(story.State)}
	for _, span := range story.Timeline {
		parts = append(parts, fmt.Sprint(span.Kind, " ", span.To.Sub(span.From)))
	}
	for _, failure := range story.Failures {
		parts = append(parts, "!"+failure.Cause)
	}
	for _, usage := range story.Models {
		parts = append(parts, fmt.Sprintf("%s %d steps %v", usage.Model, usage.Steps, usage.Time))
	}
	return strings.Join(append(parts, fmt.Sprintf("%d recoveries", story.Recoveries), fmt.Sprint("$", story.Cost)), ", ")
}

func want[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}
