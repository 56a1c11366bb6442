//go:build unix

package pane

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"sync/atomic"

	"github.com/opencode-turbo/opencode-turbo/pkg/pane/internal/leader"
	"github.com/opencode-turbo/opencode-turbo/pkg/pane/internal/record"
	"github.com/opencode-turbo/opencode-turbo/pkg/pane/internal/tty"
	"golang.org/x/sys/unix"
)

// Pane is a running child and its hold on the terminal. Its methods are safe
// for concurrent use.
type Pane struct {
	events *queue
	leader *leader.Handle
	input  *input
	output *output
	noRow  bool

	record     record.Keeper
	asksStatus bool

	// Our own descriptors, closed only when the relay has stopped using them.
	in, out, master int
	resources       []func()

	signals   chan os.Signal
	forwarded chan struct{} // a token for each signal passed on
	signalled atomic.Bool   // so the child's death is no crash
	exited    chan struct{}
	reported  chan struct{} // closed once Exited is posted
	closing   chan struct{}
	closeOnce sync.Once

	sizing sync.Mutex
	width  atomic.Int32

	holding sync.Mutex
	held    *tty.Change // nil while the terminal is the shell's
}

// Lead must be called first in main, and in TestMain. In the session leader
// that Start runs it never returns; otherwise it returns at once.
func Lead() { leader.Lead() }

// Start runs the child in a new PTY and takes over the terminal. On an error
// the terminal is as it was. It may be called again after Close.
func Start(o Options) (*Pane, error) {
	p := &Pane{
		events: newQueue(),
		noRow:  o.NoRow, asksStatus: o.Status,
		signals:   make(chan os.Signal, 16),
		forwarded: make(chan struct{}, 1),
		exited:    make(chan struct{}),
		reported:  make(chan struct{}),
		closing:   make(chan struct{}),
	}
	if err := p.start(o); err != nil {
		signal.Stop(p.signals)
		p.free()
		p.events.close()
		return nil, fmt.Errorf("start %s: %w", o.Path, err)
	}
	p.spawn(p.watchChild)
	p.spawn(p.watchSignals)
	p.spawn(func() { p.informLeader(o.Successor.Inputs) })
	return p, nil
}

func (p *Pane) start(o Options) (err error) {
	session := o.Session
	if session == nil || session.used {
		session = NewSession(o.Out)
	}
	if session.used = true; session.err != nil {
		return session.err
	}
	p.leader = session.leader
	defer func() {
		session.master.Close()
		session.slave.Close()
		if err != nil {
			// Nobody reads the PTY, which may hold an echo. Closing it lets the leader go.
			go p.leader.Close()
		}
	}()
	path, err := exec.LookPath(o.Path)
	if err != nil {
		return errors.Unwrap(err) // the caller names the path
	}
	if err := p.open(o, session.master); err != nil {
		return err
	}
	// Started with &, we wait for fg: until then the modes are the shell's.
	for tty.InBackground(p.in) {
		if !tty.StopGroup(unix.SIGTTOU) {
			return errors.New("another job has the terminal")
		}
	}
	signal.Notify(p.signals, append([]os.Signal{unix.SIGWINCH, unix.SIGCONT}, endingSignals...)...)
	change, err := tty.MakeRaw(p.in)
	if err != nil {
		return fmt.Errorf("%s is not a terminal: %w", o.In.Name(), err)
	}
	p.Resize()
	if err = p.prime(int(session.slave.Fd()), change.Before); err == nil {
		err = p.leader.Run(leader.Job{
			Argv:            append([]string{path}, o.Args...),
			Env:             o.Env,
			KeepDescendants: o.KeepDescendants,
			SuccessorArgv:   append([]string{os.Args[0]}, o.Successor.Args...),
			SuccessorEnv:    o.Successor.Env,
		})
	}
	if err != nil {
		_ = tty.SetModes(p.in, &change.Before) // the first error is the cause
		return err
	}
	p.holding.Lock()
	defer p.holding.Unlock()
	p.hold(change)
	return nil
}

// open gets the descriptors of the relay.
func (p *Pane) open(o Options, master *os.File) (err error) {
	if p.in, err = p.duplicate(o.In); err != nil {
		return err
	}
	if p.out, err = p.duplicate(o.Out); err != nil {
		return err
	}
	keyboard, err := tty.NewKeyboard(p.in)
	if err != nil {
		return err
	}
	p.resources = append(p.resources, keyboard.Close)

	if p.master, err = p.duplicate(master); err != nil {
		return err
	}
	if err := unix.SetNonblock(p.master, true); err != nil {
		return err
	}
	source, err := tty.NewSource(p.master)
	if err != nil {
		return err
	}
	sink := tty.NewSink(p.out)
	p.resources = append(p.resources, source.Close, sink.Close)
	p.input, p.output = newInput(p, keyboard), newOutput(p, source, sink)
	p.record.OnAnswer = func() { p.events.post(TakesStatus{}) }
	return nil
}

func (p *Pane) duplicate(f *os.File) (int, error) {
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return 0, fmt.Errorf("use the terminal: %w", err)
	}
	p.resources = append(p.resources, func() { unix.Close(fd) })
	return fd, nil
}

func (p *Pane) free() {
	p.sizing.Lock()
	defer p.sizing.Unlock()
	for _, free := range p.resources {
		free()
	}
	p.resources = nil
}

// prime gives the PTY the terminal's modes and type-ahead. The terminal has
// echoed those keys already, so the PTY must not.
func (p *Pane) prime(slave int, modes unix.Termios) error {
	if tty.Ready(p.in, tty.Readable, 0) {
		silent := modes
		silent.Lflag &^= unix.ECHO | unix.ECHONL
		if err := tty.SetModes(slave, &silent); err != nil {
			return err
		}
		var typed [1000]byte // fits every system's input queue
		if n, _ := unix.Read(p.in, typed[:]); n > 0 {
			if _, err := unix.Write(p.master, typed[:n]); err != nil {
				return err
			}
			tty.Ready(slave, tty.Readable, 0) // makes Linux take them in now
		}
	}
	return tty.SetModes(slave, &modes)
}
