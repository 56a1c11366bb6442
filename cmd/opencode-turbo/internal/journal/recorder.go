package journal

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// maxQueue is how many events may wait for a slow disk before more are dropped.
	maxQueue = 10_000
	// checkInterval is how soon the journal learns that a running turn's server has gone.
	checkInterval = 5 * time.Second
)

// Supervisor is what a Recorder needs of the supervisor whose events it records.
type Supervisor interface {
	Snapshot() status.Snapshot
	Cancel(sessionID string)
	Stop(sessionID string)
}

// Recorder keeps one wrapper's part of a journal. Its methods are safe for concurrent use.
type Recorder struct {
	self func() Wrapper
	log  *slog.Logger
	wake chan struct{}

	// queueMu is never held while the disk is used.
	queueMu sync.Mutex
	queue   []status.Event

	mu     sync.Mutex
	writer *writer
	// open has the last line of each session whose turn goes on.
	open map[string]Entry
	// failing means that the last line could not be written, and that the log has been told.
	failing bool
}

// NewRecorder returns a Recorder for the wrapper that self describes, whose ID it chooses.
func (j Journal) NewRecorder(self func() Wrapper, log *slog.Logger) *Recorder {
	return &Recorder{self: self, log: log, wake: make(chan struct{}, 1), writer: newWriter(j), open: map[string]Entry{}}
}

// Record queues an event for Run to write. It never waits for the disk.
func (r *Recorder) Record(event status.Event) {
	r.queueMu.Lock()
	defer r.queueMu.Unlock()
	if len(r.queue) < maxQueue {
		r.queue = append(r.queue, event)
	}
	r.wakeUp()
}

func (r *Recorder) wakeUp() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// Run writes events and obeys `turbo stop` until ctx ends. It sets no timer unless a turn goes on.
func (r *Recorder) Run(ctx context.Context, supervisor Supervisor) {
	defer r.close()
	var check, poll <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.wake:
			r.flush()
		case <-check:
			check = nil
			r.reconcile(supervisor.Snapshot(), time.Now())
		case <-poll:
			poll = nil
			r.obeyStops(supervisor)
		}
		for _, last := range r.openTurns() {
			if check == nil {
				check = time.After(checkInterval)
			}
			if poll == nil && last.Wrapper.canStop(last.Turn) {
				poll = time.After(stopPollInterval)
			}
		}
	}
}

func (r *Recorder) openTurns() []Entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.open))
}

// flush writes the queued events, and reports whether there were any.
func (r *Recorder) flush() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.queueMu.Lock()
	events := r.queue
	r.queue = nil
	r.queueMu.Unlock()
	for _, event := range events {
		r.write(entryOf(event))
	}
	return len(events) > 0
}

// write appends a line, and reports whether it could. The caller holds mu.
func (r *Recorder) write(entry Entry) bool {
	entry.Wrapper = r.self()
	if before, ok := r.open[entry.Session]; ok && before.Prompt == entry.Prompt && before.State == entry.State {
		entry.Since = before.Since
	}
	err := r.writer.append(entry)
	if err != nil && !r.failing {
		r.log.Warn("the journal cannot be written", "reason", err)
	}
	r.failing = err != nil
	if entry.State.InTurn() {
		entry.Step, entry.Failure, entry.Restart = nil, nil, false
		r.open[entry.Session] = entry
	} else {
		delete(r.open, entry.Session)
	}
	return err == nil
}

// reconcile records what no event tells: that the server has gone or come back,
// or that a turn was ended or replaced where this wrapper did not see it.
func (r *Recorder) reconcile(snapshot status.Snapshot, now time.Time) {
	if r.flush() {
		return // the snapshot may be older than those events
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, entry := range r.open {
		session := snapshot.Session(entry.Session)
		switch {
		case snapshot.Link != status.Online && entry.State == Recovering:
			// The recovery is still pending, and is sent once the server is back.
		case snapshot.Link != status.Online || session.PromptID == "":
			r.leave(entry, now)
		case session.PromptID != entry.Prompt:
			entry.At, entry.Left, entry.Turn = now, time.Time{}, entry.replaced(now)
			r.write(entry)
		case !entry.Left.IsZero() || !session.State.InTurn():
			r.write(entryOf(status.Event{At: now, Session: session}))
		}
	}
}

// leave records that the wrapper no longer sees the turn. The line keeps its old
// time, so that it does not outrank a line of the wrapper that takes the turn over.
func (r *Recorder) leave(entry Entry, now time.Time) {
	if entry.Left.IsZero() {
		entry.Left = now
		r.write(entry)
	}
}

// GaveUp records that the wrapper itself has stopped a turn. The supervisor's own line reads as the user's stop.
func (r *Recorder) GaveUp(session status.Session, cause string, now time.Time) {
	r.flush()
	r.mu.Lock()
	defer r.mu.Unlock()
	session.Activity, session.Warning, session.Ended = status.Activity{State: status.Unfinished, Cause: cause, SafeCause: cause}, "", now
	r.write(entryOf(status.Event{At: now, Session: session}))
}

func (r *Recorder) close() {
	r.flush()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, entry := range r.open {
		r.leave(entry, time.Now())
	}
	r.writer.close()
}

func (t Turn) replaced(at time.Time) Turn { return t.end(Replaced, "a newer prompt followed", at) }
