package journal

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	recovery "github.com/opencode-turbo/opencode-turbo/recover"
	"github.com/opencode-turbo/opencode-turbo/recover/status"
)

const (
	// maxQueue is how many events may wait for a slow or full disk before some are dropped.
	maxQueue = 10_000
	// maxLast is how many sessions a Recorder remembers. The journal has pruned any older
	// ones by then, so no command can ask to resume them.
	maxLast = maxFileCount + 100
	// checkInterval is how soon the journal learns that a running turn's server has gone.
	checkInterval = 5 * time.Second
)

// Supervisor is what a Recorder needs of the supervisor whose events it records.
type Supervisor interface {
	Snapshot() status.Snapshot
	Cancel(sessionID string)
	Stop(sessionID string)
	RetryNow(sessionID string)
	TakeOver(recovery.Turn)
}

// Recorder keeps one wrapper's part of a journal. Its methods are safe for concurrent use.
type Recorder struct {
	self func() Wrapper
	log  *slog.Logger
	wake chan struct{}

	// queueMu is never held while the disk is used.
	queueMu sync.Mutex
	queue   []status.Event
	// dropped counts the events that found the queue full, until the log has been told.
	dropped int

	// sharedLimits are the supervisor's limits as they were last stored. Only Run uses them.
	sharedLimits []status.Limit

	mu     sync.Mutex
	writer *writer
	// last has the last line of each session whose turn goes on, or could be resumed.
	last map[string]Entry
	// unwritten are the lines that the disk has yet to take, the oldest first.
	unwritten []Entry
	// failing means that the disk refused the last of them, and that the log has been told.
	failing bool
}

// NewRecorder returns a Recorder for the wrapper that self describes, whose ID it chooses.
func (j Journal) NewRecorder(self func() Wrapper, log *slog.Logger) *Recorder {
	return &Recorder{self: self, log: log, wake: make(chan struct{}, 1), writer: newWriter(j), last: map[string]Entry{}}
}

// Record queues an event for Run to write. It never waits for the disk.
func (r *Recorder) Record(event status.Event) {
	r.queueMu.Lock()
	defer r.queueMu.Unlock()
	if len(r.queue) < maxQueue {
		r.queue = append(r.queue, event)
	} else {
		r.dropped++
	}
	r.wakeUp()
}

func (r *Recorder) wakeUp() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// Run writes events and obeys requests until ctx ends. It sets no timer while every turn is done.
func (r *Recorder) Run(ctx context.Context, supervisor Supervisor) {
	defer r.close()
	var check, poll <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			r.shareLimits(supervisor.Snapshot().Limits)
			return
		case <-r.wake:
			if slices.ContainsFunc(r.flush(), func(e status.Event) bool { return e.Step == nil }) {
				r.shareLimits(supervisor.Snapshot().Limits)
			}
		case <-check:
			check = nil
			r.reconcile(supervisor.Snapshot(), time.Now())
		case <-poll:
			poll = nil
			r.obeyRequests(supervisor)
		}
		needsCheck, needsPoll := r.timersNeeded()
		if check == nil && needsCheck {
			check = time.After(checkInterval)
		}
		if poll == nil && needsPoll {
			poll = time.After(requestPollInterval)
		}
	}
}

// lastLines returns the wanted ones of the sessions' last lines. The caller holds mu.
func (r *Recorder) lastLines(wanted func(Entry) bool) (lines []Entry) {
	for _, entry := range r.last {
		if wanted(entry) {
			lines = append(lines, entry)
		}
	}
	return lines
}

// open returns the last lines of the turns that go on. The caller holds mu.
func (r *Recorder) open() []Entry {
	return r.lastLines(func(e Entry) bool { return e.State.InTurn() })
}

func (r *Recorder) timersNeeded() (check, poll bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failing || len(r.open()) > 0, len(r.last) > 0
}

// forgetOldest drops the session whose turn ended first. The caller holds mu.
func (r *Recorder) forgetOldest() {
	var oldest Entry
	for _, entry := range r.last {
		if !entry.State.InTurn() && (oldest.Session == "" || entry.At.Before(oldest.At)) {
			oldest = entry
		}
	}
	delete(r.last, oldest.Session)
}

// flush writes the queued events, and returns them.
func (r *Recorder) flush() []status.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.queueMu.Lock()
	events, dropped := r.queue, r.dropped
	r.queue, r.dropped = nil, 0
	r.queueMu.Unlock()
	if dropped > 0 {
		r.log.Warn("the journal has dropped events, since the disk is too slow", "count", dropped)
	}
	r.drain()
	for _, event := range events {
		r.write(entryOf(event))
		if event.Step == nil {
			continue
		}
		if err := r.writer.journal.liftLimit(*event.Step); err != nil {
			r.log.Warn("other terminals cannot be told that a limit has ended", "reason", err)
		}
	}
	return events
}

// write appends a line, and reports whether it could. One that the disk refuses is tried again later. The caller holds mu.
func (r *Recorder) write(entry Entry) bool {
	entry.Wrapper = r.self()
	if before, ok := r.last[entry.Session]; ok && before.Prompt == entry.Prompt && before.State == entry.State && entry.State.InTurn() {
		entry.Since = before.Since
	}
	if r.unwritten = append(r.unwritten, entry); len(r.unwritten) > maxQueue {
		r.log.Warn("the journal has dropped events, since it cannot be written", "count", maxQueue/2)
		r.unwritten = slices.Delete(r.unwritten, 0, maxQueue/2)
	}
	entry.Step, entry.Failure, entry.Restart = nil, nil, false
	r.last[entry.Session] = entry
	if entry.State == Done || entry.State == Replaced {
		delete(r.last, entry.Session)
	} else if len(r.last) > maxLast {
		r.forgetOldest()
	}
	return r.drain()
}

// drain gives the unwritten lines to the disk, and reports whether it took them all. The caller holds mu.
func (r *Recorder) drain() bool {
	for ; len(r.unwritten) > 0; r.unwritten = r.unwritten[1:] {
		if err := r.writer.append(r.unwritten[0]); err != nil {
			if !r.failing {
				r.log.Warn("the journal cannot be written", "reason", err)
			}
			r.failing = true
			return false
		}
	}
	r.failing = false
	return true
}

// reconcile records what no event tells: that the server has gone or come back,
// or that a turn was ended or replaced where this wrapper did not see it.
func (r *Recorder) reconcile(snapshot status.Snapshot, now time.Time) {
	if len(r.flush()) > 0 {
		return // the snapshot may be older than those events
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, entry := range r.open() {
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

func (r *Recorder) close() {
	r.flush()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, entry := range r.open() {
		r.leave(entry, time.Now())
	}
	if len(r.unwritten) > 0 {
		r.log.Warn("the journal has dropped events, since it cannot be written", "count", len(r.unwritten))
	}
	r.writer.close()
}

// replaced ends a turn at the user's next prompt. One that was waiting for a provider keeps its cause.
func (t Turn) replaced(at time.Time) Turn {
	cause := "a newer prompt followed"
	if t.Cause != "" && (t.State == Recovering || t.State == Retrying) {
		cause = t.Cause + ", then " + cause
	}
	return t.end(Replaced, cause, at)
}
