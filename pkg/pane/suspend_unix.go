//go:build unix

package pane

import (
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/pane/internal/leader"
	"github.com/opencode-turbo/opencode-turbo/pkg/pane/internal/tty"
	"golang.org/x/sys/unix"
)

// signalLag is how long a signal sent along with SIGCONT may take to be seen.
const signalLag = 100 * time.Millisecond

// Suspend gives the terminal back and stops our process group. It returns once
// we are in the foreground again with the child continued, or the child has
// ended. After bg it stops again, like any program that needs the terminal.
func (p *Pane) Suspend() {
	p.holding.Lock()
	defer p.holding.Unlock()
	if p.held == nil || done(p.exited) || done(p.closing) {
		return
	}
	p.letGo(pause)
	done(p.forwarded) // forget an earlier one
	tty.StopGroup(unix.SIGTSTP)
	if !p.awaitForeground() {
		return
	}
	change, err := tty.MakeRaw(p.in)
	if err != nil {
		p.abandonChild()
		return
	}
	p.Resize() // SIGWINCH went to the shell meanwhile
	p.hold(change)
	p.leader.Signal(unix.SIGCONT)
	p.events.post(Resized{})
}

// awaitForeground reports false if the child ended first.
func (p *Pane) awaitForeground() bool {
	for tty.InBackground(p.in) {
		// The shell's kill sends SIGTERM and SIGCONT. The child must run to act on it.
		if await(p.forwarded, signalLag) {
			p.leader.Signal(unix.SIGCONT)
			p.discardOutputUntilExit()
		}
		if done(p.exited) || done(p.closing) {
			return false
		}
		if tty.InBackground(p.in) && !tty.StopGroup(unix.SIGTTOU) {
			p.abandonChild()
			return false
		}
	}
	return true
}

// abandonChild ends a child that can never have the terminal again.
func (p *Pane) abandonChild() {
	p.endChild()
	p.discardOutputUntilExit()
}

// discardOutputUntilExit keeps a dying child from blocking on the PTY, and
// from drawing over the shell.
func (p *Pane) discardOutputUntilExit() { p.discardOutput(p.exited, leader.EndsWithin) }
