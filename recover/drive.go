package recover

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/opencode-turbo/opencode-turbo/recover/internal/engine"
	"github.com/opencode-turbo/opencode-turbo/recover/internal/fact"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

// This file is the driver. It moves inputs to the engine and commands to the adapter, and decides nothing.

const (
	// tickInterval bounds one timer. Timers stand still while a laptop sleeps, so a
	// long wait looks at the wall clock this often.
	tickInterval = 5 * time.Second
	// lateTickTimeout is how late a timer must be to show that the wrapper has not been running.
	lateTickTimeout = 5 * time.Second
	// tidyTimeout is how long the commands that tidy a session up may outlast a run.
	tidyTimeout = 2 * time.Second
)

var errNotConnected = errors.New("there is no connection to the server")

// run is what one call of Run owns.
type run struct {
	ctx context.Context
	// tidyCtx ends tidyTimeout after ctx.
	tidyCtx  context.Context
	fail     context.CancelCauseFunc
	tasks    sync.WaitGroup
	election *election
	link     linkWatch
	jobs     jobLocks

	// These are guarded by the Supervisor's lock. adapter is nil until the server has answered.
	adapter fact.Adapter
	writes  writeQueues
	timer   *time.Timer
	// tickAt is when the timer is to fire, or zero. deadline is the engine's, which may be later.
	tickAt, deadline time.Time
}

func (s *Supervisor) drive(parent context.Context, server server, sharing Sharing) error {
	ctx, fail := context.WithCancelCause(parent)
	defer fail(nil)
	tidyCtx, endTidying := context.WithCancel(context.WithoutCancel(parent))
	defer endTidying()
	r := &run{ctx: ctx, tidyCtx: tidyCtx, fail: fail, link: linkWatch{began: now(), started: sharing != Joined}}
	r.writes, r.jobs = writeQueues{}, jobLocks{lockDir: s.options.LockDir, held: map[string]*flock.Flock{}}
	defer r.jobs.abandon()
	r.election = &election{supervisor: s, run: r, server: server, sharing: sharing}
	r.timer = time.AfterFunc(tickInterval, func() { s.tick(r) })
	r.timer.Stop()
	// The connection of an earlier run is gone.
	s.step(engine.Told{Body: fact.Disconnected{}})
	s.locked(func() { s.run = r })
	r.election.announce(engine.Leader)

	r.spawn(func() { s.follow(r, server) })
	<-ctx.Done()

	s.locked(func() { s.run = nil })
	r.timer.Stop()
	defer time.AfterFunc(tidyTimeout, endTidying).Stop()
	r.tasks.Wait()
	if parent.Err() != nil {
		return nil
	}
	err := context.Cause(ctx)
	s.log.Error("recovery is off", "reason", err)
	s.step(engine.LinkDown{Link: status.Unsupported, Problem: err.Error()})
	return err
}

// follow feeds the engine from the adapter that suits the server, until the run ends.
func (s *Supervisor) follow(r *run, server server) {
	adapter := server.awaitAdapter(r.ctx, func(err error) { s.report(fact.Fact{Body: fact.Disconnected{Err: err}}) })
	if adapter != nil {
		s.locked(func() { r.adapter = adapter })
		adapter.Follow(r.ctx)
	}
}

// report is the adapters' fact.Report.
func (s *Supervisor) report(facts ...fact.Fact) {
	var r *run
	s.locked(func() { r = s.run })
	for _, told := range facts {
		if r == nil {
			s.step(engine.Told(told))
			continue
		}
		switch body := told.Body.(type) {
		case fact.Connected:
			s.log.Info("connected", "opencode", body.Version)
			r.link.connected()
		case fact.Unusable:
			s.log.Warn("recovery is off", "reason", body.Reason)
		case fact.Disconnected:
			s.step(engine.Told(told))
			r.election.resign()
			if down, changed := r.link.lost(body.Err); changed {
				s.log.Warn("disconnected", "reason", body.Err)
				s.step(down)
			}
			continue
		case fact.TurnEnded, fact.WaitingToRetry:
			r.election.lookForLeader()
		}
		s.step(engine.Told(told))
	}
}

func (s *Supervisor) tick(r *run) {
	r.election.lookForLeader()
	// The timer is spent, even if the wall clock says that its time has not come.
	s.locked(func() { r.deadline = time.Time{} })
	s.step(engine.Tick{})
}

// step gives the engine one input and starts the commands that follow from it.
func (s *Supervisor) step(input engine.Input) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r, at := s.run, now()
	inputs := []engine.Input{input}
	if r != nil {
		defer r.contain()
		if !r.tickAt.IsZero() && at.Sub(r.tickAt) > lateTickTimeout {
			inputs, r.tickAt = []engine.Input{engine.Woke{}, input}, at
		}
	}
	onlyText := s.engine.OnlyCountsTokens(at, inputs[0])
	for i := 0; i < len(inputs); i++ {
		for _, output := range s.engine.Step(at, inputs[i]) {
			if unsent := s.deliver(r, output); unsent != nil {
				inputs = append(inputs, *unsent)
			}
		}
	}
	for changes, wantsText := range s.watchers {
		if onlyText && !wantsText {
			continue
		}
		select {
		case changes <- struct{}{}:
		default:
		}
	}
	if r != nil {
		r.setTimer(s.engine.Deadline(), at)
	}
}

