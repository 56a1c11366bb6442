package opencode1

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	v1 "github.com/opencode-turbo/opencode-turbo/pkg/opencode/v1"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
)

// echoTimeout is long because a slow read of another session holds events back.
const echoTimeout = time.Minute

var errStreamDown = errors.New("the event stream is down")

// post sends the prompt that build returns, unless the command has been called off.
func (a *adapter) post(ctx context.Context, command fact.Command, build func(*translator) (v1.Prompt, error)) (err error) {
	if command.IsCalledOff() {
		return fact.ErrMovedOn
	}
	var prompt v1.Prompt
	a.with(func(t *translator, _ time.Time) { prompt, err = build(t) })
	if err != nil {
		return err
	}
	return a.client.Prompt(ctx, command.Directory, command.SessionID, prompt)
}

func (a *adapter) compact(ctx context.Context, command fact.Command, order fact.Compact) error {
	directory, id := command.Directory, command.SessionID
	var ended, goOn bool
	a.with(func(t *translator, _ time.Time) {
		if s := t.endedAt(id, order.After); s != nil {
			// A prompt that was queued behind the user's /compact is more work too.
			compaction, compacts := s.prompt.compaction()
			ended, goOn = true, compaction.Auto || !compacts
		}
	})
	if !ended || command.IsCalledOff() {
		return fact.ErrMovedOn
	}
	return a.client.Compact(ctx, directory, id, order.Model, goOn)
}

// interrupt aborts a turn and tells whose abort ended it.
//
// OpenCode answers the abort that ends a turn after that turn's last idle event.
// One that comes while another is at work is answered at once, with no event,
// and one that comes later gives a further idle event. So the end is ours if,
// by the time of our answer, the turn has stopped with no further idle event.
func (a *adapter) interrupt(ctx context.Context, directory, id string) (ours bool, err error) {
	var s *session
	var stops int
	var connected time.Time
	a.with(func(t *translator, _ time.Time) {
		if found := t.sessions[id]; found != nil && found.status.Running() && !found.hasEnded() {
			s, stops, connected = found, found.idle.stops, t.gapEnd
			s.idle.aborting = true
		}
	})
	if s == nil {
		return false, fact.ErrMovedOn
	}
	if err = a.client.Abort(ctx, directory, id); err == nil {
		err = a.awaitEvents(ctx, directory)
	}
	a.with(func(t *translator, now time.Time) {
		s.idle.aborting = false
		if err == nil && !t.gapEnd.Equal(connected) {
			err = errStreamDown
		}
		if err != nil || t.sessions[id] != s || s.status.Running() {
			return
		}
		s.idle.cause = idleAfterAbort
		t.review(now, s)
		end, _ := s.ending()
		certain := s.hasEnded() && s.told.end.Outcome == end.Outcome || s.idle.restartsAt == end.Position
		ours = certain && end.Outcome == fact.Stopped && s.idle.stops == stops && s.idle.lastDueBy.IsZero()
	})
	return ours, err
}

// awaitEvents returns once every event that the server has sent so far has been handled.
func (a *adapter) awaitEvents(ctx context.Context, directory string) error {
	ctx, cancel := context.WithTimeout(ctx, echoTimeout)
	defer cancel()
	token, echoed := rand.Text(), make(chan error, 1)
	a.with(func(t *translator, _ time.Time) {
		a.echoes[token] = echoed
		if !t.online {
			a.endEcho(token, errStreamDown)
		}
	})
	defer a.with(func(*translator, time.Time) { delete(a.echoes, token) })
	if err := a.client.Echo(ctx, directory, token); err != nil {
		return fmt.Errorf("ask for an echo: %w", err)
	}
	select {
	case err := <-echoed:
		return err
	case <-ctx.Done():
		return fmt.Errorf("wait for an echo: %w", ctx.Err())
	}
}

// endEcho ends the wait for an echo, if it is one of ours.
func (a *adapter) endEcho(token string, err error) {
	if echoed := a.echoes[token]; echoed != nil {
		echoed <- err
		delete(a.echoes, token)
	}
}
