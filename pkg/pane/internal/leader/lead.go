//go:build unix

package leader

import (
	"encoding/binary"
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/opencode-turbo/opencode-turbo/pkg/pane/internal/proc"
	"github.com/opencode-turbo/opencode-turbo/pkg/pane/internal/tty"
	"golang.org/x/sys/unix"
)

const (
	// grace is how long the child has to act on SIGHUP, and then on SIGTERM.
	grace = time.Second
	// EndsWithin is the longest that ending a child takes.
	EndsWithin = 4 * grace
)

// canLead means that this program calls Lead. A copy of one that does not would do all that it does, such as start another copy.
var canLead bool

// Lead runs the leader and exits if this process was started as one.
func Lead() {
	if len(os.Args) != 1 || os.Args[0] != name {
		canLead = true
		return
	}
	for fd := ordersFD; fd <= terminalFD; fd++ {
		syscall.CloseOnExec(fd)
	}
	// Caught, not ignored: the child would inherit "ignored".
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	adoptOrphans()
	s := session{exited: make(chan struct{})}
	s.obey(os.NewFile(ordersFD, "orders"))
	// Not os.Exit, whose hooks in race and coverage builds take a second.
	syscall.Exit(0)
}

type session struct {
	child   int
	exited  chan struct{}
	ending  sync.Once
	guarded []byte
	rescue  []byte
	// keepDescendants is as in pane.Options.
	keepDescendants bool
	successor       successor
}

func (s *session) obey(orders *os.File) {
	defer s.leave()
	var argv, env []string
	// The leader collects no garbage, so orders that come again and again reuse their memory.
	var buffer []byte
	for {
		k, payload, err := readMessage(orders, buffer)
		if err != nil {
			s.successor.start()
			s.rescueTerminal()
			return
		}
		buffer = payload
		switch k {
		case orderArgument:
			argv = append(argv, string(payload))
		case orderVariable:
			env = append(env, string(payload))
		case orderKeepDescendants:
			s.keepDescendants = true
		case orderStart:
			s.start(argv, env)
		case orderSignal:
			s.signal(syscall.Signal(decodeNumber(payload)))
		case orderEnd:
			go s.ending.Do(s.end)
		case orderModes:
			s.guarded = append(s.guarded[:0], payload...)
		case orderRescue:
			s.rescue = append(s.rescue[:0], payload...)
		case orderSuccessorArgument:
			s.successor.argv = append(s.successor.argv, string(payload))
		case orderSuccessorVariable:
			s.successor.env = append(s.successor.env, string(payload))
		case orderSuccessorInput:
			s.successor.input = append(s.successor.input[:0], payload...)
		case orderLeave:
			return
		}
	}
}

func (s *session) start(argv, env []string) {
	child, err := syscall.ForkExec(argv[0], argv, &syscall.ProcAttr{
		Env:   env,
		Files: []uintptr{ptyFD, ptyFD, stderrFD},
		Sys:   &syscall.SysProcAttr{Foreground: true, Ctty: ptyFD},
	})
	if err != nil {
		errno := syscall.EINVAL
		errors.As(err, &errno)
		report(reportFailed, int(errno))
		return
	}
	s.child = child
	report(reportStarted, child)
	go s.reap()
	// Later, once the child's start has taken us through our usual paths.
	time.AfterFunc(time.Second, shedMemory)
}

// reap waits for the child and for adopted orphans.
func (s *session) reap() {
	for child := s.child; ; {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WUNTRACED, nil)
		if err != nil && err != syscall.EINTR {
			return
		}
		if pid != child {
			continue
		}
		if !Stopped(status) {
			child = 0
			close(s.exited)
		}
		report(reportStatus, int(status))
	}
}

// Stopped reports whether a wait status is a stop by any signal. Go's own Stopped
// is false for SIGSTOP on macOS, where it reads that status as "continued".
func Stopped(status syscall.WaitStatus) bool {
	const stoppedBits = 0x7f
	return status&stoppedBits == stoppedBits
}

func report(k kind, n int) {
	_, _ = syscall.Write(reportsFD, appendMessage(nil, k, encodeNumber(n))) // obey notices a dead pane
}

func (s *session) running() bool {
	select {
	case <-s.exited:
		return false
	default:
		return s.child != 0
	}
}

func (s *session) signal(sig syscall.Signal) {
	if !s.running() {
		return
	}
	target := s.child
	if sig == syscall.SIGHUP || sig == syscall.SIGCONT {
		target = -target
	}
	_ = syscall.Kill(target, sig) // it may just have gone
}

// end ends the child and what it is still running. What it had already left
// behind, such as a server started by a finished tool, lives on.
func (s *session) end() {
	if !s.running() {
		return
	}
	var tools []proc.Process
	if !s.keepDescendants {
		tools = proc.Descendants(s.child)
	}
	for _, sig := range [...]syscall.Signal{syscall.SIGHUP, syscall.SIGTERM, syscall.SIGKILL} {
		s.signal(sig)
		s.signal(syscall.SIGCONT)
		select {
		case <-s.exited:
		case <-time.After(grace):
		}
	}
	proc.End(tools)
}

func (s *session) leave() {
	s.ending.Do(s.end)
	// A leader's exit hangs up the foreground group. Take the foreground back as
	// a shell does, to spare what the child left running in its group.
	signal.Ignore(syscall.SIGTTOU)
	_ = unix.IoctlSetPointerInt(ptyFD, unix.TIOCSPGRP, os.Getpid()) // fails once the PTY is closed
}

// rescueTerminal restores the terminal for a pane that died holding it.
func (s *session) rescueTerminal() {
	var change tty.Change
	if _, err := binary.Decode(s.guarded, binary.BigEndian, &change); err != nil {
		return
	}
	// A shell that has set its own modes by now knows better.
	if now, err := tty.Modes(terminalFD); err == nil && *now == change.Raw {
		_ = tty.SetModes(terminalFD, &change.Before)
	}
	written := make(chan struct{})
	go func() {
		defer close(written)
		_, _ = syscall.Write(terminalFD, s.rescue) // the terminal may be gone too
	}()
	select {
	case <-written:
	case <-time.After(grace):
	}
}