// deliver passes an output on. It returns the answer to a request that cannot be made.
func (s *Supervisor) deliver(r *run, output engine.Output) *engine.Answered {
	switch output := output.(type) {
	case engine.Decision:
		s.logDecision(output)
	case engine.Transition:
		s.log.Debug("phase", "session", output.SessionID, "from", output.From, "to", output.To)
	case engine.Record:
		if s.options.Record != nil {
			s.options.Record(status.Event(output))
		}
	case engine.Request:
		if r == nil || r.adapter == nil {
			return &engine.Answered{Request: output, Answer: fact.Answer{Err: errNotConnected}}
		}
		s.start(r, output)
	}
	return nil
}

// start performs a request in the background, and gives its answer to the engine. A write waits for its turn.
func (s *Supervisor) start(r *run, request engine.Request) {
	adapter, command := r.adapter, request.Command
	if !isWrite(command.Do) {
		r.spawn(func() { s.step(engine.Answered{Request: request, Answer: s.perform(r, adapter, command)}) })
		return
	}
	place := r.writes.join(&command)
	r.spawn(func() {
		makeWay := sync.OnceFunc(func() { close(place.done) })
		defer s.locked(func() { r.writes.leave(command.SessionID) })
		defer makeWay()
		for _, earlier := range place.ahead {
			<-earlier
		}
		if _, compacts := command.Do.(fact.Compact); compacts {
			defer time.AfterFunc(compactHeadStart, makeWay).Stop()
		}
		s.step(engine.Answered{Request: request, Answer: s.perform(r, adapter, command)})
	})
}

func (s *Supervisor) perform(r *run, adapter fact.Adapter, command fact.Command) (answer fact.Answer) {
	switch order := command.Do.(type) {
	case fact.Join:
		answer = r.election.join(command.Directory)
	case fact.Hold, fact.Release, fact.AskHolder:
		answer.Holder = s.tendLock(r, command)
	case fact.Toast:
		if s.options.Toast == nil {
			return adapter.Perform(r.ctx, command)
		}
		s.options.Toast(order.Message)
	case fact.GiveBack, fact.Withdraw, fact.MarkCancel, fact.MarkCountdown, fact.Interrupt:
		answer = adapter.Perform(r.tidyCtx, command)
	default:
		answer = adapter.Perform(r.ctx, command)
	}
	// A TUI shows each new session before the server has it.
	_, loads := command.Do.(fact.Load)
	notStored := loads && errors.Is(answer.Err, fact.ErrGone)
	if answer.Err != nil && !notStored && r.ctx.Err() == nil {
		s.log.Warn("request failed", "request", fmt.Sprintf("%T", command.Do), unlessZero("session", command.SessionID), "reason", answer.Err)
	}
	return answer
}

// tendLock carries out a command about a job's lock. A job is still recovered if its lock cannot be written.
func (s *Supervisor) tendLock(r *run, command fact.Command) (holder fact.Holder) {
	var err error
	switch order := command.Do.(type) {
	case fact.Hold:
		holder, err = r.jobs.hold(r.tidyCtx, command.SessionID, order.PromptID)
	case fact.Release:
		err = r.jobs.release(command.SessionID)
	case fact.AskHolder:
		r.election.lookForLeader()
		holder = r.jobs.holder(command.SessionID)
	}
	if err != nil {
		s.log.Warn("other wrappers cannot see who has this job", "session", command.SessionID, "reason", err)
	}
	return holder
}

// setTimer leaves a timer that is right as it is, since most inputs change no deadline.
func (r *run) setTimer(deadline, at time.Time) {
	if deadline.Equal(r.deadline) && r.tickAt.After(at) {
		return
	}
	r.deadline, r.tickAt = deadline, time.Time{}
	if deadline.IsZero() {
		r.timer.Stop()
		return
	}
	wait := max(min(deadline.Sub(at), tickInterval), 0)
	r.tickAt = at.Add(wait)
	r.timer.Reset(wait)
}

func (r *run) spawn(task func()) {
	r.tasks.Go(func() {
		defer r.contain()
		task()
	})
}

// contain turns a panic into the end of this run, which leaves OpenCode running.
func (r *run) contain() {
	if fault := recover(); fault != nil {
		r.fail(fmt.Errorf("internal error: %v", fault))
	}
}

func (s *Supervisor) logDecision(d engine.Decision) {
	s.log.Info(d.Message,
		unlessZero("session", d.SessionID), unlessZero("rule", d.Rule), unlessZero("reason", d.Reason),
		unlessZero("attempt", d.Attempt), unlessZero("wait", d.Wait.Round(time.Millisecond)),
		unlessZero("model", d.Model.String()), unlessZero("fallback", d.Fallback))
}

// unlessZero returns the empty attribute, which handlers leave out, for a zero value.
func unlessZero[T comparable](key string, value T) slog.Attr {
	var zero T
	if value == zero {
		return slog.Attr{}
	}
	return slog.Any(key, value)
}
