//go:build unix

package pane

import (
	"os/signal"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/pane/internal/leader"
	"github.com/opencode-turbo/opencode-turbo/pkg/pane/internal/proc"
	"github.com/opencode-turbo/opencode-turbo/pkg/pane/internal/tty"
)

// Release, after Exited, writes the child's last output and restores the
// terminal, but keeps the means for EndOrphans. Close does it otherwise.
func (p *Pane) Release() {
	p.holding.Lock()
	defer p.holding.Unlock()
	p.letGo(finish)
	signal.Stop(p.signals)
}

// EndOrphans, between Exited and Close, ends the processes that the child left
// and that started at or after since, and returns how many. Older ones live on
// with all their descendants. On macOS it finds only those that stayed in the
// child's session, and their descendants.
func (p *Pane) EndOrphans(since time.Time) int {
	if !done(p.exited) || done(p.closing) {
		return 0
	}
	return proc.End(proc.Orphans(p.leader.PID(), since))
}

// Close ends the child if it still lives, writes its last output, and restores
// the terminal however the child left it. It gives up on a terminal that takes
// nothing for two seconds. It may be called twice, and during a panic.
func (p *Pane) Close() {
	p.closeOnce.Do(func() {
		close(p.closing)
		if !done(p.exited) {
			p.endChild()
			await(p.exited, leader.EndsWithin)
		}
		p.Release()
		p.dismissLeader()
		<-p.reported // the leader's end is the child's at the latest
		p.events.close()

		input, output := p.input.stopped, p.output.stopped
		if done(input) && done(output) {
			p.free()
			return
		}
		go func() {
			<-input
			<-output
			p.free()
		}()
	})
}

// informLeader passes the successor's inputs on until Close.
func (p *Pane) informLeader(inputs <-chan []byte) {
	for {
		select {
		case input := <-inputs:
			p.leader.SetSuccessorInput(input)
		case <-p.closing:
			return
		}
	}
}

// dismissLeader waits for the leader to go, and discards what is still written to the PTY.
// Such output is left by a child that was ended while suspended, or comes from what it started.
func (p *Pane) dismissLeader() {
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		p.leader.Close()
	}()
	p.discardOutput(gone, 2*leader.EndsWithin)
}

// discardOutput empties the PTY until ended is closed or limit has passed.
func (p *Pane) discardOutput(ended <-chan struct{}, limit time.Duration) {
	var discarded [4096]byte
	for began := time.Now(); time.Since(began) < limit && !done(ended); {
		if n, _ := tty.ReadNow(p.master, discarded[:]); n == 0 {
			await(ended, 10*time.Millisecond)
		}
	}
}

// hold starts the relay on a terminal just made raw.
func (p *Pane) hold(change tty.Change) {
	p.held = &change
	p.leader.Guard(change)
	p.record.Listen(true) // before the output starts, which may find a whole frame waiting
	p.output.start()
	p.input.start()
}

// letGo stops the relay and gives the terminal back, if we have it.
func (p *Pane) letGo(how parting) {
	if p.held == nil {
		return
	}
	p.input.stop()
	p.output.stop(how)
	// Stopped from outside and then ended, we may be in the background.
	if !tty.InBackground(p.in) {
		_ = tty.SetModes(p.in, &p.held.Before) // fails only if it has gone
	}
	p.held = nil
	p.leader.Unguard()
}

// spawn runs work in a goroutine whose panic restores the terminal first, so
// that the trace can be read. The leader ends the child once we have died.
func (p *Pane) spawn(work func()) {
	go func() {
		returned := false
		defer func() {
			if !returned {
				p.Release()
			}
		}()
		work()
		returned = true
	}()
}

func done(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// await reports whether c was ready within limit.
func await(c <-chan struct{}, limit time.Duration) bool {
	select {
	case <-c:
		return true
	case <-time.After(limit):
		return false
	}
}
