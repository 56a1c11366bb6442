package pane

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"
)

// Pane is a child that has the console to itself.
type Pane struct {
	events     *queue
	child      *os.Process
	exited     chan struct{}
	interrupts chan os.Signal
	closeOnce  sync.Once
}

// Lead does nothing: Windows needs no session leader.
func Lead() {}

// Session is nothing: there is no PTY.
type Session struct{}

// NewSession returns nil.
func NewSession(terminal *os.File) *Session { return nil }

// Start runs the child on the console.
func Start(o Options) (*Pane, error) {
	cmd := exec.Command(o.Path, o.Args...)
	cmd.Env = append([]string{}, o.Env...) // nil would mean our own
	cmd.Stdin, cmd.Stdout, cmd.Stderr = o.In, o.Out, os.Stderr

	// The console sends Ctrl-C to both of us. It is the child's to act on.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	if err := cmd.Start(); err != nil {
		signal.Stop(interrupts)
		return nil, fmt.Errorf("start %s: %w", o.Path, err)
	}
	p := &Pane{events: newQueue(), child: cmd.Process, exited: make(chan struct{}), interrupts: interrupts}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // the exit code tells
		p.events.post(Exited{Code: cmd.ProcessState.ExitCode()})
	}()
	return p, nil
}

// Width is 0: there is no row.
func (p *Pane) Width() int { return 0 }

// Resize does nothing: the console tells the child.
func (p *Pane) Resize() {}

// Suspend does nothing: there is no job control.
func (p *Pane) Suspend() {}

// SetRow does nothing: there is no row.
func (p *Pane) SetRow(styled string) {}

// SetStatus does nothing, like Emit.
func (p *Pane) SetStatus(status ansi.ProgramStatus) {}

// AskForStatus reports false: the console is not asked.
func AskForStatus(terminal *os.File) bool { return false }

// Emit does nothing: without the child's stream no point is known to be safe.
func (p *Pane) Emit(sequence string) {}

// CaptureF5 does nothing: keys go straight to the child.
func (p *Pane) CaptureF5(on bool) {}

// Release does nothing: the console was never changed.
func (p *Pane) Release() {}

// EndOrphans ends nothing and returns 0.
func (p *Pane) EndOrphans(since time.Time) int { return 0 }

// Close ends the child if it still lives.
func (p *Pane) Close() {
	p.closeOnce.Do(func() {
		_ = p.child.Kill() // fails if it has ended
		<-p.exited
		signal.Stop(p.interrupts)
		p.events.close()
	})
}

// AwaitCancel waits for Ctrl-C (true) or the end of ctx (false).
func AwaitCancel(ctx context.Context, in *os.File) bool {
	interrupted, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	<-interrupted.Done()
	return ctx.Err() == nil
}
