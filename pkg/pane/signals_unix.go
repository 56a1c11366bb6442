//go:build unix

package pane

import (
	"os"
	"slices"
	"syscall"

	"github.com/opencode-turbo/opencode-turbo/pkg/pane/internal/leader"
	"github.com/opencode-turbo/opencode-turbo/pkg/pane/internal/tty"
	"golang.org/x/sys/unix"
)

var (
	endingSignals = []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM}
	crashSignals  = []syscall.Signal{
		unix.SIGKILL, unix.SIGSEGV, unix.SIGBUS, unix.SIGILL,
		unix.SIGABRT, unix.SIGFPE, unix.SIGTRAP, unix.SIGSYS,
	}
)

func (p *Pane) watchSignals() {
	for {
		select {
		case <-p.closing:
			return
		case s := <-p.signals:
			switch s {
			case unix.SIGWINCH:
				p.events.post(Resized{})
			case unix.SIGCONT:
				p.reclaim()
			default:
				p.signalled.Store(true)
				p.leader.Signal(s.(syscall.Signal))
				notify(p.forwarded)
			}
		}
	}
}

// reclaim makes the terminal raw again after someone stopped us directly, and
// the shell put its own modes back.
func (p *Pane) reclaim() {
	if !p.holding.TryLock() {
		return // Suspend is on it
	}
	defer p.holding.Unlock()
	if p.held != nil && !tty.InBackground(p.in) {
		_ = tty.SetModes(p.in, &p.held.Raw) // fails only if it has gone
		p.events.post(Resized{})
	}
}

func (p *Pane) watchChild() {
	defer close(p.reported)
	status, lost := p.leader.Wait()
	for leader.Stopped(status) {
		p.events.post(Stopped{})
		status, lost = p.leader.Wait()
	}
	exit := Exited{Code: status.ExitStatus()}
	if status.Signaled() {
		s := status.Signal()
		exit = Exited{
			Code:    128 + int(s),
			Crashed: slices.Contains(crashSignals, s) && !lost && !p.signalled.Load(),
			Signal:  unix.SignalName(s),
		}
	}
	// From here on, keys are for whoever reads the terminal next.
	p.input.end()
	close(p.exited)
	p.events.post(exit)
}

// endChild ends the child by force if need be.
func (p *Pane) endChild() {
	p.signalled.Store(true)
	p.leader.End()
}
