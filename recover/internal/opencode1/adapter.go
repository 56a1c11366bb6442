// Package opencode1 is the adapter for OpenCode 1. It turns that server's events
// into facts, and carries out the engine's commands.
//
// The translator holds all the state and is pure. The adapter around it owns the
// connection, the locks and the timer. docs/maintainers/opencode1.md has the
// behaviour of OpenCode that both rest on.
package opencode1

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/opencode"
	"github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1/plugin"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/adapt"

	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// State is what is known of a server's sessions. It outlives a connection, and a crash of the server.
type State struct {
	log    *slog.Logger
	report fact.Report

	// order is held for each event, and for the whole of a read that yields
	// facts, so that such a read never overwrites something newer. It is taken before mu.
	order sync.Mutex

	// mu guards the rest.
	mu         sync.Mutex
	translator *translator
	// timer is set while Follow runs.
	timer *time.Timer
	// echoes has a channel for each echo that is awaited, by its token.
	echoes map[string]chan error
	// searched has the folders that have been searched for countdowns.
	searched map[string]bool
}

// New returns the state of an adapter for which whatever ended before started is Old.
func New(log *slog.Logger, started time.Time, report fact.Report) *State {
	return &State{log: log, report: report, translator: newTranslator(started), echoes: map[string]chan error{}, searched: map[string]bool{}}
}

// Connect returns the adapter for one server. Only one may be in use at a time.
func (s *State) Connect(client *opencode.Client) fact.Adapter {
	return &adapter{State: s, client: v1.On(client)}
}

// with runs change under the lock, and reports the facts that it gives.
func (s *State) with(change func(t *translator, now time.Time)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t, now := s.translator, time.Now().Round(0)
	change(t, now)
	if facts := t.out; len(facts) > 0 {
		t.out = nil
		s.report(facts...)
	}
	if len(t.wakes) > 0 && s.timer != nil {
		s.timer.Reset(t.deadline().Sub(now))
	}
}

type adapter struct {
	*State
	client *v1.Client
}

// Follow implements fact.Adapter.
func (a *adapter) Follow(ctx context.Context) {
	timer := time.NewTimer(0)
	name, _ := a.client.Name()
	a.with(func(t *translator, _ time.Time) { a.timer, t.seesEveryPrompt = timer, name == plugin.ClientName })
	defer a.with(func(t *translator, _ time.Time) {
		a.timer = nil
		a.lose(t)
	})
	adapt.WithTasks(ctx, func(ctx context.Context, start func(func())) {
		start(func() { a.keepTime(ctx, timer) })
		a.client.Follow(ctx, func(event v1.Event) {
			cure := a.handle(event)
			if cure.abort {
				start(func() { a.restart(ctx, event.Directory, event.SessionID, cure.prompt) })
			}
			if cure.store {
				start(func() { a.restore(ctx, event.Directory, event.SessionID, cure.prompt) })
			}
		})
	})
}

func (a *adapter) keepTime(ctx context.Context, timer *time.Timer) {
	tick := func() {
		a.order.Lock()
		defer a.order.Unlock()
		a.with((*translator).tick)
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
			tick()
		}
	}
}

// handle takes one event, and returns what a crossing of prompts calls for.
func (a *adapter) handle(event v1.Event) (needed cure) {
	a.order.Lock()
	defer a.order.Unlock()
	a.with(func(t *translator, now time.Time) {
		switch body := event.Body.(type) {
		case v1.Connected:
			if v1.Understood(body.Version) {
				t.connected(now, body)
			} else {
				t.say("", fact.Unusable{Reason: "OpenCode " + body.Version + " is newer than this wrapper knows"})
			}
		case v1.Disconnected:
			a.lose(t)
			if errors.Is(body.Err, opencode.ErrUnknownAPI) {
				t.say("", fact.Unusable{Reason: opencode.ErrUnknownAPI.Error()})
			} else {
				t.say("", fact.Disconnected{Err: body.Err})
			}
		case v1.Disposed:
			t.say("", fact.Reloaded{Directory: event.Directory})
		case v1.Echoed:
			a.endEcho(body.Token, nil)
		default:
			if !t.online {
				return
			}
			t.event(now, event)
			if updated, ok := body.(v1.MessageUpdated); ok {
				needed = t.cureFor(event.SessionID, updated.Message)
			}
		}
	})
	return needed
}

// lose notes that the stream is down.
func (a *adapter) lose(t *translator) {
	t.disconnected()
	for token := range a.echoes {
		a.endEcho(token, errStreamDown)
	}
}

// Perform implements fact.Adapter.
func (a *adapter) Perform(ctx context.Context, command fact.Command) (answer fact.Answer) {
	directory, id := command.Directory, command.SessionID
	switch order := command.Do.(type) {
	case fact.CatchUp:
		answer.Err = a.catchUp(ctx, directory, order)
	case fact.Load:
		answer.Err = a.load(ctx, directory, id)
	case fact.Forget:
		a.with(func(t *translator, _ time.Time) { t.forget(id) })
	case fact.ReadCatalog:
		answer.Catalog, answer.Err = a.catalog(ctx, directory)
	case fact.Check:
		answer.Reading, answer.Err = a.check(ctx, directory, id, order)
	case fact.Continue:
		answer.Err = a.post(ctx, command, func(t *translator) (v1.Prompt, error) { return t.continuation(id, order) })
	case fact.Tell:
		answer.Err = a.post(ctx, command, func(t *translator) (v1.Prompt, error) { return t.tell(id, order) })
	case fact.Compact:
		answer.Err = a.compact(ctx, command, order)
	case fact.Interrupt:
		answer.Ours, answer.Err = a.interrupt(ctx, directory, id)
	case fact.MarkCancel:
		answer.Err = a.client.AnnounceCancel(ctx, directory, id, order.Cancel)
	case fact.MarkCountdown:
		answer.Err = a.client.AnnounceCountdown(ctx, directory, id, order.Countdown)
	case fact.Toast:
		answer.Err = a.client.Toast(ctx, directory, v1.Toast{Message: order.Message, Variant: "warning"})
	case fact.GiveBack:
		answer.Err = a.post(ctx, command, func(t *translator) (v1.Prompt, error) { return t.giveBack(id) })
	case fact.Withdraw:
		// A stored message cannot be taken back.
	default:
		answer.Err = errors.ErrUnsupported
	}
	if id != "" && a.isGone(ctx, directory, id, answer.Err) {
		answer.Err = fact.ErrGone
	}
	return answer
}

// isGone reports whether a request failed because its session has been deleted.
// A 404 alone does not say so: a proxy gives one too, as does a route that is missing.
func (a *adapter) isGone(ctx context.Context, directory, id string, err error) bool {
	return errors.Is(err, opencode.ErrNotFound) && a.client.IsDeleted(ctx, directory, id)
}
